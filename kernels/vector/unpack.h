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

/* A block's fields. With `in_quads`, the bits of the weights are left in memory, and a run's words
 * come untransposed: word 4h + i holds half h of rows i, i + 4 and so on. */
typedef struct {
  uvec low[32], high[16], factors[4];
  vec scale, offset;
  const lane_places *places;
  int64_t low_at, high_at;
} lane_block;

/* Whether all four words of any 16 bytes unpack alike. */
INLINE bool unpacks_in_quads(quant_format format) {
  return format != QUANT_Q5_0 && format != QUANT_Q5_1 && format != QUANT_INT4;
}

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

INLINE void gather_scales(quant_format format, const lane_rows *rows, int64_t index,
                          lane_block *b) {
  run_form form = form_of(format);
  int64_t at = index * block_bytes(format);
  if (has_separate_scales(format)) {
    b->scale = separate_scales(rows, index * RUN);
  } else if (format == QUANT_Q6_K) {
    b->scale = f16_gather(&rows->places, at + (int)offsetof(q6_k_block, scale));
    gather_field(rows, at + (int)offsetof(q6_k_block, factors), 16, b->factors);
  } else if (form.bits != 5 && !form.has_offset) {
    b->scale = f16_gather(&rows->places, at);
  } else {
    uvec head[4];
    gather_field(rows, at, 16, head);
    b->scale = words_as_f16(head[0] & 0xffff);
    b->offset = words_as_f16(head[0] >> 16);
    if (form.runs > 1)
      spread_factors(head + 1, b->factors);
    else if (form.bits == 5)
      b->high[0] = form.has_offset ? head[1] : head[0] >> 16 | head[1] << 16;
  }
}

INLINE void gather_block(quant_format format, const lane_rows *rows, int64_t index, bool in_quads,
                         lane_block *b) {
  run_form form = form_of(format);
  bool six = format == QUANT_Q6_K;
  int low_bytes = form.runs * (form.bits == 8 ? RUN : RUN / 2);
  int64_t at = index * block_bytes(format);
  b->places = &rows->places;
  b->low_at = at + (six ? 0 : block_bytes(format) - low_bytes);
  b->high_at = at + (int)(six ? offsetof(q6_k_block, high) : offsetof(q5_k_block, high));
  gather_scales(format, rows, index, b);
  if (!in_quads) {
    gather_field(rows, b->low_at, low_bytes, b->low);
    gather_field(rows, b->high_at, form.runs > 1 ? (form.bits - 4) * RUN : 0, b->high);
  }
}

INLINE uvec low_word(const lane_block *b, int index, bool in_quads) {
  return in_quads ? quads_load(b->places, index % 4, b->low_at + index / 4 * 16) : b->low[index];
}

INLINE uvec high_word(const lane_block *b, int index, bool in_quads) {
  return in_quads ? quads_load(b->places, index % 4, b->high_at + index / 4 * 16) : b->high[index];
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

INLINE uvec unpack_word(quant_format format, const lane_block *b, int run, int i, bool in_quads) {
  switch (format) {
  case QUANT_Q8_0:
  case QUANT_INT8:
    return low_word(b, i, in_quads) ^ EACH_BYTE(128);
  case QUANT_INT4: {
    uvec two = low_word(b, i / 2, in_quads) >> i % 2 * 16, apart = (two & 0xff) | (two & 0xff00)
                                                                                      << 8;
    return nibbles(apart >> 4 | apart << 8, 0) ^ EACH_BYTE(8);
  }
  case QUANT_Q5_0:
  case QUANT_Q5_1:
    return nibbles(low_word(b, i % 4, in_quads), i / 4) | spread_bits(b->high[0] >> 4 * i & 15);
  case QUANT_Q4_K:
    return nibbles(low_word(b, run / 2 * 8 + i, in_quads), run % 2);
  case QUANT_Q5_K:
    return nibbles(low_word(b, run / 2 * 8 + i, in_quads), run % 2) |
           top_bits(high_word(b, i, in_quads), run, 16);
  case QUANT_Q6_K:
    return nibbles(low_word(b, run / 4 * 16 + run % 2 * 8 + i, in_quads), run / 2 % 2) |
           top_bits(high_word(b, run / 4 * 8 + i, in_quads), run % 4 * 2, 48);
  default:
    return nibbles(low_word(b, i % 4, in_quads), i / 4);
  }
}

/* Signed byte `index` of the factors. */
INLINE vec factor_at(const lane_block *b, int index) {
  return words_as_integers((uvec)((ivec)(b->factors[index / 4] << (24 - index % 4 * 8)) >> 24));
}

INLINE void unpack_run(quant_format format, const lane_block *b, int run, bool in_quads,
                       weight_run *to) {
  run_form form = form_of(format);
  UNROLL for (int i = 0; i < RUN_WORDS; i++) to->words[i] =
      unpack_word(format, b, run, i, in_quads);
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
