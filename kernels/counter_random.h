/* Counter-based random numbers: any draw can be made again from its key and position. */
#ifndef KERNELS_COUNTER_RANDOM_H
#define KERNELS_COUNTER_RANDOM_H

#include <stdint.h>

/* SplitMix64's output at `position` of the stream `key`. It also serves to derive keys. */
static inline uint64_t random_at(uint64_t key, uint64_t position) {
  uint64_t bits = key + (position + 1) * 0x9e3779b97f4a7c15U;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31);
}

#endif
