/* Growable arrays: `LIST(node *) nodes = {0};`, freed with free(nodes.items). */
#ifndef BASE_LIST_H
#define BASE_LIST_H

#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define LIST(type)                                                                                 \
  struct {                                                                                         \
    type *items;                                                                                   \
    int count, capacity;                                                                           \
  }

/* False if memory ran out. */
#define LIST_PUSH(list, ...)                                                                       \
  (list_reserve(&(list).items, (list).count, &(list).capacity, sizeof(__typeof__(*(list).items)))  \
       ? ((list).items[(list).count++] = (__VA_ARGS__), true)                                      \
       : false)

/* Zeroed; never NULL merely because `count` is 0. */
#define NEW_ARRAY(type, count) ((type *)calloc((size_t)(count) + 1, sizeof(type)))

static inline bool list_reserve(void *items_field, int count, int *capacity, size_t item_size) {
  if (count < *capacity)
    return true;
  if (count > INT_MAX / 2)
    return false;
  int grown = count ? count * 2 : 8;
  void *items;
  memcpy(&items, items_field, sizeof items);
  items = realloc(items, (size_t)grown * item_size);
  if (!items)
    return false;
  memcpy(items_field, &items, sizeof items);
  *capacity = grown;
  return true;
}

#endif
