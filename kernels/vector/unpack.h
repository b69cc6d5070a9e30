/* Unpacks the integer formats, LANES rows at a time with a row in each lane. */
#ifndef KERNELS_VECTOR_UNPACK_H
#define KERNELS_VECTOR_UNPACK_H

#include "kernels/quant_formats.h"
#include "kernels/vector/vec_dots.h"

#define INTEGER_FORMATS(X)                                                                         \
  X(Q4_0) X(Q4_1) X(Q5_0) X(Q5_1) X(Q8_0) X(Q4_K) X(Q5_K) X(Q6_K) X(INT8) X(INT4)

enum { RUN = QUANT_BLOCK, RUN_WORDS = RUN / 4 };

/* 32 weights of each row, as unsigned bytes. */
typedef struct {
  uvec words[RUN_WORDS];
  vec scale, extra;
} weight_run;

/* A weight is scale * (byte - zero). */
typedef struct {
  int zero;
  bool has_offset; /* `extra` is added to it */
  bool has_halves; /* `extra` is the scale of the last 16 */
  int bits, runs;  /* of a weight; in a block */
} run_form;

INLINE run_form form_of(quant_format format) {
  enum { RUNS = QUANT_SUPERBLOCK / RUN };
  switch (format) {
  case QUANT_Q4_1:
    return (run_form){.has_offset = true, .bits = 4, .runs = 1};
  case QUANT_Q5_0:
    return (run_form){.zero = 16, .bits = 5, .runs = 1};
  case QUANT_Q5_1:
    return (run_form){.has_offset = true, .bits = 5, .runs = 1};
  case QUANT_Q4_K:
    return (run_form){.has_offset = true, .bits = 4, .runs = RUNS};
  case QUANT_Q5_K:
    return (run_form){.has_offset = true, .bits = 5, .runs = RUNS};
  case QUANT_Q6_K:
    return (run_form){.zero = 32, .has_halves = true, .bits = 6, .runs = RUNS};
  case QUANT_Q8_0:
  case QUANT_INT8:
    return (run_form){.zero = 128, .bits = 8, .runs = 1};
  default:
    return (run_form){.zero = 8, .bits = 4, .runs = 1};
  }
}

INLINE bool has_separate_scales(quant_format format) {
  return format == QUANT_INT8 || format == QUANT_INT4;
}

/* Whether the rows are integers in whole runs, with no change of a separate scale inside one. */
static inline bool lies_in_runs(const quant_matrix *w) {
  if (has_separate_scales(w->format))
    return w->cols % RUN == 0 && (w->group % RUN == 0 || w->group >= w->cols);
  return quant_block_of(w->format).values >= RUN;
}

INLINE int64_t block_bytes(quant_format format) {
  return quant_bytes(format, form_of(format).runs * RUN);
}

/* Lanes beyond the matrix repeat its last row. */
typedef struct {
  lane_places places;
  const quant_matrix *matrix;
  int64_t first;
} lane_rows;

INLINE lane_rows lane_rows_from(quant_format format, const quant_matrix *w, int64_t first) {
  lane_rows rows = {.matrix = w, .first = first};
  int64_t stride = quant_bytes(format, w->cols);
  UNROLL for (int i = 0; i < LANES; i++) {
    rows.places.start[i] = (const uint8_t *)w->data + min64(first + i, w->rows - 1) * stride;
  }
  return rows;
}

/* A block's fields, each as words. */
typedef struct {
  uvec low[32], high[16], factors[4];
  vec scale, offset;
} lane_block;

INLINE void gather_field(const lane_rows *rows, int64_t at, int bytes, uvec *words) {
  UNROLL for (int i = 0; i < bytes; i += 16) words_gather(&rows->places, at + i, words + i / 4);
}

INLINE vec separate_scales(const lane_rows *rows, int64_t column) {
  const quant_matrix *w = rows->matrix;
  if (!w->group)
    return vec_splat(w->scales[0]);
  int64_t stride = quant_scales_per_row(w);
  const float *scales = w->scales + column / w->group;
  vec found;
  UNROLL for (int i = 0; i < LANES; i++) {
    found[i] = scales[min64(rows->first + i, w->rows - 1) * stride];
  }
  return found;
}

/* Makes a byte of each 6-bit number: eight factors, then eight minimums. */
INLINE void spread_factors(const uvec packed[3], uvec factors[4]) {
  UNROLL for (int i = 0; i < 2; i++) {
    factors[2 * i] = packed[i] & EACH_BYTE(63);
    factors[2 * i + 1] = (packed[2] >> 4 * i & EACH_BYTE(15)) | (packed[i] >> 2 & EACH_BYTE(48));
  }
}

