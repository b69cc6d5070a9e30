/* Softmax and cross-entropy in one, so that the probabilities are never stored. */
#ifndef KERNELS_CROSS_ENTROPY_H
#define KERNELS_CROSS_ENTROPY_H

#include "kernels/isa.h"

#include <stdint.h>

enum { IGNORED_ROW = -1 };

/* What the gradient needs of a row. Two numbers, since their sum would lose large logits' bits. */
typedef struct {
  float largest, log_sum; /* log-probability = logit - largest - log_sum */
} softmax_summary;

/* A row's term is minus the sum of target * log-probability over the classes, where
 * target = class weight * ((1 - smoothing) * label + smoothing / classes). */
typedef struct {
  int64_t rows, classes;
  const float *logits;
  const int64_t *ids;         /* a class or IGNORED_ROW for each row; NULL with soft labels */
  const float *soft_labels;   /* rows x classes */
  const float *class_weights; /* may be NULL */
  float smoothing;
} cross_entropy;

typedef struct {
  void (*forward)(const cross_entropy *loss, float *terms, softmax_summary *summaries);
  /* `d_logits` may be the logits. */
  void (*backward)(const cross_entropy *loss, const softmax_summary *summaries,
                   const float *d_terms, float *d_logits);
} cross_entropy_kernels;

KERNEL_FAMILY(cross_entropy)

#endif
