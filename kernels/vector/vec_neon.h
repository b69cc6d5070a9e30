/* Part of vec.h. */
#ifndef KERNELS_VECTOR_VEC_NEON_H
#define KERNELS_VECTOR_VEC_NEON_H

#include <arm_neon.h>

INLINE vec vec_fma(vec a, vec b, vec c) {
  return vfmaq_f32(c, a, b);
}

INLINE vec vec_max(vec a, vec b) {
  return vmaxq_f32(a, b);
}

INLINE vec vec_min(vec a, vec b) {
  return vminq_f32(a, b);
}

INLINE vec vec_select(ivec mask, vec yes, vec no) {
  return vbslq_f32((uint32x4_t)mask, yes, no);
}

INLINE bool vec_any(ivec mask) {
  return vmaxvq_u32((uint32x4_t)mask) != 0;
}

INLINE vec vec_sqrt(vec v) {
  return vsqrtq_f32(v);
}

INLINE float vec_sum(vec v) {
  return vaddvq_f32(v);
}

INLINE float vec_largest(vec v) {
  return vmaxvq_f32(v);
}

INLINE vec vec_load_first(const float *from, int n) {
  return (vec){n > 0 ? from[0] : 0, n > 1 ? from[1] : 0, n > 2 ? from[2] : 0, n > 3 ? from[3] : 0};
}

INLINE void vec_store_first(float *to, vec v, int n) {
  for (int i = 0; i < n; i++)
    to[i] = v[i];
}

INLINE void vec_transpose(vec rows[LANES]) {
  float32x4x2_t even = vzipq_f32(rows[0], rows[2]), odd = vzipq_f32(rows[1], rows[3]);
  UNROLL for (int i = 0; i < 2; i++) {
    rows[2 * i] = vzip1q_f32(even.val[i], odd.val[i]);
    rows[2 * i + 1] = vzip2q_f32(even.val[i], odd.val[i]);
  }
}

#endif
