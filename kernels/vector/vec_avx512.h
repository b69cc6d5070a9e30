/* Part of vec.h. */
#ifndef KERNELS_VECTOR_VEC_AVX512_H
#define KERNELS_VECTOR_VEC_AVX512_H

#include <immintrin.h>

INLINE vec vec_fma(vec a, vec b, vec c) {
  return _mm512_fmadd_ps(a, b, c);
}

INLINE vec vec_max(vec a, vec b) {
  return _mm512_max_ps(a, b);
}

INLINE vec vec_min(vec a, vec b) {
  return _mm512_min_ps(a, b);
}

INLINE vec vec_select(ivec mask, vec yes, vec no) {
  return _mm512_mask_blend_ps(_mm512_movepi32_mask((__m512i)mask), no, yes);
}

INLINE bool vec_any(ivec mask) {
  return _mm512_movepi32_mask((__m512i)mask) != 0;
}

INLINE vec vec_sqrt(vec v) {
  return _mm512_sqrt_ps(v);
}

INLINE float vec_sum(vec v) {
  return _mm512_reduce_add_ps(v);
}

INLINE float vec_largest(vec v) {
  return _mm512_reduce_max_ps(v);
}

INLINE vec vec_load_first(const float *from, int n) {
  return _mm512_maskz_loadu_ps((__mmask16)((1U << n) - 1), from);
}

INLINE void vec_store_first(float *to, vec v, int n) {
  _mm512_mask_storeu_ps(to, (__mmask16)((1U << n) - 1), v);
}

INLINE void vec_transpose(vec rows[LANES]) {
  /* Four rounds of interleaving row i with row i + 8 move every element to its mirror place. */
  const ivec low = (vec_lane_numbers() >> 1) + ((vec_lane_numbers() & 1) << 4), high = low + 8;
  UNROLL for (int round = 0; round < 4; round++) {
    vec mixed[16];
    UNROLL for (int i = 0; i < 8; i++) {
      mixed[2 * i] = _mm512_permutex2var_ps(rows[i], (__m512i)low, rows[i + 8]);
      mixed[2 * i + 1] = _mm512_permutex2var_ps(rows[i], (__m512i)high, rows[i + 8]);
    }
    UNROLL for (int i = 0; i < 16; i++) rows[i] = mixed[i];
  }
}

#endif
