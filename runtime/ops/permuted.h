/* For ops that let a permute sink below them, where it may meet its inverse. */
#ifndef OPS_PERMUTED_H
#define OPS_PERMUTED_H

#include "ops/arrange_parts.h"

/* If `x` is a permute, gives its source and fills `axes` as for emit_permute; else NULL. */
static inline value *permuted_source(const value *x, int axes[MOONLET_MAX_RANK]) {
  if (!made_by(x, &op_permute))
    return NULL;
  const int_list *given = &((const permute_settings *)x->node->settings)->axes;
  for (int i = 0; i < MOONLET_MAX_RANK; i++)
    axes[i] = i < given->count ? axis_from(given->items[i], given->count) : i;
  return x->node->in[0];
}

#endif
