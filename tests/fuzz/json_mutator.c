/* Most changes to the bytes of JSON only break its syntax. These change its values. */
#include "base/json.h"
#include "tests/fuzz/harness.h"

typedef struct {
  cJSON *parent, *item;
} place;

typedef struct {
  cJSON *root;
  LIST(place) places;
  slice rest; /* what follows the JSON */
} document;

static int draw(moonlet_random *random, int count) {
  return (int)(moonlet_random_next(random) % (uint64_t)count);
}

static void list_places(cJSON *parent, document *d) {
  for (cJSON *item = parent->child; item; item = item->next) {
    REQUIRE(LIST_PUSH(d->places, (place){parent, item}));
    list_places(item, d);
  }
}

/* It has no places if it is not JSON. */
static document document_open(const uint8_t *data, size_t size) {
  const char *text = (const char *)data, *end = text;
  document d = {cJSON_ParseWithLengthOpts(text, size, &end, false)};
  if (d.root) {
    list_places(d.root, &d);
    d.rest = (slice){end, size - (size_t)(end - text)};
  }
  return d;
}

/* Gives the size, or 0 if it does not fit. */
static size_t document_print(const document *d, uint8_t *to, size_t room) {
  char *text = cJSON_PrintUnformatted(d->root);
  size_t length = strlen(text), size = length + d->rest.length;
  if (size <= room) {
    memmove(to + length, d->rest.text, d->rest.length);
    memcpy(to, text, length); // NOLINT(*-not-null-terminated-result)
  }
  cJSON_free(text);
  return size <= room ? size : 0;
}

static void document_close(document *d) {
  cJSON_Delete(d->root);
  free(d->places.items);
}

static cJSON *other_number(double number, moonlet_random *random) {
  static const double edges[] = {0.5, 1e-30, 1e30, -1e9, 255, 65536, 0x1p31 - 1, 0x1p32, 0x1p52};
  int way = draw(random, 4);
  return cJSON_CreateNumber(way == 0   ? edges[draw(random, COUNT_OF(edges))]
                            : way == 1 ? draw(random, 12) - 3
                                       : number + draw(random, 7) - 3);
}

static cJSON *other_text(const char *text) {
  char changed[128];
  snprintf(changed, sizeof changed, "%s", text);
  changed[LLVMFuzzerMutate((uint8_t *)changed, strlen(changed), sizeof changed - 1)] = 0;
  return cJSON_CreateString(changed);
}

/* An item of a list goes by the list's key. */
static const char *key_of(place at) {
  return at.item->string ? at.item->string : at.parent->string ? at.parent->string : "";
}

/* A copy of one of the donor's values; if there is one, of a value under the same key. */
static cJSON *namesake(place at, const document *donor, moonlet_random *random) {
  place other = at;
  for (int i = 0, first = draw(random, donor->places.count); i < donor->places.count; i++) {
    other = donor->places.items[(first + i) % donor->places.count];
    if (other.item != at.item && !other.item->string == !at.item->string &&
        !strcmp(key_of(other), key_of(at)))
      break;
  }
  return cJSON_Duplicate(other.item, true);
}

static cJSON *other_value(place at, const document *d, moonlet_random *random) {
  if (cJSON_IsBool(at.item))
    return cJSON_CreateBool(cJSON_IsFalse(at.item));
  if (cJSON_IsNumber(at.item) && draw(random, 8))
    return other_number(at.item->valuedouble, random);
  if (cJSON_IsString(at.item) && !draw(random, 3))
    return other_text(at.item->valuestring);
  return draw(random, 8) ? namesake(at, d, random) : cJSON_CreateNull();
}

static void replace(place at, cJSON *made) {
  char *key = made->string;
  made->string = at.item->string;
  at.item->string = key;
  cJSON_ReplaceItemViaPointer(at.parent, at.item, made);
}

size_t mutate_json(uint8_t *data, size_t size, size_t room, unsigned seed) {
  moonlet_random random = {seed};
  document d = document_open(data, size);
  size_t printed = 0;
  if (d.places.count && draw(&random, 8)) {
    place at = d.places.items[draw(&random, d.places.count)];
    int way = draw(&random, 10);
    if (way == 0)
      cJSON_Delete(cJSON_DetachItemViaPointer(at.parent, at.item));
    else if (way == 1)
      cJSON_AddItemToArray(at.parent, cJSON_Duplicate(at.item, true));
    else
      replace(at, other_value(at, &d, &random));
    printed = document_print(&d, data, room);
  }
  document_close(&d);
  return printed ? printed : LLVMFuzzerMutate(data, size, room);
}

/* libFuzzer finds this in each target that calls mutate_json. */
size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *other,
                                 size_t other_size, uint8_t *to, size_t room, unsigned seed) {
  moonlet_random random = {seed};
  document d = document_open(data, size), donor = document_open(other, other_size);
  size_t printed = 0;
  if (d.places.count && donor.places.count) {
    place at = d.places.items[draw(&random, d.places.count)];
    replace(at, namesake(at, &donor, &random));
    printed = document_print(&d, to, room);
  }
  document_close(&d);
  document_close(&donor);
  return printed;
}
