/* Random changes to an array. Element i takes draw `first + i` of the stream `key`, so a part of
 * an array can be given the draws that it would have had in the whole. */
#ifndef KERNELS_NOISE_H
#define KERNELS_NOISE_H

#include "kernels/isa.h"

#include <stdint.h>

typedef struct {
  uint64_t key;
  int64_t first, count;
  double amount; /* the dropout rate or the deviation */
  const float *x;
  float *y; /* may be x */
} noise;

typedef struct {
  void (*drop)(const noise *job);
  void (*add_normal)(const noise *job);
} noise_kernels;

KERNEL_FAMILY(noise)

#endif
