/* A hash table from addresses to indices. Zeroed, it is empty. */
#ifndef BASE_POINTER_MAP_H
#define BASE_POINTER_MAP_H

#include <stdbool.h>
#include <stddef.h>

enum { NOT_FOUND = -1 };

typedef struct {
  struct pointer_entry *entries;
  size_t count, capacity;
} pointer_map;

/* False if memory ran out. */
bool pointer_map_set(pointer_map *map, const void *key, int index);
int pointer_map_get(const pointer_map *map, const void *key);
void pointer_map_clear(pointer_map *map);

#endif
