/* Random weights in every format, and a naive decoder of them. */
#ifndef TESTS_KERNELS_QUANT_SUPPORT_H
#define TESTS_KERNELS_QUANT_SUPPORT_H

#include "kernels/quant_formats.h"
#include "tests/c/kernels/support.h"

static inline float from_f16(f16_bits bits) {
  int exponent = bits >> 10 & 31, fraction = bits & 1023;
  float size =
      (float)(exponent ? 1024 + fraction : 2 * fraction) * (float)(1 << exponent) * 0x1p-25F;
  return bits >> 15 ? -size : size;
}

static inline int small_block_value(const uint8_t *low, const uint8_t *high, int i) {
  return (i < 16 ? low[i] & 15 : low[i - 16] >> 4) + (high ? 16 * (high[i / 8] >> i % 8 & 1) : 0);
}

/* Q4_K and Q5_K start alike. */
static inline float superblock_value(const q4_k_block *b, const uint8_t *low, const uint8_t *high,
                                     int i) {
  int run = i / 32;
  const uint8_t *f = b->factors;
  int factor = run < 4 ? f[run] % 64 : f[run + 4] % 16 + f[run - 4] / 64 * 16;
  int minimum = run < 4 ? f[run + 4] % 64 : f[run + 4] / 16 + f[run] / 64 * 16;
  int byte = low[i / 64 * 32 + i % 32];
  int q = (run % 2 ? byte / 16 : byte % 16) + (high ? 16 * (high[i % 32] >> run & 1) : 0);
  return from_f16(b->scale) * (float)(factor * q) - from_f16(b->minimum_scale) * (float)minimum;
}

static inline float q6_k_value(const q6_k_block *b, int i) {
  int half = i / 128, at = i % 128, byte = b->low[64 * half + at % 64];
  int q =
      (at < 64 ? byte % 16 : byte / 16) + 16 * (b->high[32 * half + at % 32] >> at / 32 * 2 & 3);
  int scaled = b->factors[i / 16] * (q - 32);
  return from_f16(b->scale) * (float)scaled;
}

typedef union {
  float f32;
  f16_bits half;
  int8_t int8;
  uint8_t int4;
  q4_0_block q4_0;
  q4_1_block q4_1;
  q5_0_block q5_0;
  q5_1_block q5_1;
  q8_0_block q8_0;
  q4_k_block q4_k;
  q5_k_block q5_k;
  q6_k_block q6_k;
} any_block;

static inline float block_value(quant_format format, const any_block *b, int i) {
  switch (format) {
  case QUANT_F32:
    return b->f32;
  case QUANT_F16:
    return from_f16(b->half);
  case QUANT_BF16:
    return ldexpf((float)(128 + b->half % 128) * (b->half >> 15 ? -1 : 1),
                  (b->half >> 7 & 255) - 134);
  case QUANT_Q4_0:
    return from_f16(b->half) * (float)(small_block_value(b->q4_0.low, NULL, i) - 8);
  case QUANT_Q4_1:
    return from_f16(b->half) * (float)small_block_value(b->q4_1.low, NULL, i) +
           from_f16(b->q4_1.offset);
  case QUANT_Q5_0:
    return from_f16(b->half) * (float)(small_block_value(b->q5_0.low, b->q5_0.high, i) - 16);
  case QUANT_Q5_1:
    return from_f16(b->half) * (float)small_block_value(b->q5_1.low, b->q5_1.high, i) +
           from_f16(b->q5_1.offset);
  case QUANT_Q8_0:
    return from_f16(b->half) * (float)b->q8_0.values[i];
  case QUANT_Q4_K:
    return superblock_value(&b->q4_k, b->q4_k.low, NULL, i);
  case QUANT_Q5_K:
    return superblock_value(&b->q4_k, b->q5_k.low, b->q5_k.high, i);
  case QUANT_Q6_K:
    return q6_k_value(&b->q6_k, i);
  case QUANT_INT8:
    return b->int8;
  default:
    return (float)(((i ? b->int4 % 16 : b->int4 / 16) + 8) % 16 - 8);
  }
}

static inline float *reference_weights(const quant_matrix *w) {
  quant_block_size size = quant_block_of(w->format);
  float *values = calloc((size_t)max64(w->rows * w->cols, 1), sizeof(float));
  any_block block = {0};
  for (int64_t i = 0; i < w->rows * w->cols; i++) {
    if (i % size.values == 0)
      memcpy(&block, (const uint8_t *)w->data + quant_bytes(w->format, i), (size_t)size.bytes);
    values[i] = block_value(w->format, &block, (int)(i % size.values));
    if (w->scales)
      values[i] *=
          w->scales[w->group ? i / w->cols * quant_scales_per_row(w) + i % w->cols / w->group : 0];
  }
  return values;
}

/* Gives every float in the blocks a moderate size. Superblocks get subnormal scales, as is usual.
 */
static inline void draw_block_scales(const quant_matrix *w) {
  static const uint16_t bits[QUANT_FORMAT_COUNT][2] = {
      [QUANT_F16] = {0x3400},          [QUANT_BF16] = {0x3a00},
      [QUANT_Q4_0] = {0x2800},         [QUANT_Q4_1] = {0x2800, 0x3400},
      [QUANT_Q5_0] = {0x2400},         [QUANT_Q5_1] = {0x2400, 0x3400},
      [QUANT_Q8_0] = {0x1800},         [QUANT_Q4_K] = {0x0300, 0x1000},
      [QUANT_Q5_K] = {0x0300, 0x1000}, [QUANT_Q6_K] = {0x0300}};
  int64_t bytes = quant_bytes(w->format, w->rows * w->cols), size = quant_block_of(w->format).bytes;
  for (int64_t at = w->format == QUANT_Q6_K ? size - 2 : 0; at < bytes; at += size)
    for (int i = 0; i < 2 && bits[w->format][i]; i++)
      ((f16_bits *)w->data)[at / 2 + i] = (f16_bits)(bits[w->format][i] + (draw() & 0x83ff));
}

static inline quant_matrix draw_weights(quant_format format, int64_t rows, int64_t cols) {
  quant_matrix w = {format, rows, cols};
  if (format == QUANT_F32) {
    w.data = draw_floats(rows * cols);
    return w;
  }
  int64_t count = quant_bytes(format, rows * cols);
  uint8_t *bytes = malloc((size_t)count);
  for (int64_t i = 0; i < count; i++)
    bytes[i] = (uint8_t)draw();
  w.data = bytes;
  draw_block_scales(&w);
  if (format == QUANT_INT8 || format == QUANT_INT4) {
    const int64_t groups[] = {0, cols, 32, 64, 7};
    w.group = groups[draw() % COUNT_OF(groups)];
    int64_t scale_count = max64(1, rows * quant_scales_per_row(&w));
    float *scales = draw_floats(scale_count);
    for (int64_t i = 0; i < scale_count; i++)
      scales[i] = (scales[i] + 3) / 256;
    w.scales = scales;
  }
  return w;
}

static inline void free_weights(quant_matrix w) {
  free((void *)w.data);
  free((void *)w.scales);
}

#endif
