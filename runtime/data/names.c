#include "data/names.h"

#include "base/letters.h"
#include "base/numbers.h"

#include <utf8proc.h>

enum { SHORT_KEY = 128, KEY_CHARACTERS = 1024 };

typedef utf8proc_int32_t key_room[KEY_CHARACTERS];

static bool fold_ascii(const char *text, char key[SHORT_KEY]) {
  for (int i = 0; i < SHORT_KEY && !(text[i] & 0x80); i++) {
    if (!(key[i] = text[i] && text[1] ? lower_case(text[i]) : text[i]))
      return true;
  }
  return false;
}

/* NULL if the text is not UTF-8, and the text itself if it is too long to fold. It allocates
 * nothing, since a search that failed for lack of memory would pass for a new name. */
static const char *key_of(const char *text, key_room room) {
  const utf8proc_option_t folding = UTF8PROC_NULLTERM | UTF8PROC_STABLE | UTF8PROC_COMPOSE |
                                    UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE;
  char *key = (char *)room;
  if (!fold_ascii(text, key)) {
    utf8proc_ssize_t count =
        utf8proc_decompose((const uint8_t *)text, 0, room, KEY_CHARACTERS, folding);
    if (count < 0 || count >= KEY_CHARACTERS)
      return count < 0 ? NULL : text;
    utf8proc_reencode(room, count, folding);
  }
  size_t length = strlen(key);
  while (length > 1 && key[length - 1] == ' ') /* once a no-break space */
    key[--length] = 0;
  if (length > 1 && key[length - 1] == '.')
    key[length - 1] = 0;
  return key;
}

static size_t first_slot(const name_set *set, const char *key) {
  uint64_t hash = 0xcbf29ce484222325U; /* FNV-1a */
  for (; *key; key++)
    hash = (hash ^ (uint8_t)*key) * 0x100000001b3U;
  return (hash ^ hash >> 32) & (set->slot_count - 1);
}

int names_find(const name_set *set, const char *text) {
  key_room room;
  const char *key = set->slots ? key_of(text, room) : NULL;
  if (!key)
    return NOT_FOUND;
  int found = NOT_FOUND;
  for (size_t at = first_slot(set, key); set->slots[at]; at = (at + 1) & (set->slot_count - 1)) {
    int id = set->slots[at] - 1;
    if (!strcmp(set->keys.items[id], key) &&
        (found == NOT_FOUND || !strcmp(set->texts.items[id], text)))
      found = id;
  }
  return found;
}

bool names_match(const char *a, const char *b) {
  key_room a_room, b_room;
  const char *a_key = key_of(a, a_room), *b_key = key_of(b, b_room);
  return a_key && b_key && !strcmp(a_key, b_key);
}

static void place(name_set *set, int id) {
  size_t at = first_slot(set, set->keys.items[id]);
  while (set->slots[at])
    at = (at + 1) & (set->slot_count - 1);
  set->slots[at] = id + 1;
}

static bool make_room(name_set *set) {
  if (2 * (size_t)set->keys.count < set->slot_count)
    return true;
  size_t count = set->slot_count ? 2 * set->slot_count : 16;
  int *slots = NEW_ARRAY(int, count);
  if (!slots)
    return false;
  free(set->slots);
  set->slots = slots;
  set->slot_count = count;
  for (int id = 0; id < set->keys.count; id++)
    place(set, id);
  return true;
}

moonlet_status names_add(name_set *set, const char *text, moonlet_error *error) {
  key_room room;
  const char *key = key_of(text, room);
  if (!key)
    return fail(error, MOONLET_BAD_FILE, "the text is not UTF-8");
  char *kept = strdup(key), *copy = strdup(text);
  if (kept && copy && make_room(set) && LIST_PUSH(set->texts, copy)) {
    if (LIST_PUSH(set->keys, kept)) {
      place(set, set->keys.count - 1);
      return MOONLET_OK;
    }
    set->texts.count--;
  }
  free(kept);
  free(copy);
  return out_of_memory(error);
}

static double value_of(const char *text) {
  const char *end;
  double value = number_parse(text, &end);
  return end == text || *end || isnan(value) ? INFINITY : value;
}

static int compare_ids(const void *a, const void *b, void *keys) {
  const char *x = ((char **)keys)[*(const int *)a], *y = ((char **)keys)[*(const int *)b];
  double u = value_of(x), v = value_of(y);
  return u != v ? (u > v) - (u < v) : strcmp(x, y);
}

moonlet_status names_add_sorted(name_set *set, const name_set *from, moonlet_error *error) {
  int count = from->texts.count, *order = NEW_ARRAY(int, count);
  if (!order)
    return out_of_memory(error);
  for (int i = 0; i < count; i++)
    order[i] = i;
  qsort_r(order, (size_t)count, sizeof *order, compare_ids, from->keys.items);
  moonlet_status status = MOONLET_OK;
  for (int i = 0; i < count && status == MOONLET_OK; i++)
    status = names_add(set, from->texts.items[order[i]], error);
  free(order);
  return status;
}

void names_clear(name_set *set) {
  for (int i = 0; i < set->texts.count; i++) {
    free(set->texts.items[i]);
    free(set->keys.items[i]);
  }
  free(set->texts.items);
  free(set->keys.items);
  free(set->slots);
  *set = (name_set){0};
}

void names_mention(const name_set *set, moonlet_error *error) {
  enum { MOST = 12 };
  for (int i = 0; i < set->texts.count && i < MOST; i++)
    error_append(error, "%s'%.40s'", i ? ", " : "", set->texts.items[i]);
  if (set->texts.count > MOST)
    error_append(error, " and %d more", set->texts.count - MOST);
}
