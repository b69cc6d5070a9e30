/* The transforms of Winograd's F(4x4, 3x3), on a vector of channels at a time.
 *
 * A 4x4 tile of outputs is Aᵀ[(G w Gᵀ) ⊙ (Bᵀ x B)]A for the 6x6 inputs x around it, and the
 * weights' gradient is Gᵀ[(A dy Aᵀ) ⊙ (Bᵀ x B)]G. The polynomials are evaluated at 0, ±1/√2, ±√2
 * and infinity, which rounds less than the usual 0, ±1, ±2. */
#ifndef KERNELS_VECTOR_CONV_WINOGRAD_TRANSFORMS_H
#define KERNELS_VECTOR_CONV_WINOGRAD_TRANSFORMS_H

#include "kernels/vector/vec.h"

enum { KERNEL_SIDE = 3, OUTPUT_SIDE = 4, PATCH_SIDE = 6 };
enum { TAPS = KERNEL_SIDE * KERNEL_SIDE, POINTS = PATCH_SIDE * PATCH_SIDE };

static const float NEAR_POINT = 0.70710678F, FAR_POINT = 1.41421356F;
/* One over the product of a point's differences from the other finite points. */
static const float NEAR_WEIGHT = -2.0F / 3, FAR_WEIGHT = 1.0F / 6;

typedef struct {
  vec at[PATCH_SIDE];
} line;

INLINE vec add_scaled(vec base, float factor, vec v) {
  return vec_fma(vec_splat(factor), v, base);
}

/* Bᵀ: 6 to 6. */
INLINE line expand_inputs(line x) {
  const vec *d = x.at;
  vec near_even = add_scaled(d[4], -2, d[2]), near_odd = add_scaled(d[3], -2, d[1]);
  vec far_even = add_scaled(d[4], -0.5F, d[2]), far_odd = add_scaled(d[3], -0.5F, d[1]);
  return (line){{add_scaled(d[0] + d[4], -2.5F, d[2]), add_scaled(near_even, NEAR_POINT, near_odd),
                 add_scaled(near_even, -NEAR_POINT, near_odd),
                 add_scaled(far_even, FAR_POINT, far_odd),
                 add_scaled(far_even, -FAR_POINT, far_odd), add_scaled(d[1] + d[5], -2.5F, d[3])}};
}

/* G: 3 to 6. */
INLINE line expand_weights(line w) {
  const vec *g = w.at;
  vec near = add_scaled(g[0], 0.5F, g[2]) * NEAR_WEIGHT;
  vec far = add_scaled(g[0], 2, g[2]) * FAR_WEIGHT;
  return (line){{g[0], add_scaled(near, NEAR_WEIGHT * NEAR_POINT, g[1]),
                 add_scaled(near, -NEAR_WEIGHT * NEAR_POINT, g[1]),
                 add_scaled(far, FAR_WEIGHT * FAR_POINT, g[1]),
                 add_scaled(far, -FAR_WEIGHT * FAR_POINT, g[1]), g[2]}};
}

/* A: 4 to 6. */
INLINE line expand_outputs(line dy) {
  const vec *y = dy.at;
  vec near_even = add_scaled(y[0], 0.5F, y[2]), near_odd = add_scaled(y[1], 0.5F, y[3]);
  vec far_even = add_scaled(y[0], 2, y[2]), far_odd = add_scaled(y[1], 2, y[3]);
  return (line){{y[0], add_scaled(near_even, NEAR_POINT, near_odd),
                 add_scaled(near_even, -NEAR_POINT, near_odd),
                 add_scaled(far_even, FAR_POINT, far_odd),
                 add_scaled(far_even, -FAR_POINT, far_odd), y[3]}};
}

/* Aᵀ: 6 to 4. */
INLINE line reduce_outputs(line products) {
  const vec *m = products.at;
  vec near_sum = m[1] + m[2], near_gap = m[1] - m[2], far_sum = m[3] + m[4], far_gap = m[3] - m[4];
  return (line){{m[0] + near_sum + far_sum, add_scaled(near_gap * NEAR_POINT, FAR_POINT, far_gap),
                 add_scaled(near_sum * 0.5F, 2, far_sum),
                 add_scaled(add_scaled(m[5], NEAR_POINT / 2, near_gap), FAR_POINT * 2, far_gap)}};
}

/* Gᵀ: 6 to 3. */
INLINE line reduce_weights(line products) {
  const vec *m = products.at;
  vec near_sum = m[1] + m[2], near_gap = m[1] - m[2], far_sum = m[3] + m[4], far_gap = m[3] - m[4];
  return (line){{add_scaled(add_scaled(m[0], NEAR_WEIGHT, near_sum), FAR_WEIGHT, far_sum),
                 add_scaled(near_gap * (NEAR_WEIGHT * NEAR_POINT), FAR_WEIGHT * FAR_POINT, far_gap),
                 add_scaled(add_scaled(m[5], NEAR_WEIGHT / 2, near_sum), FAR_WEIGHT * 2, far_sum)}};
}

/* A square of vectors in memory. */
typedef struct {
  float *first;
  int64_t row_step, col_step;
} square;

INLINE square shifted(square s, int64_t floats) {
  return (square){s.first + floats, s.row_step, s.col_step};
}

/* Below, sides are constants where the functions are inlined. */
INLINE line load_line(const float *from, int64_t step, int side) {
  line loaded = {0};
  UNROLL for (int i = 0; i < side; i++) loaded.at[i] = vec_load(from + i * step);
  return loaded;
}

INLINE void store_line(float *to, int64_t step, int side, line stored) {
  UNROLL for (int i = 0; i < side; i++) vec_store(to + i * step, stored.at[i]);
}

/* A square is transformed along its columns, into `rows`, and then along each of these. */
INLINE void transform_columns(line (*transform)(line), square from, int from_side, line rows[],
                              int to_side) {
  for (int j = 0; j < from_side; j++) {
    line column = transform(load_line(from.first + j * from.col_step, from.row_step, from_side));
    UNROLL for (int i = 0; i < to_side; i++) rows[i].at[j] = column.at[i];
  }
}

#endif
