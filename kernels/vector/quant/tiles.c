#include "kernels/vector/quant/tiles.h"

#include "kernels/vector/gemm_serial.h"
#include "kernels/vector/quant/run_sums.h"
#include "kernels/vector/tile.h"

INLINE void unpack_weights(quant_format format, const lane_block *b, int run, bool in_quads,
                           weight_run *to) {
  unpack_run(format, b, run, in_quads, to);
  UNROLL for (int i = 0; i < RUN_WORDS; i++) {
    to->words[i] = dots_weights(to->words[i], form_of(format).zero);
  }
}

INLINE vec add_scaled(run_form form, vec sum, uvec total, const input_run *x, const weight_run *w,
                      int half) {
  if (form.has_offset)
    sum = vec_fma(w->extra, vec_splat(x->sum), sum);
  return vec_fma(words_as_integers(total), (half ? w->extra : w->scale) * x->scale, sum);
}

/* Adds the products of one run, or one half, to sums[row * vecs + vector].
 * Sixteen bits hold eight pairs of products with 5-bit weights, and four with 6-bit ones. */
INLINE void multiply_part(run_form form, const input_run *x, int rows, const weight_run *w,
                          int vecs, int half, vec *sums) {
  bool full = form.bits == 8;
  int first = half * RUN_WORDS / 2, end = end_word(form, half);
  dots partial[STRIP_ROWS][PANEL_VECS];
  UNROLL for (int i = 0; i < rows; i++) {
    UNROLL for (int j = 0; j < vecs; j++) partial[i][j] = start_sums(form, x + i, half);
  }
  UNROLL for (int k = first; k < end; k++) {
    UNROLL for (int i = 0; i < rows; i++) {
      uvec inputs = words_splat(x[i].words[k]);
      UNROLL for (int j = 0; j < vecs; j++) {
        partial[i][j] = dots_add(partial[i][j], w[j].words[k], inputs, full);
      }
    }
  }
  UNROLL for (int i = 0; i < rows; i++) {
    UNROLL for (int j = 0; j < vecs; j++) {
      vec *sum = &sums[i * vecs + j];
      *sum = add_scaled(form, *sum, dots_total(partial[i][j], full), x + i, w + j, half);
    }
  }
}

INLINE void multiply_run(run_form form, const input_run *x, int rows, const weight_run *w, int vecs,
                         vec *sums) {
  multiply_part(form, x, rows, w, vecs, 0, sums);
  if (form.has_halves)
    multiply_part(form, x, rows, w, vecs, 1, sums);
}

/* The same for one row, where it is cheaper to transpose the sums than the weights. */
INLINE vec multiply_quads(run_form form, const input_run *x, const weight_run *w, int half,
                          vec sum) {
  bool full = form.bits == 8;
  int first = half * RUN_WORDS / 2, end = end_word(form, half);
  dots quads[4];
  UNROLL for (int i = 0; i < 4; i++) {
    quads[i] = dots_start(0, 0, 0, full);
    UNROLL for (int k = first; k < end; k += 4) {
      quads[i] = dots_add(quads[i], w->words[k + i], quads_splat(x->words + k), full);
    }
  }
  return add_scaled(form, sum, dots_total_of_quads(start_sums(form, x, half), quads, full), x, w,
                    half);
}

static void deliver(const gemm *out, int64_t row, const vec *sums) {
  for (int64_t i = 0; i < min64(STRIP_ROWS, out->rows - row); i++)
    for (int j = 0; j * LANES < out->cols; j++)
      gemm_deliver(out, row + i, j * LANES, sums[i * PANEL_VECS + j]);
}

INLINE void deliver_whole(const gemm *out, int64_t row, const vec *sums) {
  tile t = {.rows = STRIP_ROWS, .vecs = PANEL_VECS, .last_lanes = LANES};
  int64_t place = row * out->c_stride;
  FOR_TILE_ROWS(&t, i) FOR_TILE_VECS(&t, j) t.sums[i][j] = sums[i * PANEL_VECS + j];
  if (out->accumulate)
    tile_add(&t, out->c + place, out->c_stride, STRIP_ROWS);
  tile_finish(&t, &out->finish, 0, place, out->c_stride, STRIP_ROWS);
  tile_store(&t, out->c + place, out->c_stride, STRIP_ROWS);
}

INLINE void multiply_tile(quant_format format, const input_run *strip, const weight_run *panel,
                          const gemm *out, int64_t row) {
  vec sums[STRIP_ROWS * PANEL_VECS];
  UNROLL for (int i = 0; i < COUNT_OF(sums); i++) sums[i] = vec_zero();
  for (int64_t left = out->depth; left > 0; left -= RUN, strip += STRIP_ROWS, panel += PANEL_VECS)
    multiply_run(form_of(format), strip, STRIP_ROWS, panel, PANEL_VECS, sums);
  if (out->cols == PANEL_COLS && row + STRIP_ROWS <= out->rows)
    deliver_whole(out, row, sums);
  else
    deliver(out, row, sums);
}

