#ifndef KERNELS_VECTOR_FOLD_H
#define KERNELS_VECTOR_FOLD_H

#include "kernels/reduce.h"
#include "kernels/vector/vec.h"

/* A result for each line of a bundle, with room to store a last whole vector. */
typedef struct {
  _Alignas(CACHE_LINE) float of[BUNDLE_MAX_LINES + LANES];
} line_results;

/* On the calling thread. `x` is the start of the first of the `count` lines. */
#define fold_bundle PER_ISA(fold_bundle)
void fold_bundle(fold_kind how, lines along, const float *x, int64_t count, line_results *results);

#endif
