/* Part of vec_dots.h. Every sum has 32 bits. */
#ifndef KERNELS_VECTOR_VEC_DOTS_VNNI_H
#define KERNELS_VECTOR_VEC_DOTS_VNNI_H

typedef uvec dots;

INLINE uvec dots_weights(uvec bytes, int centre) {
  (void)centre;
  return bytes;
}

INLINE dots dots_start(uint32_t all, uint32_t less, int times, bool full) {
  (void)full;
  return (words_splat(all) - less) * (uint32_t)times;
}

INLINE dots dots_add(dots sums, uvec weights, uvec inputs, bool full) {
  (void)full;
  return (dots)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)weights, (__m512i)inputs);
}

INLINE uvec dots_total(dots sums, bool full) {
  (void)full;
  return sums;
}

INLINE uvec dots_total_of_quads(dots start, const dots quads[4], bool full) {
  (void)full;
  return start + quads_sum(quads, false);
}

INLINE uvec dots_correction(const uvec *inputs, int count, int centre) {
  dots sums = {0};
  UNROLL for (int i = 0; i < count; i++) {
    sums = dots_add(sums, words_splat(EACH_BYTE(centre)), inputs[i], false);
  }
  return -sums;
}

#endif
