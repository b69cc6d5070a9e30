/* Layer and RMS normalisation: each row by its own statistics. */
#ifndef KERNELS_ROW_NORM_H
#define KERNELS_ROW_NORM_H

#include "kernels/epilogue.h"
#include "kernels/isa.h"

#include <stdint.h>

/* With d = x - mean(x), or x itself unless `centred`:
 * y = d / sqrt(mean(d * d) + eps) * weight + bias. */
typedef struct {
  int64_t rows, width;
  bool centred;
  float eps;
  const float *x;
  const float *weight, *bias; /* either may be NULL */
} row_norm;

typedef struct {
  const float *dy;
  epilogue finish;               /* for dx */
  float *dx, *d_weight, *d_bias; /* any may be NULL; dx may be dy */
} row_norm_gradients;

typedef struct {
  /* y may be x. */
  void (*forward)(const row_norm *norm, float *y);
  size_t (*backward_scratch)(int64_t width, int threads);
  /* Takes the statistics again, while each row is in cache. */
  void (*backward)(const row_norm *norm, const row_norm_gradients *d, void *scratch);
} row_norm_kernels;

KERNEL_FAMILY(row_norm)

#endif
