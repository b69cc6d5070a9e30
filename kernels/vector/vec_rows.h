/* Walks along a row of any length. */
#ifndef KERNELS_VECTOR_VEC_ROWS_H
#define KERNELS_VECTOR_VEC_ROWS_H

#include "kernels/vector/vec_math.h"

/* Runs the body for each vector of `count` floats, at offset `at` with `left` lanes in use. The
 * tail gets its own copy of the body, so that `left` is a constant in the loop. */
#define FOR_VECTORS(at, left, count, ...)                                                          \
  do {                                                                                             \
    int64_t at = 0;                                                                                \
    const int64_t row_length = (count);                                                            \
    for (; at + LANES <= row_length; at += LANES) {                                                \
      const int64_t left = LANES;                                                                  \
      __VA_ARGS__;                                                                                 \
    }                                                                                              \
    const int64_t left = row_length & (LANES - 1);                                                 \
    if (left) {                                                                                    \
      __VA_ARGS__;                                                                                 \
    }                                                                                              \
  } while (0)

/* Zeroes the lanes from `left` on. */
INLINE vec vec_keep_upto(vec v, int64_t left) {
  return left >= LANES ? v : vec_keep(vec_lane_numbers() < (int)left, v);
}

/* Part of an optional row: `otherwise` in every lane if it is NULL. */
INLINE vec vec_load_or(const float *row, int64_t at, int64_t left, float otherwise) {
  return row ? vec_load_upto(row + at, left) : vec_splat(otherwise);
}

/* The sums of `count` runs of `length` floats that lie `stride` apart, added to `to`. */
static inline void add_runs(float *to, const float *from, int64_t length, int64_t count,
                            int64_t stride) {
  FOR_VECTORS(at, left, length, {
    vec sum = vec_load_upto(to + at, left);
    for (int64_t i = 0; i < count; i++)
      sum += vec_load_upto(from + i * stride + at, left);
    vec_store_upto(to + at, sum, left);
  });
}

/* It may pass over a NaN. */
INLINE float row_largest(const float *x, int64_t count) {
  const vec lowest = vec_splat(-INFINITY);
  vec largest = lowest;
  FOR_VECTORS(at, left, count, {
    vec v = vec_select(vec_lane_numbers() < (int)left, vec_load_upto(x + at, left), lowest);
    largest = vec_max(v, largest);
  });
  return vec_largest(largest);
}

#endif
