#include "text/bpe.h"

enum { NO_SYMBOL = -1 };

typedef struct bpe_symbol {
  int32_t id, previous, next;
  int32_t rank; /* of its merge with the next */
} bpe_symbol;

/* Stale once its symbol has another rank. */
typedef struct bpe_pair {
  float cost;
  int32_t position, rank;
} bpe_pair;

static bool comes_before(bpe_pair a, bpe_pair b) {
  return a.cost < b.cost || (a.cost == b.cost && a.position < b.position);
}

static bool heap_push(bpe_work *work, bpe_pair pair) {
  if (!LIST_PUSH(work->heap, pair))
    return false;
  bpe_pair *heap = work->heap.items;
  int at = work->heap.count - 1;
  for (; at > 0 && comes_before(pair, heap[(at - 1) / 2]); at = (at - 1) / 2)
    heap[at] = heap[(at - 1) / 2];
  heap[at] = pair;
  return true;
}

static bpe_pair heap_pop(bpe_work *work) {
  int count = --work->heap.count, at = 0;
  bpe_pair *heap = work->heap.items, first = heap[0], last = heap[count];
  for (int child = 1; child < count; at = child, child = 2 * at + 1) {
    child += child + 1 < count && comes_before(heap[child + 1], heap[child]);
    if (!comes_before(heap[child], last))
      break;
    heap[at] = heap[child];
  }
  heap[at] = last;
  return first;
}

static bool offer_pair(const vocabulary *v, bpe_work *work, int32_t position) {
  if (position == NO_SYMBOL)
    return true;
  bpe_symbol *symbols = work->symbols.items, *left = &symbols[position];
  left->rank = left->next == NO_SYMBOL ? NO_MERGE
                                       : vocabulary_find_merge(v, left->id, symbols[left->next].id);
  if (left->rank == NO_MERGE)
    return true;
  float cost = v->by_scores ? -v->scores[v->merges.items[left->rank].result] : (float)left->rank;
  return heap_push(work, (bpe_pair){cost, position, left->rank});
}

static bool join_best(const vocabulary *v, bpe_work *work) {
  bpe_pair best = heap_pop(work);
  bpe_symbol *symbols = work->symbols.items, *left = &symbols[best.position];
  if (left->rank != best.rank)
    return true;
  bpe_symbol *right = &symbols[left->next];
  right->rank = NO_MERGE;
  left->id = v->merges.items[best.rank].result;
  left->next = right->next;
  if (left->next != NO_SYMBOL)
    symbols[left->next].previous = best.position;
  return offer_pair(v, work, left->previous) && offer_pair(v, work, best.position);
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
