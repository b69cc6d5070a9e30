#include "memory/levels.h"

#include "base/list.h"
#include "kernels/integers.h"

typedef struct level_node {
  int64_t added;   /* to all the positions below it */
  int64_t highest; /* of those, without what the nodes above it add */
} level_node;

bool levels_new(levels *l, int count) {
  *l = (levels){count, 1};
  while (l->leaves < count)
    l->leaves *= 2;
  return (l->tree = NEW_ARRAY(level_node, 2 * l->leaves));
}

static void gather(level_node *tree, int at) {
  tree[at].highest = tree[at].added + max64(tree[2 * at].highest, tree[2 * at + 1].highest);
}

void levels_set(levels *l, const int64_t *values) {
  for (int i = 0; i < l->leaves; i++)
    l->tree[l->leaves + i] = (level_node){0, i < l->count ? values[i] : NO_LEVEL};
  for (int at = l->leaves - 1; at > 0; at--) {
    l->tree[at].added = 0;
    gather(l->tree, at);
  }
}

static bool misses(interval where, int first, int width) {
  return where.to < first || where.from >= first + width;
}

static bool covers(interval where, int first, int width) {
  return where.from <= first && where.to >= first + width - 1;
}

static void add_below(level_node *tree, int at, int first, int width, interval where,
                      int64_t amount) {
  if (covers(where, first, width)) {
    tree[at].added += amount;
    tree[at].highest += amount;
  } else if (!misses(where, first, width)) {
    add_below(tree, 2 * at, first, width / 2, where, amount);
    add_below(tree, 2 * at + 1, first + width / 2, width / 2, where, amount);
    gather(tree, at);
  }
}

void levels_add(levels *l, interval where, int64_t amount) {
  add_below(l->tree, 1, 0, l->leaves, where, amount);
}

static int64_t highest_below(const level_node *tree, int at, int first, int width, interval where) {
  if (covers(where, first, width))
    return tree[at].highest;
  if (misses(where, first, width))
    return NO_LEVEL;
  return tree[at].added +
         max64(highest_below(tree, 2 * at, first, width / 2, where),
               highest_below(tree, 2 * at + 1, first + width / 2, width / 2, where));
}

int64_t levels_highest(const levels *l, interval where) {
  return highest_below(l->tree, 1, 0, l->leaves, where);
}
