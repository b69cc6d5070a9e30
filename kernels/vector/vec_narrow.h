/* Loads and stores of LANES elements that are narrower than a float. */
#ifndef KERNELS_VECTOR_VEC_NARROW_H
#define KERNELS_VECTOR_VEC_NARROW_H

#include "kernels/vector/vec.h"

typedef uint8_t byte_lanes __attribute__((vector_size(LANES), aligned(1)));
typedef uint16_t short_lanes __attribute__((vector_size(LANES * 2), aligned(2)));

/* Stored values must fit: 0 to 255, or 0 to 65535. */
#if defined(FOR_ISA_AVX2)
INLINE ivec vec_load_u8(const uint8_t *from) {
  return (ivec)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)from));
}

INLINE ivec vec_load_u16(const uint16_t *from) {
  return (ivec)_mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)from));
}

INLINE __m128i vec_pack_u16(ivec v) {
  return _mm_packus_epi32(_mm256_castsi256_si128((__m256i)v),
                          _mm256_extracti128_si256((__m256i)v, 1));
}

INLINE void vec_store_u8(uint8_t *to, ivec v) {
  __m128i shorts = vec_pack_u16(v);
  _mm_storel_epi64((void *)to, _mm_packus_epi16(shorts, shorts));
}

INLINE void vec_store_u16(uint16_t *to, ivec v) {
  _mm_storeu_si128((void *)to, vec_pack_u16(v));
}
#else
INLINE ivec vec_load_u8(const uint8_t *from) {
  return __builtin_convertvector(__builtin_convertvector(*(const byte_lanes *)from, short_lanes),
                                 ivec);
}

INLINE ivec vec_load_u16(const uint16_t *from) {
  return __builtin_convertvector(*(const short_lanes *)from, ivec);
}

INLINE void vec_store_u8(uint8_t *to, ivec v) {
  *(byte_lanes *)to = __builtin_convertvector(__builtin_convertvector(v, short_lanes), byte_lanes);
}

INLINE void vec_store_u16(uint16_t *to, ivec v) {
  *(short_lanes *)to = __builtin_convertvector(v, short_lanes);
}
#endif

INLINE ivec ivec_select(ivec mask, ivec yes, ivec no) {
  return (ivec)vec_select(mask, (vec)yes, (vec)no);
}

INLINE ivec vec_is_nan(vec v) {
  return v != v; /* NOLINT(misc-redundant-expression) */
}

INLINE vec vec_load_bf16(const uint16_t *from) {
  return (vec)((uvec)vec_load_u16(from) << 16);
}

INLINE void vec_store_bf16(uint16_t *to, vec v) {
  uvec high = (uvec)v >> 16;
  uvec rounded = ((uvec)v + 0x7fff + (high & 1)) >> 16;
  vec_store_u16(to, ivec_select(vec_is_nan(v), (ivec)(high | 0x40), (ivec)rounded));
}

#if defined(FOR_ISA_AVX512)
INLINE vec vec_load_f16(const uint16_t *from) {
  return _mm512_cvtph_ps(_mm256_loadu_si256((const void *)from));
}

INLINE void vec_store_f16(uint16_t *to, vec v) {
  _mm256_storeu_si256((void *)to, _mm512_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}
#elif defined(FOR_ISA_AVX2)
INLINE vec vec_load_f16(const uint16_t *from) {
  return _mm256_cvtph_ps(_mm_loadu_si128((const void *)from));
}

INLINE void vec_store_f16(uint16_t *to, vec v) {
  _mm_storeu_si128((void *)to, _mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}
#elif defined(FOR_ISA_NEON)
INLINE vec vec_load_f16(const uint16_t *from) {
  return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from)));
}

INLINE void vec_store_f16(uint16_t *to, vec v) {
  vst1_u16(to, vreinterpret_u16_f16(vcvt_f16_f32(v)));
}
#else
enum { F16_REBIAS = (127 - 15) << 23 };

INLINE vec vec_load_f16(const uint16_t *from) {
  ivec half = vec_load_u16(from), size = half & 0x7fff;
  ivec normal = (size << 13) + F16_REBIAS + ((size >= 0x7c00) & F16_REBIAS);
  vec subnormal = __builtin_convertvector(size, vec) * 0x1p-24F;
  return (vec)((uvec)ivec_select(size < 0x400, (ivec)subnormal, normal) | (uvec)(half >> 15) << 31);
}

INLINE void vec_store_f16(uint16_t *to, vec v) {
  vec size = vec_abs(v);
  uvec bits = (uvec)size;
  ivec half = (ivec)((bits - F16_REBIAS + 0xfff + (bits >> 13 & 1)) >> 13);
  /* The last bit of a float near 0.5 is worth one subnormal half, so the addition rounds. */
  half = ivec_select(size < 0x1p-14F, (ivec)(size + 0.5F) & 0x7ff, half);
  half = ivec_select(size < 0x1p16F, half, 0x7c00 | (vec_is_nan(v) & 0x200));
  vec_store_u16(to, half | ((ivec)v >> 16 & 0x8000));
}
#endif

#endif
