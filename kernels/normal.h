/* Normally distributed random numbers. */
#ifndef KERNELS_NORMAL_H
#define KERNELS_NORMAL_H

#include "kernels/isa.h"

#include <stdint.h>

enum { NORMAL_BLOCK = 32 };

typedef struct {
  /* Blocks `first` to `first + count - 1` of the stream `key`, each of NORMAL_BLOCK numbers. */
  void (*draw)(float *to, uint64_t key, int64_t first, int64_t count, float mean, float deviation);
} normal_kernels;

KERNEL_FAMILY(normal)

#endif
