/* A level for each position, with sums and maxima over intervals in logarithmic time. */
#ifndef MEMORY_LEVELS_H
#define MEMORY_LEVELS_H

#include <stdbool.h>
#include <stdint.h>

/* Below any real level, with room to subtract from it. */
#define NO_LEVEL (INT64_MIN / 2)

typedef struct {
  int from, to; /* inclusive; it is empty if `from` is the greater */
} interval;

static inline bool interval_has(interval where, int at) {
  return where.from <= at && at <= where.to;
}

typedef struct {
  int count, leaves;
  struct level_node *tree;
} levels;

/* False if memory ran out. It is freed with free(l->tree). */
bool levels_new(levels *l, int count);
void levels_set(levels *l, const int64_t *values);
void levels_add(levels *l, interval where, int64_t amount);
/* About NO_LEVEL for an empty interval. */
int64_t levels_highest(const levels *l, interval where);

#endif
