/* Counter-based random bits, a vector at a time. */
#ifndef KERNELS_VECTOR_VEC_RANDOM_H
#define KERNELS_VECTOR_VEC_RANDOM_H

#include "kernels/vector/vec.h"

/* MurmurHash3's finalizer on a Weyl sequence, with more of the key let in halfway. */
INLINE uvec scramble(uvec counters, uint64_t key) {
  uvec bits = counters * 0x9e3779b9U + (uint32_t)key;
  bits = (bits ^ bits >> 16) * 0x85ebca6bU ^ (uint32_t)(key >> 32);
  return (bits ^ bits >> 13) * 0xc2b2ae35U;
}

#endif
