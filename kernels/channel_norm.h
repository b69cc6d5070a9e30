/* Batch, group and instance normalisation, on channels-last data. */
#ifndef KERNELS_CHANNEL_NORM_H
#define KERNELS_CHANNEL_NORM_H

#include "kernels/epilogue.h"
#include "kernels/isa.h"

#include <stdint.h>

/* x is sets x rows x channels. Statistics are taken over all rows of a set and `group_size`
 * adjacent channels, and are stored for each channel: sets x channels.
 * y = (x - mean) * inverse_deviation * weight + bias. */
typedef struct {
  int64_t sets, rows, channels, group_size;
  const float *x;
  float *mean, *inverse_deviation;
  const float *weight, *bias; /* either may be NULL */
} channel_norm;

typedef struct {
  const float *dy;
  bool clamped; /* dy is the gradient of clamp(y, low, high), not of y */
  float low, high;
  float *dx, *d_weight, *d_bias; /* any may be NULL; dx may be dy */
  /* For one set that is part of a batch: d_bias, then d_weight, as `rows` rows would give them if
   * each were the batch's mean. NULL has them found. */
  const float *known_sums;
} channel_norm_gradients;

typedef struct {
  /* Bytes for any of the calls below. It reads sizes alone. */
  size_t (*scratch)(const channel_norm *norm, int threads);
  /* Fills the statistics. `unbiased_variance` is shaped like them, or NULL. */
  void (*measure)(const channel_norm *norm, float eps, float *unbiased_variance, void *scratch);
  /* y may be x. */
  void (*apply)(const channel_norm *norm, const epilogue *finish, float *y, void *scratch);
  /* The gradient of `measure` and `apply` together. */
  void (*backward)(const channel_norm *norm, const channel_norm_gradients *d, void *scratch);
} channel_norm_kernels;

KERNEL_FAMILY(channel_norm)

#endif