INLINE void gather_q6_k(const lane_rows *rows, int64_t at, lane_block *b) {

  gather_field(rows, at, 128, b->low);
  gather_field(rows, at + (int)offsetof(q6_k_block, high), 64, b->high);
  gather_field(rows, at + (int)offsetof(q6_k_block, factors), 16, b->factors);
  b->scale = f16_gather(&rows->places, at + (int)offsetof(q6_k_block, scale));
}

INLINE void gather_block(quant_format format, const lane_rows *rows, int64_t index, lane_block *b) {
  run_form form = form_of(format);
  int64_t at = index * block_bytes(format);
  if (format == QUANT_Q6_K) {
    gather_q6_k(rows, at, b);
    return;
  }
  int low_bytes = form.runs * (form.bits == 8 ? RUN : RUN / 2);
  gather_field(rows, at + block_bytes(format) - low_bytes, low_bytes, b->low);
  if (has_separate_scales(format)) {
    b->scale = separate_scales(rows, index * RUN);
    return;
  }
  uvec head[4];
  gather_field(rows, at, 16, head);
  if (form.bits == 5 || form.has_offset) {
    b->scale = words_as_f16(head[0] & 0xffff);
    b->offset = words_as_f16(head[0] >> 16);
  } else {
    b->scale = f16_gather(&rows->places, at);
  }
  if (form.runs > 1)
    spread_factors(head + 1, b->factors);
  if (format == QUANT_Q5_K)
    gather_field(rows, at + (int)offsetof(q5_k_block, high), 32, b->high);
  else if (form.bits == 5)
    b->high[0] = form.has_offset ? head[1] : head[0] >> 16 | head[1] << 16;
}

/* Moves bit `from` of each byte to bit 4, and keeps `mask` of the byte. */
INLINE uvec top_bits(uvec bytes, int from, int mask) {
  return (from > 4 ? bytes >> (from - 4) : bytes << (4 - from)) & EACH_BYTE(mask);
}

/* Moves each of four bits to bit 4 of a byte of its own. */
INLINE uvec spread_bits(uvec bits) {
  uint32_t copies = 0x2040810;
  __asm__("" : "+r"(copies)); /* or the compiler makes five slower steps of the product */
  return bits * copies & EACH_BYTE(16);
}

INLINE uvec nibbles(uvec bytes, int which) {
  return bytes >> 4 * which & EACH_BYTE(15);
}

INLINE uvec unpack_word(quant_format format, const lane_block *b, int run, int i) {
  switch (format) {
  case QUANT_Q8_0:
  case QUANT_INT8:
    return b->low[i] ^ EACH_BYTE(128);
  case QUANT_INT4: {
    uvec two = b->low[i / 2] >> i % 2 * 16, apart = (two & 0xff) | (two & 0xff00) << 8;
    return nibbles(apart >> 4 | apart << 8, 0) ^ EACH_BYTE(8);
  }
  case QUANT_Q5_0:
  case QUANT_Q5_1:
    return nibbles(b->low[i % 4], i / 4) | spread_bits(b->high[0] >> 4 * i & 15);
  case QUANT_Q4_K:
    return nibbles(b->low[run / 2 * 8 + i], run % 2);
  case QUANT_Q5_K:
    return nibbles(b->low[run / 2 * 8 + i], run % 2) | top_bits(b->high[i], run, 16);
  case QUANT_Q6_K:
    return nibbles(b->low[run / 4 * 16 + run % 2 * 8 + i], run / 2 % 2) |
           top_bits(b->high[run / 4 * 8 + i], run % 4 * 2, 48);
  default:
    return nibbles(b->low[i % 4], i / 4);
  }
}

/* Signed byte `index` of the factors. */
INLINE vec factor_at(const lane_block *b, int index) {
  return words_as_integers((uvec)((ivec)(b->factors[index / 4] << (24 - index % 4 * 8)) >> 24));
}

INLINE void unpack_run(quant_format format, const lane_block *b, int run, weight_run *to) {
  run_form form = form_of(format);
  UNROLL for (int i = 0; i < RUN_WORDS; i++) to->words[i] = unpack_word(format, b, run, i);
  if (form.has_halves) {
    to->scale = b->scale * factor_at(b, 2 * run);
    to->extra = b->scale * factor_at(b, 2 * run + 1);
  } else if (form.runs > 1) {
    to->scale = b->scale * factor_at(b, run);
    to->extra = -b->offset * factor_at(b, 8 + run);
  } else {
    to->scale = b->scale;
    to->extra = form.has_offset ? b->offset : vec_zero();
  }
}

#endif
