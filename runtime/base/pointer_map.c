#include "base/pointer_map.h"

#include "kernels/counter_random.h"

#include <stdlib.h>

struct pointer_entry {
  const void *key;
  int index;
};

static struct pointer_entry *find(const pointer_map *map, const void *key) {
  size_t at = random_at((uintptr_t)key, 0) & (map->capacity - 1);
  while (map->entries[at].key && map->entries[at].key != key)
    at = (at + 1) & (map->capacity - 1);
  return &map->entries[at];
}

static bool grow(pointer_map *map) {
  pointer_map grown = {.count = map->count, .capacity = map->capacity ? map->capacity * 2 : 32};
  grown.entries = calloc(grown.capacity, sizeof *grown.entries);
  if (!grown.entries)
    return false;
  for (size_t i = 0; i < map->capacity; i++)
    if (map->entries[i].key)
      *find(&grown, map->entries[i].key) = map->entries[i];
  free(map->entries);
  *map = grown;
  return true;
}

bool pointer_map_set(pointer_map *map, const void *key, int index) {
  if (map->count * 2 >= map->capacity && !grow(map))
    return false;
  struct pointer_entry *entry = find(map, key);
  map->count += !entry->key;
  *entry = (struct pointer_entry){key, index};
  return true;
}

int pointer_map_get(const pointer_map *map, const void *key) {
  const struct pointer_entry *entry = map->capacity ? find(map, key) : NULL;
  return entry && entry->key ? entry->index : NOT_FOUND;
}

void pointer_map_clear(pointer_map *map) {
  free(map->entries);
  *map = (pointer_map){0};
}
