/* Transposes bytes within each quad. */
#ifndef KERNELS_VECTOR_VEC_BYTES_H
#define KERNELS_VECTOR_VEC_BYTES_H

#include "kernels/vector/vec_words.h"

#if defined(FOR_ISA_NEON)
#define ZIP_lo8(a, b) vzip1q_u8((uint8x16_t)(a), (uint8x16_t)(b))
#define ZIP_hi8(a, b) vzip2q_u8((uint8x16_t)(a), (uint8x16_t)(b))
#define ZIP_lo16(a, b) vzip1q_u16((uint16x8_t)(a), (uint16x8_t)(b))
#define ZIP_hi16(a, b) vzip2q_u16((uint16x8_t)(a), (uint16x8_t)(b))
#endif

/* Word j of a quad of to[i] gets byte 4i + j of that quad in each of the four vectors. */
INLINE void quads_interleave_bytes(const uvec from[4], uvec to[4]) {
#if defined(FOR_ISA_PLAIN) || defined(FOR_ISA_WIDE)
  uvec bytes[4] = {0};
  UNROLL for (int j = 0; j < 4; j++) {
    UNROLL for (int i = 0; i < 4; i++) bytes[j] |= (from[i] >> 8 * j & 255) << 8 * i;
  }
  quads_transpose(bytes, to);
#else
  uvec low01 = ZIP(lo, 8, from[0], from[1]), high01 = ZIP(hi, 8, from[0], from[1]);
  uvec low23 = ZIP(lo, 8, from[2], from[3]), high23 = ZIP(hi, 8, from[2], from[3]);
  to[0] = ZIP(lo, 16, low01, low23);
  to[1] = ZIP(hi, 16, low01, low23);
  to[2] = ZIP(lo, 16, high01, high23);
  to[3] = ZIP(hi, 16, high01, high23);
#endif
}

#endif
