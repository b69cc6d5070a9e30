/* Cross-entropy over logits that arrive a tile of classes at a time. */
#ifndef KERNELS_STREAMED_SOFTMAX_H
#define KERNELS_STREAMED_SOFTMAX_H

#include "kernels/isa.h"

#include <stdint.h>

/* One row so far. The label's class is kept apart from the others, so that a confident row's small
 * gradient is not the difference of two large, rounded ones. */
typedef struct {
  int64_t label;
  float label_logit;
  float largest, sum; /* of the others: start them at -inf and 0 */
} streamed_row;

typedef struct {
  int64_t rows, first_class, classes;
  float *logits; /* rows x classes: each becomes exp(logit - largest), and the label's 0 */
  streamed_row *state;
  float *gathered; /* rows x width, or NULL: sums of such values, rescaled when `largest` rises */
  int64_t width;
} softmax_tile;

typedef struct {
  void (*absorb)(const softmax_tile *tile);
} streamed_softmax_kernels;

KERNEL_FAMILY(streamed_softmax)

#endif
