/* Moves 16 bytes to or from each lane's own place in memory, as four vectors of 32-bit words. */
#ifndef KERNELS_VECTOR_VEC_WORDS_H
#define KERNELS_VECTOR_VEC_WORDS_H

#include "kernels/vector/vec_narrow.h"

typedef struct {
  const uint8_t *start[LANES];
} lane_places;

/* A quad is four lanes. quads_load fills quad p with 16 bytes from place 4p + i, and quads_store is
 * its inverse. ZIP interleaves, within each quad, the low or high halves of two vectors. */
#if defined(FOR_ISA_AVX512)
#define ZIP(half, bits, a, b) (uvec) _mm512_unpack##half##_epi##bits((__m512i)(a), (__m512i)(b))

INLINE uvec quads_load(const lane_places *from, int i, int64_t at) {
  __m512i v = _mm512_castsi128_si512(_mm_loadu_si128((const void *)(from->start[i] + at)));
  v = _mm512_inserti32x4(v, _mm_loadu_si128((const void *)(from->start[i + 4] + at)), 1);
  v = _mm512_inserti32x4(v, _mm_loadu_si128((const void *)(from->start[i + 8] + at)), 2);
  return (uvec)_mm512_inserti32x4(v, _mm_loadu_si128((const void *)(from->start[i + 12] + at)), 3);
}

INLINE void quads_store(uint8_t *to, int64_t stride, uvec v) {
  _mm_storeu_si128((void *)to, _mm512_castsi512_si128((__m512i)v));
  _mm_storeu_si128((void *)(to + 4 * stride), _mm512_extracti32x4_epi32((__m512i)v, 1));
  _mm_storeu_si128((void *)(to + 8 * stride), _mm512_extracti32x4_epi32((__m512i)v, 2));
  _mm_storeu_si128((void *)(to + 12 * stride), _mm512_extracti32x4_epi32((__m512i)v, 3));
}
#elif defined(FOR_ISA_AVX2)
#define ZIP(half, bits, a, b) (uvec) _mm256_unpack##half##_epi##bits((__m256i)(a), (__m256i)(b))

INLINE uvec quads_load(const lane_places *from, int i, int64_t at) {
  return (uvec)_mm256_loadu2_m128i((const void *)(from->start[i + 4] + at),
                                   (const void *)(from->start[i] + at));
}

INLINE void quads_store(uint8_t *to, int64_t stride, uvec v) {
  _mm256_storeu2_m128i((void *)(to + 4 * stride), (void *)to, (__m256i)v);
}
#elif defined(FOR_ISA_NEON)
#define ZIP_lo32(a, b) vzip1q_u32(a, b)
#define ZIP_hi32(a, b) vzip2q_u32(a, b)
#define ZIP_lo64(a, b) vzip1q_u64((uint64x2_t)(a), (uint64x2_t)(b))
#define ZIP_hi64(a, b) vzip2q_u64((uint64x2_t)(a), (uint64x2_t)(b))
#define ZIP(half, bits, a, b) (uvec) ZIP_##half##bits(a, b)

INLINE uvec quads_load(const lane_places *from, int i, int64_t at) {
  return (uvec)vld1q_u8(from->start[i] + at);
}

INLINE void quads_store(uint8_t *to, int64_t stride, uvec v) {
  (void)stride;
  vst1q_u8(to, (uint8x16_t)v);
}
#else
enum { ZIP_lo = 0, ZIP_hi = 2 };
#define ZIP(half, bits, a, b) zip_quads(a, b, ZIP_##half, (bits) / 32)

INLINE uvec zip_quads(uvec a, uvec b, int first, int width) {
  uvec zipped;
  UNROLL for (int i = 0; i < LANES; i++) {
    int from = i / 4 * 4 + first + (width == 1 ? i % 4 / 2 : i % 2);
    zipped[i] = i / width % 2 ? b[from] : a[from];
  }
  return zipped;
}

INLINE uvec quads_load(const lane_places *from, int i, int64_t at) {
  uvec v;
  for (int lane = 0; lane < LANES; lane += 4)
    memcpy((uint32_t *)&v + lane, from->start[lane + i] + at, 16);
  return v;
}

INLINE void quads_store(uint8_t *to, int64_t stride, uvec v) {
  for (int lane = 0; lane < LANES; lane += 4)
    memcpy(to + lane * stride, (uint32_t *)&v + lane, 16);
}
#endif

INLINE void quads_transpose(const uvec from[4], uvec to[4]) {
  uvec low01 = ZIP(lo, 32, from[0], from[1]), high01 = ZIP(hi, 32, from[0], from[1]);
  uvec low23 = ZIP(lo, 32, from[2], from[3]), high23 = ZIP(hi, 32, from[2], from[3]);
  to[0] = ZIP(lo, 64, low01, low23);
  to[1] = ZIP(hi, 64, low01, low23);
  to[2] = ZIP(lo, 64, high01, high23);
  to[3] = ZIP(hi, 64, high01, high23);
}

INLINE void words_gather(const lane_places *from, int64_t at, uvec words[4]) {
  uvec quads[4];
  UNROLL for (int i = 0; i < 4; i++) quads[i] = quads_load(from, i, at);
  quads_transpose(quads, words);
}

INLINE void words_scatter(uint8_t *to, int64_t stride, const uvec words[4]) {
  uvec quads[4];
  quads_transpose(words, quads);
  UNROLL for (int i = 0; i < 4; i++) quads_store(to + i * stride, stride, quads[i]);
}

/* Four words, in every quad. */
INLINE uvec quads_splat(const uint32_t *words) {
#if defined(FOR_ISA_AVX512)
  return (uvec)_mm512_broadcast_i32x4(_mm_loadu_si128((const void *)words));
#elif defined(FOR_ISA_AVX2)
  return (uvec)_mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)words));
#else
  uvec v;
  UNROLL for (int i = 0; i < LANES; i++) v[i] = words[i % 4];
  return v;
#endif
}

typedef uint16_t half_words __attribute__((vector_size(LANES * 4)));

INLINE uvec words_add(uvec a, uvec b, bool in_halves) {
  return in_halves ? (uvec)((half_words)a + (half_words)b) : a + b;
}

/* The sum of the four vectors that quads_transpose would give. */
INLINE uvec quads_sum(const uvec from[4], bool in_halves) {
  uvec a = words_add(ZIP(lo, 32, from[0], from[1]), ZIP(hi, 32, from[0], from[1]), in_halves);
  uvec b = words_add(ZIP(lo, 32, from[2], from[3]), ZIP(hi, 32, from[2], from[3]), in_halves);
  return words_add(ZIP(lo, 64, a, b), ZIP(hi, 64, a, b), in_halves);
}

INLINE uvec words_splat(uint32_t word) {
  return word + (uvec){0};
}

INLINE vec f16_gather(const lane_places *from, int64_t at) {
  short_lanes shorts = {0};
  uint16_t halves[LANES];
  UNROLL for (int lane = 0; lane < LANES; lane++) {
    shorts[lane] = *(const uint16_t *)(from->start[lane] + at);
  }
  memcpy(halves, &shorts, sizeof halves);
  return vec_load_f16(halves);
}

/* Each word must be below 65536. */
INLINE vec words_as_f16(uvec words) {
  uint16_t halves[LANES];
  vec_store_u16(halves, (ivec)words);
  return vec_load_f16(halves);
}

INLINE vec words_as_integers(uvec words) {
  return __builtin_convertvector((ivec)words, vec);
}

#endif
