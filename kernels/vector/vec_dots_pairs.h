/* Part of vec_dots.h, for processors that add products in pairs, and for plain C. */
#ifndef KERNELS_VECTOR_VEC_DOTS_PAIRS_H
#define KERNELS_VECTOR_VEC_DOTS_PAIRS_H

typedef half_words dots;

#if defined(FOR_ISA_AVX512)
INLINE dots pair_products(uvec weights, uvec inputs) {
  return (dots)_mm512_maddubs_epi16((__m512i)weights, (__m512i)inputs);
}

INLINE uvec pairs_added(dots pairs) {
  return (uvec)_mm512_madd_epi16((__m512i)pairs, _mm512_set1_epi16(1));
}
#elif defined(FOR_ISA_AVX2)
INLINE dots pair_products(uvec weights, uvec inputs) {
  return (dots)_mm256_maddubs_epi16((__m256i)weights, (__m256i)inputs);
}

INLINE uvec pairs_added(dots pairs) {
  return (uvec)_mm256_madd_epi16((__m256i)pairs, _mm256_set1_epi16(1));
}
#else
typedef int16_t signed_pairs __attribute__((vector_size(LANES * 4)));

INLINE dots pair_products(uvec weights, uvec inputs) {
  dots w = (dots)weights, x = (dots)inputs;
  return (w & 255) * (dots)((signed_pairs)(x << 8) >> 8) + (w >> 8) * (dots)((signed_pairs)x >> 8);
}

INLINE uvec pairs_added(dots pairs) {
  return (uvec)(((ivec)((uvec)pairs << 16) >> 16) + ((ivec)pairs >> 16));
}
#endif

INLINE uvec dots_weights(uvec bytes, int centre) {
  (void)centre;
  return bytes;
}

INLINE dots dots_start(uint32_t all, uint32_t less, int times, bool full) {
  dots pairs = (dots)words_splat(all) - (dots)words_splat(less);
  return full ? (dots)(pairs_added(pairs) * (uint32_t)times) : pairs * (uint16_t)times;
}

INLINE dots dots_add(dots sums, uvec weights, uvec inputs, bool full) {
  dots pairs = pair_products(weights, inputs);
  sums = full ? (dots)((uvec)sums + pairs_added(pairs)) : sums + pairs;
  SETTLE(sums); /* or all the multiplications come first, and registers run out */
  return sums;
}

INLINE uvec dots_total(dots sums, bool full) {
  return full ? (uvec)sums : pairs_added(sums);
}

INLINE uvec dots_total_of_quads(dots start, const dots quads[4], bool full) {
  uvec words[4] = {(uvec)quads[0], (uvec)quads[1], (uvec)quads[2], (uvec)quads[3]};
  return dots_total((dots)words_add((uvec)start, quads_sum(words, !full), !full), full);
}

INLINE uvec dots_correction(const uvec *inputs, int count, int centre) {
  dots sums = {0};
  UNROLL for (int i = 0; i < count; i++) sums -=
      pair_products(words_splat(EACH_BYTE(1)), inputs[i]);
  return (uvec)(sums * (uint16_t)centre);
}

#endif
