/* Weights as floats, for other kernels. */
#ifndef KERNELS_VECTOR_DEQUANTIZE_H
#define KERNELS_VECTOR_DEQUANTIZE_H

#include "kernels/quant_formats.h"
#include "kernels/vector/vec_narrow.h"

/* Here `columns` may cut a superblock at any multiple of QUANT_BLOCK. */
#define dequantize PER_ISA(dequantize)
void dequantize(const quant_matrix *w, span rows, span columns, float *to, int64_t stride);

/* Up to `left` values from index `at` of data in one of the three float formats. */
INLINE vec load_floats(quant_format format, const void *data, int64_t at, int64_t left) {
  if (format == QUANT_F32)
    return vec_load_upto((const float *)data + at, left);
  const uint16_t *from = (const uint16_t *)data + at;
  uint16_t padded[LANES];
  if (__builtin_expect(left < LANES, 0)) {
    for (int i = 0; i < LANES; i++)
      padded[i] = i < left ? from[i] : 0;
    from = padded;
  }
  return format == QUANT_F16 ? vec_load_f16(from) : vec_load_bf16(from);
}

/* Fetches what lies of `rows` and `columns` inside the matrix. */
static inline void prefetch_weights(const quant_matrix *w, span rows, span columns) {
  quant_block_size block = quant_block_of(w->format);
  int64_t stride = quant_bytes(w->format, w->cols);
  int64_t begin = columns.begin / block.values * block.bytes;
  int64_t end = quant_bytes(w->format, min64(columns.end, w->cols));
  for (int64_t row = rows.begin; row < min64(rows.end, w->rows); row++) {
    uintptr_t start = (uintptr_t)w->data + (uintptr_t)(row * stride);
    for (uintptr_t line = (start + begin) & -CACHE_LINE; line < start + end; line += CACHE_LINE)
      __builtin_prefetch((const void *)line, 0, 2); /* NOLINT(performance-no-int-to-ptr) */
  }
}

#endif
