#ifndef KERNELS_QUANTIZE_H
#define KERNELS_QUANTIZE_H

#include "kernels/quant_formats.h"

/* The scales of blocks are f16, so larger values may not fit. */
#define QUANT_LARGEST_VALUE 65504.0F

/* All of these run on the calling thread. */
typedef struct {
  /* Encodes whole blocks of one of ggml's formats, aiming at the least squared error. */
  void (*blocks)(quant_format format, const float *from, int64_t count, void *to);
  /* The nearest multiples of `scale`, from -largest - 1 to largest. */
  void (*integers)(const float *from, int64_t count, float scale, int largest, int8_t *to);
  /* Infinite if any value is NaN. */
  float (*largest_magnitude)(const float *from, int64_t count);
} quantize_kernels;

KERNEL_FAMILY(quantize)

#endif
