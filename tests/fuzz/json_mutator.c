/* Most changes to the bytes of JSON only break its syntax. These change its values. */
#include "base/json.h"
#include "tests/fuzz/harness.h"

typedef struct {
  cJSON *parent, *item;
} place;

typedef LIST(place) places;

static int draw(moonlet_random *random, int count) {
  return (int)(moonlet_random_next(random) % (uint64_t)count);
}

static void list_places(cJSON *parent, places *all) {
  for (cJSON *item = parent->child; item; item = item->next) {
    REQUIRE(LIST_PUSH(*all, (place){parent, item}));
    list_places(item, all);
  }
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

/* A copy of some value; if there is one, of a value under the same key. */
static cJSON *namesake(const cJSON *item, const places *all, moonlet_random *random) {
  const cJSON *other = NULL;
  for (int i = 0, first = draw(random, all->count); i < all->count; i++) {
    other = all->items[(first + i) % all->count].item;
    if (!item->string || (other != item && other->string && !strcmp(other->string, item->string)))
      break;
  }
  return cJSON_Duplicate(other, true);
}

static cJSON *other_value(const cJSON *item, const places *all, moonlet_random *random) {
  if (cJSON_IsBool(item))
    return cJSON_CreateBool(cJSON_IsFalse(item));
  if (cJSON_IsNumber(item) && draw(random, 8))
    return other_number(item->valuedouble, random);
  if (cJSON_IsString(item) && !draw(random, 3))
    return other_text(item->valuestring);
  return draw(random, 8) ? namesake(item, all, random) : cJSON_CreateNull();
}

static void change(const places *all, moonlet_random *random) {
  place at = all->items[draw(random, all->count)];
  int way = draw(random, 10);
  if (way == 0) {
    cJSON_Delete(cJSON_DetachItemViaPointer(at.parent, at.item));
  } else if (way == 1) {
    cJSON_AddItemToArray(at.parent, cJSON_Duplicate(at.item, true));
  } else {
    cJSON *made = other_value(at.item, all, random);
    char *key = made->string;
    made->string = at.item->string;
    at.item->string = key;
    cJSON_ReplaceItemViaPointer(at.parent, at.item, made);
  }
}

size_t mutate_json(uint8_t *data, size_t size, size_t room, unsigned seed) {
  moonlet_random random = {seed};
  const char *end = NULL;
  cJSON *root = draw(&random, 8) ? cJSON_ParseWithLengthOpts((char *)data, size, &end, 0) : NULL;
  places all = {0};
  if (root)
    list_places(root, &all);
  if (all.count)
    change(&all, &random);
  char *text = all.count ? cJSON_PrintUnformatted(root) : NULL;
  size_t length = text ? strlen(text) : 0, rest = text ? size - (size_t)(end - (char *)data) : 0;
  bool fits = text && length + rest <= room;
  if (fits) {
    memmove(data + length, end, rest);
    memcpy(data, text, length);
  }
  cJSON_free(text);
  cJSON_Delete(root);
  free(all.items);
  return fits ? length + rest : LLVMFuzzerMutate(data, size, room);
}
