/* Keeps fp32 values in 16 bits for a while. */
#ifndef KERNELS_NARROW_H
#define KERNELS_NARROW_H

#include "kernels/copy.h"
#include "kernels/integers.h"

/* Each block of f16 values has a scale of its own, a power of two, so that no finite value
 * overflows and small ones keep their digits. The scales come first. */
enum { NARROW_BLOCK = 1024 };

static inline int64_t narrow_scales_bytes(int64_t count) {
  return round_up(ceil_div(count, NARROW_BLOCK) * (int64_t)sizeof(float), CACHE_LINE);
}

static inline int64_t narrow_bytes(int64_t count) {
  return narrow_scales_bytes(count) + 2 * count;
}

typedef struct {
  /* `type` is ELEMENT_F16 or ELEMENT_BF16. */
  void (*narrow)(void *packed, const float *from, int64_t count, element type);
  void (*widen)(float *to, const void *packed, int64_t count, element type);
} narrow_kernels;

KERNEL_FAMILY(narrow)

#endif
