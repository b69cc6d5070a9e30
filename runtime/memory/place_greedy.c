/* Fills the arena from the bottom. The lowest level stretch of the skyline takes the most urgent
 * block that lies within it or, if there is none, rises to its lower neighbour. */
#include "base/list.h"
#include "kernels/integers.h"
#include "memory/place_problem.h"

enum { NONE = -1 };

/* Over a range of blocks, of those that are not placed. */
typedef struct {
  double urgency; /* the greatest */
  int first;      /* the greatest */
  int last;       /* the least */
} summary;

static const summary no_blocks = {-1, NONE, INT_MAX};

typedef struct {
  int64_t height;
  int first, last;
} stretch;

typedef struct {
  const place_problem *problem;
  int leaves;
  int *blocks; /* for each leaf */
  summary *tree;
  stretch *ends; /* each stretch, at its first and last section; a section within has `last` NONE */
  stretch *heap; /* by height; holds stale entries too */
  int heap_count;
  int64_t *offsets;
} skyline;

static void summarise(summary *tree, int at) {
  summary left = tree[2 * at], right = tree[2 * at + 1];
  tree[at] = (summary){left.urgency > right.urgency ? left.urgency : right.urgency,
                       left.first > right.first ? left.first : right.first,
                       left.last < right.last ? left.last : right.last};
}

/* Blocks of like length lie together. Mixed, the long ones would make every summary urgent and the
 * short ones would make it fit, and a query would visit them all. */
static void order_leaves(skyline *s) {
  const place_problem *p = s->problem;
  int leaf = 0;
  for (int64_t shortest = 1; leaf < p->count; shortest *= 4)
    for (int i = 0; i < p->count; i++) {
      int length = p->blocks[i].last - p->blocks[i].first + 1;
      if (length >= shortest && length < 4 * shortest)
        s->blocks[leaf++] = i;
    }
}

typedef struct {
  stretch within;
  int leaf; /* the best so far */
  double urgency;
} query;

static void find_most_urgent(const skyline *s, int at, query *q) {
  const summary *tree = s->tree;
  if (tree[at].first < q->within.first || tree[at].last > q->within.last ||
      tree[at].urgency <= q->urgency)
    return;
  if (at >= s->leaves) {
    q->leaf = at - s->leaves;
    q->urgency = tree[at].urgency;
    return;
  }
  int side = tree[2 * at + 1].urgency > tree[2 * at].urgency;
  find_most_urgent(s, 2 * at + side, q);
  find_most_urgent(s, 2 * at + !side, q);
}

static void heap_push(skyline *s, stretch added) {
  int at = s->heap_count++;
  for (; at > 0 && s->heap[(at - 1) / 2].height > added.height; at = (at - 1) / 2)
    s->heap[at] = s->heap[(at - 1) / 2];
  s->heap[at] = added;
}

static stretch heap_pop(skyline *s) {
  stretch lowest = s->heap[0], moved = s->heap[--s->heap_count];
  int at = 0;
  for (int child = 1; child < s->heap_count; at = child, child = 2 * at + 1) {
    child += child + 1 < s->heap_count && s->heap[child + 1].height < s->heap[child].height;
    if (s->heap[child].height >= moved.height)
      break;
    s->heap[at] = s->heap[child];
  }
  s->heap[at] = moved;
  return lowest;
}

static int64_t height_at_end(const skyline *s, int section) {
  return section < 0 || section >= s->problem->sections ? INT64_MAX : s->ends[section].height;
}

/* Joins it with the neighbours of its height, on the sides where it has any. */
static void add_stretch(skyline *s, stretch added, bool left, bool right) {
  if (added.first > added.last)
    return;
  s->ends[added.first].last = NONE;
  if (left && height_at_end(s, added.first - 1) == added.height)
    added.first = s->ends[added.first - 1].first;
  if (right && height_at_end(s, added.last + 1) == added.height) {
    stretch *neighbour = &s->ends[added.last + 1];
    added.last = neighbour->last;
    neighbour->last = NONE;
  }
  s->ends[added.first] = s->ends[added.last] = added;
  heap_push(s, added);
}

static void put_block(skyline *s, int leaf, stretch on) {
  const block *b = &s->problem->blocks[s->blocks[leaf]];
  s->offsets[s->blocks[leaf]] = on.height;
  s->tree[s->leaves + leaf] = no_blocks;
  for (int at = (s->leaves + leaf) / 2; at > 0; at /= 2)
    summarise(s->tree, at);
  add_stretch(s, (stretch){on.height + b->size, b->first, b->last}, b->first == on.first,
              b->last == on.last);
  add_stretch(s, (stretch){on.height, on.first, b->first - 1}, false, false);
  add_stretch(s, (stretch){on.height, b->last + 1, on.last}, false, false);
}

enum { BY_LENGTH, BY_AREA, BY_SIZE, ORDER_COUNT };

static summary summary_of(const block *b, int order) {
  double length = b->last - b->first + 1, size = (double)b->size;
  double urgency = order == BY_LENGTH ? length + 1 - 1 / size
                   : order == BY_AREA ? length * size
                                      : size;
  return (summary){urgency, b->first, b->last};
}

static void fill_skyline(skyline *s, int order) {
  const place_problem *p = s->problem;
  for (int i = 0; i < s->leaves; i++)
    s->tree[s->leaves + i] = i < p->count ? summary_of(&p->blocks[s->blocks[i]], order) : no_blocks;
  for (int at = s->leaves - 1; at > 0; at--)
    summarise(s->tree, at);
  s->heap_count = 0;
  add_stretch(s, (stretch){0, 0, p->sections - 1}, false, false);
  while (s->tree[1].last != no_blocks.last) {
    stretch low = heap_pop(s), now = s->ends[low.first];
    if (now.first != low.first || now.last != low.last || now.height != low.height)
      continue;
    query q = {low, NONE, -1};
    find_most_urgent(s, 1, &q);
    if (q.leaf != NONE) {
      put_block(s, q.leaf, low);
    } else {
      low.height = min64(height_at_end(s, low.first - 1), height_at_end(s, low.last + 1));
      add_stretch(s, low, true, true);
    }
  }
}

bool place_greedily(place_problem *problem) {
  skyline s = {problem, .leaves = 1};
  while (s.leaves < problem->count)
    s.leaves *= 2;
  s.tree = NEW_ARRAY(summary, 2 * s.leaves);
  s.ends = NEW_ARRAY(stretch, problem->sections);
  /* Only placing a block pushes more than it pops. */
  s.heap = NEW_ARRAY(stretch, 2 * problem->count);
  s.offsets = NEW_ARRAY(int64_t, problem->count);
  s.blocks = NEW_ARRAY(int, problem->count);
  bool allocated = s.tree && s.ends && s.heap && s.offsets && s.blocks;
  if (allocated)
    order_leaves(&s);
  for (int order = 0; allocated && order < ORDER_COUNT && problem->arena > problem->bound;
       order++) {
    fill_skyline(&s, order);
    place_problem_offer(problem, s.offsets);
  }
  free(s.tree);
  free(s.ends);
  free(s.heap);
  free(s.offsets);
  free(s.blocks);
  return allocated;
}
