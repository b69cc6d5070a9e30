#include "text/bpe.h"

enum { NO_SYMBOL = -1, CHILDREN = 4 };

typedef struct bpe_symbol {
  int32_t id, previous, next;
  int32_t rank; /* of its merge with the next */
} bpe_symbol;

/* Lower comes first. A float's bits keep its order once those of the negative ones are flipped. */
static uint32_t cost_of(const vocabulary *v, int32_t rank) {
  if (!v->by_scores)
    return (uint32_t)rank;
  float cost = 0 - v->scores[v->merges.items[rank].result];
  uint32_t bits;
  memcpy(&bits, &cost, sizeof bits);
  return bits >> 31 ? ~bits : bits | 1U << 31;
}

static bool heap_push(bpe_work *work, uint64_t pair) {
  if (!LIST_PUSH(work->heap, pair))
    return false;
  uint64_t *heap = work->heap.items;
  int at = work->heap.count - 1;
  for (; at > 0 && pair < heap[(at - 1) / CHILDREN]; at = (at - 1) / CHILDREN)
    heap[at] = heap[(at - 1) / CHILDREN];
  heap[at] = pair;
  return true;
}

static uint64_t heap_pop(bpe_work *work) {
  int64_t count = --work->heap.count, at = 0;
  uint64_t *heap = work->heap.items, first = heap[0], last = heap[count];
  for (;;) {
    int64_t best = at, begin = CHILDREN * at + 1;
    int64_t end = begin + CHILDREN < count ? begin + CHILDREN : count;
    uint64_t least = last;
    for (int64_t child = begin; child < end; child++) {
      best = heap[child] < least ? child : best;
      least = heap[child] < least ? heap[child] : least;
    }
    heap[at] = least;
    if (best == at)
      return first;
    at = best;
  }
}

static bool offer_pair(const vocabulary *v, bpe_work *work, int32_t position) {
  if (position == NO_SYMBOL)
    return true;
  bpe_symbol *symbols = work->symbols.items, *left = &symbols[position];
  left->rank = left->next == NO_SYMBOL ? NO_MERGE
                                       : vocabulary_find_merge(v, left->id, symbols[left->next].id);
  return left->rank == NO_MERGE ||
         heap_push(work, (uint64_t)cost_of(v, left->rank) << 32 | (uint32_t)position);
}

static bool join_best(const vocabulary *v, bpe_work *work) {
  uint64_t best = heap_pop(work);
  int32_t position = (int32_t)(best & INT32_MAX);
  bpe_symbol *symbols = work->symbols.items, *left = &symbols[position];
  bool stale = left->rank == NO_MERGE || cost_of(v, left->rank) != best >> 32;
  if (stale)
    return true;
  bpe_symbol *right = &symbols[left->next];
  right->rank = NO_MERGE;
  left->id = v->merges.items[left->rank].result;
  left->next = right->next;
  if (left->next != NO_SYMBOL)
    symbols[left->next].previous = position;
  return offer_pair(v, work, left->previous) && offer_pair(v, work, position);
}

bool bpe_merge(const vocabulary *v, bpe_work *work, int32_t *ids, int *count) {
  int n = *count;
  if (n < 2)
    return true;
  work->symbols.count = work->heap.count = 0;
  for (int i = 0; i < n; i++)
    if (!LIST_PUSH(work->symbols, (bpe_symbol){ids[i], i - 1, i + 1 < n ? i + 1 : NO_SYMBOL}))
      return false;
  for (int i = 0; i < n; i++)
    if (!offer_pair(v, work, i))
      return false;
  while (work->heap.count)
    if (!join_best(v, work))
      return false;
  *count = 0;
  for (int i = 0; i != NO_SYMBOL; i = work->symbols.items[i].next)
    ids[(*count)++] = work->symbols.items[i].id;
  return true;
}

void bpe_clear(bpe_work *work) {
  free(work->symbols.items);
  free(work->heap.items);
}
