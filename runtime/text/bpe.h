/* Joins the symbols of one word, best merge first, in n log n steps. */
#ifndef TEXT_BPE_H
#define TEXT_BPE_H

#include "text/vocabulary.h"

/* Room that is used again from word to word. Zeroed, it is empty. */
typedef struct {
  LIST(struct bpe_symbol) symbols;
  LIST(uint64_t) heap; /* a merge's cost, and below it the position of its left symbol */
} bpe_work;

/* Merges in place, and lowers the count. False if memory ran out. */
bool bpe_merge(const vocabulary *v, bpe_work *work, int32_t *ids, int *count);
void bpe_clear(bpe_work *work);

#endif
