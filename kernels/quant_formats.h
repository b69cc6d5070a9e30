/* How weights lie in memory. The blocks are ggml's, bit for bit. */
#ifndef KERNELS_QUANT_FORMATS_H
#define KERNELS_QUANT_FORMATS_H

#include "kernels/isa.h"
#include "kernels/threads.h"

typedef enum {
  QUANT_F32,
  QUANT_F16,
  QUANT_BF16,
  QUANT_Q4_0,
  QUANT_Q4_1,
  QUANT_Q5_0,
  QUANT_Q5_1,
  QUANT_Q8_0,
  QUANT_Q4_K,
  QUANT_Q5_K,
  QUANT_Q6_K,
  QUANT_INT8,
  QUANT_INT4, /* signed, two to a byte in flat order; the even index is the high nibble */
  QUANT_FORMAT_COUNT
} quant_format;

enum { QUANT_BLOCK = 32, QUANT_SUPERBLOCK = 256 };

typedef uint16_t f16_bits;

/* In these four, value i < 16 is the low nibble of low[i], and value i + 16 its high nibble.
 * Bit i of `high`, counted from the first byte's lowest, is the fifth bit of value i. */
typedef struct {
  f16_bits scale; /* scale * (q - 8) */
  uint8_t low[16];
} q4_0_block;

typedef struct {
  f16_bits scale, offset; /* scale * q + offset */
  uint8_t low[16];
} q4_1_block;

typedef struct {
  f16_bits scale; /* scale * (q - 16) */
  uint8_t high[4], low[16];
} q5_0_block;

typedef struct {
  f16_bits scale, offset; /* scale * q + offset */
  uint8_t high[4], low[16];
} q5_1_block;

typedef struct {
  f16_bits scale;
  int8_t values[32];
} q8_0_block;

/* In these two, each of eight runs of 32 values has a 6-bit factor s and a 6-bit minimum m, and a
 * value is scale * s * q - minimum_scale * m. For run j < 4, s and m are the low six bits of
 * factors[j] and factors[j + 4]. For run j + 4, their low four bits are the low and high nibble of
 * factors[j + 8], and their top two are the top two of factors[j] and factors[j + 4].
 * Runs 2j and 2j + 1 are the low and high nibbles of the 32 bytes from low[32j]. */
typedef struct {
  f16_bits scale, minimum_scale;
  uint8_t factors[12], low[128];
} q4_k_block;

typedef struct {
  f16_bits scale, minimum_scale;
  uint8_t factors[12], high[32], low[128]; /* bit j of high[i] tops value i of run j */
} q5_k_block;

/* Value i is scale * factors[i / 16] * (q - 32). Each half has 64 bytes of `low`, whose low nibbles
 * come before their high ones, and 32 of `high`, whose bits 2j and 2j + 1 top its run j of 32. */
typedef struct {
  uint8_t low[128], high[64];
  int8_t factors[16];
  f16_bits scale;
} q6_k_block;

typedef struct {
  int values, bytes;
} quant_block_size;

static inline quant_block_size quant_block_of(quant_format format) {
  static const quant_block_size sizes[QUANT_FORMAT_COUNT] = {
      [QUANT_F32] = {1, 4},
      [QUANT_F16] = {1, 2},
      [QUANT_BF16] = {1, 2},
      [QUANT_Q4_0] = {QUANT_BLOCK, sizeof(q4_0_block)},
      [QUANT_Q4_1] = {QUANT_BLOCK, sizeof(q4_1_block)},
      [QUANT_Q5_0] = {QUANT_BLOCK, sizeof(q5_0_block)},
      [QUANT_Q5_1] = {QUANT_BLOCK, sizeof(q5_1_block)},
      [QUANT_Q8_0] = {QUANT_BLOCK, sizeof(q8_0_block)},
      [QUANT_Q4_K] = {QUANT_SUPERBLOCK, sizeof(q4_k_block)},
      [QUANT_Q5_K] = {QUANT_SUPERBLOCK, sizeof(q5_k_block)},
      [QUANT_Q6_K] = {QUANT_SUPERBLOCK, sizeof(q6_k_block)},
      [QUANT_INT8] = {1, 1},
      [QUANT_INT4] = {2, 1},
  };
  return sizes[format];
}

/* Of `count` values, without separate scales. */
static inline int64_t quant_bytes(quant_format format, int64_t count) {
  quant_block_size block = quant_block_of(format);
  return ceil_div(count, block.values) * block.bytes;
}

/* Dense rows. The block divides `cols`, except in QUANT_INT4, whose rows may start inside a byte.
 * `data` is aligned to 2 bytes (4 in QUANT_F32), and nothing outside it is ever read. */
typedef struct {
  quant_format format;
  int64_t rows, cols;
  const void *data;
  /* QUANT_INT8 and QUANT_INT4 alone have these. With a `group` of 0 there is one scale. Otherwise
   * each row has ceil(cols / group) of them, each for `group` columns. */
  const float *scales;
  int64_t group;
} quant_matrix;

static inline int64_t quant_scales_per_row(const quant_matrix *w) {
  return w->group ? ceil_div(w->cols, w->group) : 0;
}

/* Some rows as a matrix of their own. In QUANT_INT4 they must start on a whole byte. */
static inline quant_matrix quant_matrix_rows(quant_matrix w, span rows) {
  w.data = (const uint8_t *)w.data + quant_bytes(w.format, rows.begin * w.cols);
  if (w.scales)
    w.scales += rows.begin * quant_scales_per_row(&w);
  w.rows = rows.end - rows.begin;
  return w;
}

typedef struct {
  /* Decodes part of a matrix on the calling thread, exactly as ggml does. `columns` holds whole
   * blocks (any span in QUANT_INT4), and `stride` floats separate the rows of `to`. */
  void (*run)(const quant_matrix *w, span rows, span columns, float *to, int64_t stride);
} dequantize_kernels;

KERNEL_FAMILY(dequantize)

#endif
