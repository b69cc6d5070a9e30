/* Sums, extremes, softmaxes and rankings along an axis. NaN spreads to its line's results. */
#ifndef KERNELS_REDUCE_H
#define KERNELS_REDUCE_H

#include "kernels/lines.h"

typedef enum { FOLD_SUM, FOLD_SQUARES, FOLD_MAX, FOLD_MIN } fold_kind;

/* Threads divide the lines themselves when there are few, and each then has a result for all. */
static inline bool folds_in_parts(lines along, int threads) {
  return threads > 1 && along.outer < 4 * threads &&
         along.outer * along.inner <= BUNDLE_MAX_LINES && along.length >= 32;
}

static inline size_t fold_scratch(lines along, int threads) {
  return folds_in_parts(along, threads) ? sizeof(float) * BUNDLE_MAX_LINES * (size_t)threads : 0;
}

typedef struct {
  void (*fold)(fold_kind how, lines along, const float *x, float scale, float *y, void *scratch);
} fold_kernels;

KERNEL_FAMILY(fold)

typedef enum { SOFTMAX, LOG_SOFTMAX, SOFTMAX_GRAD, LOG_SOFTMAX_GRAD } softmax_kind;

typedef struct {
  /* For the gradients, `x` is the gradient of the output `y`. `to` may be `x`, except in
   * LOG_SOFTMAX. */
  void (*run)(softmax_kind which, lines along, const float *x, const float *y, float *to);
} softmax_kernels;

KERNEL_FAMILY(softmax)

/* The k best of each line, best first; of equals, the earlier. Outputs are outer x k x inner. */
typedef struct {
  lines along;
  const void *x;
  element type; /* f32 or an integer */
  int64_t k;    /* from 1 to the length */
  bool largest, nan_wins;
  void *values; /* either may be NULL */
  int64_t *ids;
} ranking;

typedef struct {
  int64_t key, id;
} ranked;

static inline size_t rank_scratch(int64_t k, int threads) {
  return k > 1 ? sizeof(ranked) * (size_t)k * (size_t)threads : 0;
}

typedef struct {
  void (*run)(const ranking *job, void *scratch);
} rank_kernels;

KERNEL_FAMILY(rank)

#endif
