/* Rotary position embedding. */
#ifndef KERNELS_ROTATE_H
#define KERNELS_ROTATE_H

#include "kernels/isa.h"

#include <stdint.h>

/* Feature k of a head pairs with feature k + head_size / 2, or if `interleaved`, 2k with 2k + 1. */
typedef struct {
  int64_t samples, steps, heads, head_size;
  bool interleaved;
  bool backward; /* turns the other way */
} rotation;

typedef struct {
  /* `angles` is steps x head_size, with each pair's cosine and sine in the pair's own places.
   * `y` may be `x`. */
  void (*run)(const rotation *turn, const float *x, const float *angles, float *y);
} rotate_kernels;

KERNEL_FAMILY(rotate)

#endif
