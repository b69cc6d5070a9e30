/* Part of vec_dots.h, for processors that add products in pairs, and for plain C.
 * Full sums take signed weights and no correction. */
#ifndef KERNELS_VECTOR_VEC_DOTS_PAIRS_H
#define KERNELS_VECTOR_VEC_DOTS_PAIRS_H

typedef uint16_t dots __attribute__((vector_size(LANES * 4)));

/* pair_products takes unsigned weights. signed_products gives whole lanes. */
#if defined(FOR_ISA_AVX512)
INLINE dots pair_products(uvec weights, uvec inputs) {
  return (dots)_mm512_maddubs_epi16((__m512i)weights, (__m512i)inputs);
}

INLINE uvec pairs_added(dots pairs) {
  return (uvec)_mm512_madd_epi16((__m512i)pairs, _mm512_set1_epi16(1));
}

INLINE uvec signed_products(uvec weights, uvec inputs) {
  __m512i w = (__m512i)weights, x = (__m512i)inputs;
  x = _mm512_mask_sub_epi8(x, _mm512_movepi8_mask(w), _mm512_setzero_si512(), x);
  return pairs_added(pair_products((uvec)_mm512_abs_epi8(w), (uvec)x));
}
#elif defined(FOR_ISA_AVX2)
INLINE dots pair_products(uvec weights, uvec inputs) {
  return (dots)_mm256_maddubs_epi16((__m256i)weights, (__m256i)inputs);
}

INLINE uvec pairs_added(dots pairs) {
  return (uvec)_mm256_madd_epi16((__m256i)pairs, _mm256_set1_epi16(1));
}

INLINE uvec signed_products(uvec weights, uvec inputs) {
  __m256i w = (__m256i)weights, x = (__m256i)inputs;
  return pairs_added(pair_products((uvec)_mm256_abs_epi8(w), (uvec)_mm256_sign_epi8(x, w)));
}
#else
typedef int16_t signed_pairs __attribute__((vector_size(LANES * 4)));

INLINE dots first_signed(uvec bytes) {
  return (dots)((signed_pairs)((dots)bytes << 8) >> 8);
}

INLINE dots second_signed(uvec bytes) {
  return (dots)((signed_pairs)bytes >> 8);
}

INLINE dots pair_products(uvec weights, uvec inputs) {
  dots w = (dots)weights;
  return (w & 255) * first_signed(inputs) + (w >> 8) * second_signed(inputs);
}

INLINE uvec pairs_added(dots pairs) {
  return (uvec)(((ivec)((uvec)pairs << 16) >> 16) + ((ivec)pairs >> 16));
}

INLINE uvec signed_products(uvec weights, uvec inputs) {
  return pairs_added(first_signed(weights) * first_signed(inputs) +
                     second_signed(weights) * second_signed(inputs));
}
#endif

INLINE uvec dots_weights(uvec bytes, int centre, bool full) {
  return full ? bytes ^ EACH_BYTE(centre) : bytes;
}

INLINE dots dots_start(uint32_t all, uint32_t less, int times, bool full) {
  return full ? (dots){0} : ((dots)words_splat(all) - (dots)words_splat(less)) * (uint16_t)times;
}

INLINE dots dots_add(dots sums, uvec weights, uvec inputs, bool full) {
  sums = full ? (dots)((uvec)sums + signed_products(weights, inputs))
              : sums + pair_products(weights, inputs);
#if defined(FOR_ISA_AVX2) || defined(FOR_ISA_AVX512)
  /* Or the compiler does all the multiplications first, and runs out of registers. */
  __asm__("" : "+v"(sums));
#endif
  return sums;
}

INLINE uvec dots_total(dots sums, bool full) {
  return full ? (uvec)sums : pairs_added(sums);
}

INLINE uvec dots_correction(const uvec *inputs, int count, int centre) {
  dots sums = {0};
  UNROLL for (int i = 0; i < count; i++) sums -=
      pair_products(words_splat(EACH_BYTE(1)), inputs[i]);
  return (uvec)(sums * (uint16_t)centre);
}

#endif
