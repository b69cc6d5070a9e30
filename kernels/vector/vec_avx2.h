/* Part of vec.h. */
#ifndef KERNELS_VECTOR_VEC_AVX2_H
#define KERNELS_VECTOR_VEC_AVX2_H

#include <immintrin.h>

INLINE vec vec_fma(vec a, vec b, vec c) {
  return _mm256_fmadd_ps(a, b, c);
}

INLINE vec vec_max(vec a, vec b) {
  return _mm256_max_ps(a, b);
}

INLINE vec vec_min(vec a, vec b) {
  return _mm256_min_ps(a, b);
}

INLINE vec vec_select(ivec mask, vec yes, vec no) {
  return _mm256_blendv_ps(no, yes, (vec)mask);
}

INLINE bool vec_any(ivec mask) {
  return _mm256_movemask_ps((vec)mask) != 0;
}

INLINE vec vec_sqrt(vec v) {
  return _mm256_sqrt_ps(v);
}

INLINE float vec_sum(vec v) {
  __m128 half = _mm256_castps256_ps128(v) + _mm256_extractf128_ps(v, 1);
  half += _mm_movehl_ps(half, half);
  return half[0] + half[1];
}

INLINE float vec_largest(vec v) {
  __m128 half = _mm_max_ps(_mm256_castps256_ps128(v), _mm256_extractf128_ps(v, 1));
  half = _mm_max_ps(half, _mm_movehl_ps(half, half));
  return half[0] > half[1] ? half[0] : half[1];
}

INLINE vec vec_load_first(const float *from, int n) {
  return _mm256_maskload_ps(from, (__m256i)(vec_lane_numbers() < n));
}

INLINE void vec_store_first(float *to, vec v, int n) {
  /* In pieces, because a masked store takes about 40 micro-ops on AMD. */
  __m128 part = _mm256_castps256_ps128(v);
  if (n == LANES) {
    vec_store(to, v);
    return;
  }
  if (n & 4) {
    _mm_storeu_ps(to, part);
    part = _mm256_extractf128_ps(v, 1);
    to += 4;
  }
  if (n & 2) {
    memcpy(to, &part, 2 * sizeof(float));
    part = _mm_movehl_ps(part, part);
    to += 2;
  }
  if (n & 1)
    *to = part[0];
}

INLINE void vec_transpose(vec rows[LANES]) {
  vec pairs[8], quads[8];
  UNROLL for (int i = 0; i < 8; i += 2) {
    pairs[i] = _mm256_unpacklo_ps(rows[i], rows[i + 1]);
    pairs[i + 1] = _mm256_unpackhi_ps(rows[i], rows[i + 1]);
  }
  UNROLL for (int i = 0; i < 8; i += 2) {
    int from = (i & 4) + (i & 2) / 2;
    quads[i] = _mm256_shuffle_ps(pairs[from], pairs[from + 2], 0x44);
    quads[i + 1] = _mm256_shuffle_ps(pairs[from], pairs[from + 2], 0xee);
  }
  UNROLL for (int i = 0; i < 4; i++) {
    rows[i] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x20);
    rows[i + 4] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x31);
  }
}

#endif
