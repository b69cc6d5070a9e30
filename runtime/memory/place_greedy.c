/* Fills the arena from the bottom. The lowest level stretch of the skyline takes the most urgent
 * block that lies within it or, if there is none, rises to its lower neighbour. */
#include "base/list.h"
#include "kernels/integers.h"
#include "memory/place_problem.h"

enum { NONE = -1 };

/* Over a range of blocks, of those that are not placed. */
typedef struct {
  double urgency; /* the greatest */
  int last;       /* the least */
} summary;

static const summary no_blocks = {-1, INT_MAX};

typedef struct {
  int64_t height;
  int first, last;
} stretch;

typedef struct {
  const place_problem *problem;
  int leaves;
  summary *tree;
  stretch *ends; /* each stretch, at its first and last section; a section within has `last` NONE */
  stretch *heap; /* by height; holds stale entries too */
  int heap_count;
  int64_t *offsets;
} skyline;

static void summarise(summary *tree, int at) {
  summary left = tree[2 * at], right = tree[2 * at + 1];
  tree[at] = (summary){left.urgency > right.urgency ? left.urgency : right.urgency,
                       left.last < right.last ? left.last : right.last};
}

typedef struct {
  int begin, end, last; /* blocks, and the last section that they may reach */
  int found;
  double urgency;
} query;

static void find_most_urgent(const summary *tree, int at, int begin, int end, query *q) {
  if (tree[at].last > q->last || tree[at].urgency <= q->urgency || end <= q->begin ||
      begin >= q->end)
    return;
  if (end - begin == 1) {
    q->found = begin;
    q->urgency = tree[at].urgency;
    return;
  }
  int bounds[] = {begin, (begin + end) / 2, end};
  int side = tree[2 * at + 1].urgency > tree[2 * at].urgency;
  find_most_urgent(tree, 2 * at + side, bounds[side], bounds[side + 1], q);
  find_most_urgent(tree, 2 * at + !side, bounds[!side], bounds[!side + 1], q);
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

static void put_block(skyline *s, int index, stretch on) {
  const block *b = &s->problem->blocks[index];
  s->offsets[index] = on.height;
  s->tree[s->leaves + index] = no_blocks;
  for (int at = (s->leaves + index) / 2; at > 0; at /= 2)
    summarise(s->tree, at);
  add_stretch(s, (stretch){on.height + b->size, b->first, b->last}, b->first == on.first,
              b->last == on.last);
  add_stretch(s, (stretch){on.height, on.first, b->first - 1}, false, false);
  add_stretch(s, (stretch){on.height, b->last + 1, on.last}, false, false);
}

static void fill_skyline(skyline *s, const double *urgencies) {
  const place_problem *p = s->problem;
  for (int i = 0; i < s->leaves; i++)
    s->tree[s->leaves + i] = i < p->count ? (summary){urgencies[i], p->blocks[i].last} : no_blocks;
  for (int at = s->leaves - 1; at > 0; at--)
    summarise(s->tree, at);
  s->heap_count = 0;
  add_stretch(s, (stretch){0, 0, p->sections - 1}, false, false);
  while (s->tree[1].last != no_blocks.last) {
    stretch low = heap_pop(s), now = s->ends[low.first];
    if (now.first != low.first || now.last != low.last || now.height != low.height)
      continue;
    query q = {p->first_block[low.first], p->first_block[low.last + 1], low.last, NONE, -1};
    find_most_urgent(s->tree, 1, 0, s->leaves, &q);
    if (q.found != NONE) {
      put_block(s, q.found, low);
    } else {
      low.height = min64(height_at_end(s, low.first - 1), height_at_end(s, low.last + 1));
      add_stretch(s, low, true, true);
    }
  }
}

enum { BY_LENGTH, BY_AREA, BY_SIZE, ORDER_COUNT };

static double urgency_of(const block *b, int order) {
  double length = b->last - b->first + 1, size = (double)b->size;
  return order == BY_LENGTH ? length + 1 - 1 / size : order == BY_AREA ? length * size : size;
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
  double *urgencies = NEW_ARRAY(double, problem->count);
  bool allocated = s.tree && s.ends && s.heap && s.offsets && urgencies;
  for (int order = 0; allocated && order < ORDER_COUNT && problem->arena > problem->bound;
       order++) {
    for (int i = 0; i < problem->count; i++)
      urgencies[i] = urgency_of(&problem->blocks[i], order);
    fill_skyline(&s, urgencies);
    place_problem_offer(problem, s.offsets);
  }
  free(s.tree);
  free(s.ends);
  free(s.heap);
  free(s.offsets);
  free(urgencies);
  return allocated;
}
