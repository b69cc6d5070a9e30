/* Pooling and resizing of channels-last images. */
#ifndef KERNELS_POOL_H
#define KERNELS_POOL_H

#include "kernels/isa.h"
#include "kernels/threads.h"

/* Window o starts at o * stride - before. Every window holds at least one input. */
typedef struct {
  int64_t in, out;
  int64_t size, stride, before, after;
} pool_axis;

typedef struct {
  int64_t samples, channels;
  pool_axis y, x;
} pool_shape;

static inline span pool_window(const pool_axis *axis, int64_t o) {
  int64_t start = o * axis->stride - axis->before;
  return (span){max64(start, 0), min64(start + axis->size, axis->in)};
}

/* A result that the clamp changes passes no gradient. */
typedef struct {
  pool_shape shape;
  bool clamps;
  float low, high;
} max_pool;

/* Each maximum's place in its window is kept as a uint8_t if this holds, else as an int32_t. */
static inline bool places_fit_bytes(const pool_shape *shape) {
  return shape->y.size * shape->x.size <= UINT8_MAX;
}

typedef struct {
  /* The first maximum wins, and NaN beats any number. `places` may be NULL. */
  void (*forward)(const max_pool *pool, const float *x, float *y, void *places);
  void (*backward)(const max_pool *pool, const float *dy, const void *places, float *dx);
} max_pool_kernels;

KERNEL_FAMILY(max_pool)

/* Each is a weighted sum of neighbours along one axis, then the other. Only the first two read an
 * axis's window; the rest go by its `in` and `out`. */
typedef enum {
  RESAMPLE_AVERAGE,
  RESAMPLE_PADDED_AVERAGE, /* padding counts as zeros */
  RESAMPLE_ADAPTIVE_AVERAGE,
  RESAMPLE_NEAREST,
  RESAMPLE_LINEAR,
} resample_method;

typedef struct {
  pool_shape shape;
  resample_method method;
  bool backward; /* from the output's gradient to the input's */
} resampling;

size_t resample_scratch(const resampling *job);

typedef struct {
  void (*run)(const resampling *job, const float *from, float *to, void *scratch);
} resample_kernels;

KERNEL_FAMILY(resample)

#endif
