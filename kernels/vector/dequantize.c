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

static void decode_integers(const quant_matrix *w, int64_t row, span columns, float *to) {
  const int8_t *bytes = w->data;
  int64_t group = w->group ? w->group : w->cols;
  for (int64_t column = columns.begin; column < columns.end;) {
    float scale = w->scales[row * quant_scales_per_row(w) + column / group];
    int64_t end = column + min64(columns.end - column, group - column % group);
    for (; column < end; column++) {
      int64_t at = row * w->cols + column;
      int q =
          w->format == QUANT_INT8 ? bytes[at] : ((bytes[at / 2] >> (at % 2 ? 0 : 4) & 15) ^ 8) - 8;
      *to++ = (float)q * scale;
    }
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
  for (int64_t row = rows.begin; row < rows.end; row++, to += stride)
    if (w->format == QUANT_F32)
      decode_floats(QUANT_F32, w, row, columns, to);
    else if (w->format == QUANT_F16)
      decode_floats(QUANT_F16, w, row, columns, to);
    else if (w->format == QUANT_BF16)
      decode_floats(QUANT_BF16, w, row, columns, to);
    else
      decode_integers(w, row, columns, to);
}

const dequantize_kernels PER_ISA(dequantize_kernels) = {dequantize};