INLINE void pack(quant_format format, const quant_matrix *w, int64_t first, span depths,
                 weight_run *panel) {
  int runs = form_of(format).runs;
  for (int j = 0; j < PANEL_VECS; j++) {
    lane_rows lanes = lane_rows_from(format, w, first + j * LANES);
    weight_run *to = panel + j;
    for (int64_t index = depths.begin / RUN / runs; index < depths.end / RUN / runs; index++) {
      lane_block block;
      gather_block(format, &lanes, index, false, &block);
      UNROLL_RUNS for (int run = 0; run < runs; run++, to += PANEL_VECS)
          unpack_weights(format, &block, run, false, to);
    }
  }
}

INLINE void multiply_block(quant_format format, const lane_block *b, bool in_quads,
                           const input_run *x, int64_t rows, int together, const uint8_t *ahead,
                           vec *sums) {
  run_form form = form_of(format);
  int64_t bytes = LANES * block_bytes(format) / form.runs;
  UNROLL_RUNS for (int run = 0; run < form.runs; run++) {
    if (in_quads && form.runs > 1) { /* or a block's fetches all come at once, and stall */
      SETTLE(*sums);
      __asm__ volatile("" : "+r"(ahead));
    }
    UNROLL for (int64_t byte = 0; byte < bytes; byte += CACHE_LINE) {
      __builtin_prefetch(ahead + run * bytes + byte, 0, 2);
    }
    weight_run weights;
    unpack_weights(format, b, run, in_quads, &weights);
    if (in_quads) {
      *sums = multiply_quads(form, x + run, &weights, 0, *sums);
      if (form.has_halves)
        *sums = multiply_quads(form, x + run, &weights, 1, *sums);
    } else {
      for (int64_t row = 0; row < rows; row += together, x += together)
        multiply_run(form, x, together, &weights, 1, sums + row);
    }
  }
}

/* The lanes' rows are adjacent, so later ones are fetched as one stream, at the pace of reading. */
INLINE void direct(quant_format format, const quant_matrix *w, const input_run *inputs,
                   int known_rows, const gemm *out, span columns) {
  enum { LEAD = 2048 };
  bool in_quads = known_rows == 1 && unpacks_in_quads(format);
  int64_t rows = known_rows ? known_rows : out->rows, runs = form_of(format).runs;
  int64_t blocks = w->cols / RUN / runs, step = LANES * block_bytes(format);
  for (int64_t column = columns.begin; column < columns.end; column += LANES) {
    lane_rows lanes = lane_rows_from(format, w, column);
    const uint8_t *ahead = lanes.places.start[0] + blocks * step + LEAD;
    const input_run *x = inputs;
    vec sums[DIRECT_ROWS];
    for (int64_t row = 0; row < rows; row++)
      sums[row] = vec_zero();
    for (int64_t index = 0; index < blocks; index++, x += runs * rows, ahead += step) {
      lane_block block;
      gather_block(format, &lanes, index, in_quads, &block);
      multiply_block(format, &block, in_quads, x, rows, known_rows ? known_rows : 1, ahead, sums);
    }
    for (int64_t row = 0; row < rows; row++)
      gemm_deliver(out, row, column, sums[row]);
  }
}

/* A known number of rows keeps its sums in registers. With a superblock, a loop for several would
 * be too long, and is slower. */
INLINE void direct_by_rows(quant_format format, const quant_matrix *w, const input_run *inputs,
                           const gemm *out, span columns) {
  bool several = SPEED_COUNTS && form_of(format).runs == 1;
  if (out->rows == 1)
    direct(format, w, inputs, 1, out, columns);
  else if (several && out->rows == 2)
    direct(format, w, inputs, 2, out, columns);
  else if (several && out->rows == 3)
    direct(format, w, inputs, 3, out, columns);
  else if (several && out->rows == STRIP_ROWS)
    direct(format, w, inputs, STRIP_ROWS, out, columns);
  else
    direct(format, w, inputs, 0, out, columns);
}

#define DEFINE_KERNELS(NAME)                                                                       \
  static void direct_##NAME(const quant_matrix *w, const input_run *inputs, const gemm *out,       \
                            span columns) {                                                        \
    direct_by_rows(QUANT_##NAME, w, inputs, out, columns);                                         \
  }                                                                                                \
  static void pack_##NAME(const quant_matrix *w, int64_t first, span depths, weight_run *panel) {  \
    pack(QUANT_##NAME, w, first, depths, panel);                                                   \
  }                                                                                                \
  static void tile_##NAME(const input_run *strip, const weight_run *panel, const gemm *out,        \
                          int64_t row) {                                                           \
    multiply_tile(QUANT_##NAME, strip, panel, out, row);                                           \
  }
INTEGER_FORMATS(DEFINE_KERNELS)

#define LIST_KERNELS(NAME) [QUANT_##NAME] = {direct_##NAME, pack_##NAME, tile_##NAME},
const format_kernels tile_kernels[QUANT_FORMAT_COUNT] = {INTEGER_FORMATS(LIST_KERNELS)};
