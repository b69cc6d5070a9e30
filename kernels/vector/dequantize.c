#include "kernels/vector/dequantize.h"

#include "kernels/vector/unpack.h"

INLINE void store_run(run_form form, bool in_quads, const weight_run *run, int64_t rows, float *to,
                      int64_t stride) {
  uint8_t bytes[LANES][RUN];
  UNROLL for (int half = 0; half < 2; half++) {
    uint8_t *start = (uint8_t *)bytes + half * RUN / 2;
    if (in_quads)
      UNROLL for (int i = 0; i < 4; i++)
          quads_store(start + i * RUN, RUN, run->words[4 * half + i]);
    else
      words_scatter(start, RUN, run->words + 4 * half);
  }
  for (int64_t row = 0; row < rows; row++, to += stride) {
    vec scale = vec_splat(run->scale[row]), extra = vec_splat(run->extra[row]);
    UNROLL for (int i = 0; i < RUN; i += LANES) {
      vec q = words_as_integers((uvec)(vec_load_u8(bytes[row] + i) - form.zero));
      vec_store(to + i, form.has_offset ? vec_fma(q, scale, extra)
                                        : q * (form.has_halves && i >= RUN / 2 ? extra : scale));
    }
  }
}

/* `columns` holds whole runs, but may cut a block. */
INLINE void decode_runs(quant_format format, const quant_matrix *w, span rows, span columns,
                        float *to, int64_t stride) {
  run_form form = form_of(format);
  bool in_quads = unpacks_in_quads(format);
  int64_t first = columns.begin / RUN, end = columns.end / RUN;
  for (int64_t row = rows.begin; row < rows.end; row += LANES, to += LANES * stride) {
    lane_rows lanes = lane_rows_from(format, w, row);
    for (int64_t index = first / form.runs; index * form.runs < end; index++) {
      lane_block block;
      gather_block(format, &lanes, index, in_quads, &block);
      for (int i = 0; i < form.runs; i++) {
        int64_t at = index * form.runs + i;
        if (at < first || at >= end)
          continue;
        weight_run run;
        unpack_run(format, &block, i, in_quads, &run);
        store_run(form, in_quads, &run, min64(LANES, rows.end - row), to + (at - first) * RUN,
                  stride);
      }
    }
  }
}

INLINE int integer_at(bool nibbles, const uint8_t *bytes, int64_t at) {
  return nibbles ? ((bytes[at / 2] >> (at % 2 ? 0 : 4) & 15) ^ 8) - 8 : (int8_t)bytes[at];
}

/* LANES of them. Nibbles must start on a whole byte. */
INLINE ivec integers_at(bool nibbles, const uint8_t *bytes, int64_t at) {
  if (!nibbles)
    return (vec_load_u8(bytes + at) ^ 128) - 128;
  uint64_t packed = 0;
  memcpy(&packed, bytes + (at >> 1), LANES / 2);
  uvec second = (uvec)(vec_lane_numbers() >= 8);
  uvec spread = (words_splat((uint32_t)packed) & ~second) | (words_splat(packed >> 32) & second);
  return (ivec)(spread << (uvec)(28 - 4 * ((vec_lane_numbers() & 7) ^ 1))) >> 28;
}

/* `flat` counts values from the matrix's first. */
INLINE void decode_group(bool nibbles, const uint8_t *bytes, span flat, float scale, float *to) {
  int64_t at = flat.begin;
  if (nibbles && at % 2)
    *to++ = (float)integer_at(nibbles, bytes, at++) * scale;
  for (; at + LANES <= flat.end; at += LANES, to += LANES)
    vec_store(to, words_as_integers((uvec)integers_at(nibbles, bytes, at)) * scale);
  for (; at < flat.end; at++)
    *to++ = (float)integer_at(nibbles, bytes, at) * scale;
}

INLINE void decode_integers(bool nibbles, const quant_matrix *w, span rows, span columns, float *to,
                            int64_t stride) {
  int64_t group = w->group ? w->group : w->cols, per_row = quant_scales_per_row(w);
  for (int64_t column = columns.begin; column < columns.end;) {
    int64_t count = min64(columns.end - column, group - column % group);
    const float *scales = w->scales + column / group;
    for (int64_t row = rows.begin; row < rows.end; row++)
      decode_group(nibbles, w->data, (span){row * w->cols + column, row * w->cols + column + count},
                   scales[row * per_row], to + (row - rows.begin) * stride);
    column += count;
    to += count;
  }
}

INLINE void decode_floats(quant_format format, const quant_matrix *w, int64_t row, span columns,
                          float *to) {
  for (int64_t column = columns.begin; column < columns.end; column += LANES, to += LANES) {
    int64_t left = columns.end - column;
    vec_store_upto(to, load_floats(format, w->data, row * w->cols + column, left), left);
  }
}

void dequantize(const quant_matrix *w, span rows, span columns, float *to, int64_t stride) {
  if (lies_in_runs(w) && columns.begin % RUN == 0 && columns.end % RUN == 0) {
    switch (w->format) {
#define DECODE(NAME)                                                                               \
  case QUANT_##NAME:                                                                               \
    decode_runs(QUANT_##NAME, w, rows, columns, to, stride);                                       \
    break;
      INTEGER_FORMATS(DECODE)
    default:
      break;
    }
    return;
  }
  if (w->format == QUANT_INT8)
    decode_integers(false, w, rows, columns, to, stride);
  else if (w->format == QUANT_INT4)
    decode_integers(true, w, rows, columns, to, stride);
  else
    for (int64_t row = rows.begin; row < rows.end; row++, to += stride)
      if (w->format == QUANT_F32)
        decode_floats(QUANT_F32, w, row, columns, to);
      else if (w->format == QUANT_F16)
        decode_floats(QUANT_F16, w, row, columns, to);
      else
        decode_floats(QUANT_BF16, w, row, columns, to);
}

const dequantize_kernels PER_ISA(dequantize_kernels) = {dequantize};
