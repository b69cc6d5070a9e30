/* Part of vec_dots.h. NEON multiplies signed bytes, so it needs no corrections. */
#ifndef KERNELS_VECTOR_VEC_DOTS_NEON_H
#define KERNELS_VECTOR_VEC_DOTS_NEON_H

#ifdef DOT_SUFFIX
typedef int32x4_t dots;

INLINE dots dots_add(dots sums, uvec weights, uvec inputs, bool full) {
  (void)full;
  return vdotq_s32(sums, (int8x16_t)weights, (int8x16_t)inputs);
}

INLINE uvec dots_total(dots sums, bool full) {
  (void)full;
  return (uvec)sums;
}
#else
/* For the first two lanes and the last two: a sum for each byte, or if full for each pair. */
typedef struct {
  int16x8_t low, high;
} dots;

INLINE dots dots_add(dots sums, uvec weights, uvec inputs, bool full) {
  int8x16_t w = (int8x16_t)weights, x = (int8x16_t)inputs;
  if (!full)
    return (dots){vmlal_s8(sums.low, vget_low_s8(w), vget_low_s8(x)),
                  vmlal_high_s8(sums.high, w, x)};
  return (dots){
      (int16x8_t)vpadalq_s16((int32x4_t)sums.low, vmull_s8(vget_low_s8(w), vget_low_s8(x))),
      (int16x8_t)vpadalq_s16((int32x4_t)sums.high, vmull_high_s8(w, x))};
}

INLINE uvec dots_total(dots sums, bool full) {
  return (uvec)(full ? vpaddq_s32((int32x4_t)sums.low, (int32x4_t)sums.high)
                     : vpaddlq_s16(vpaddq_s16(sums.low, sums.high)));
}
#endif

INLINE uvec dots_total_of_quads(dots start, const dots quads[4], bool full) {
  (void)start;
  return vpaddq_u32(vpaddq_u32(dots_total(quads[0], full), dots_total(quads[1], full)),
                    vpaddq_u32(dots_total(quads[2], full), dots_total(quads[3], full)));
}

INLINE uvec dots_weights(uvec bytes, int centre) {
  return (uvec)((uint8x16_t)bytes - (uint8_t)centre);
}

INLINE dots dots_start(uint32_t all, uint32_t less, int times, bool full) {
  (void)all, (void)less, (void)times, (void)full;
  return (dots){0};
}

INLINE uvec dots_correction(const uvec *inputs, int count, int centre) {
  (void)inputs, (void)count, (void)centre;
  return (uvec){0};
}

#endif
