#include "kernels/vector/decoded_gemm.h"

#include "kernels/vector/dequantize.h"
#include "kernels/vector/gemm_serial.h"

enum { FEW_ROWS = 4, STREAMS = 4 };

/* The dot products of `x` with STREAMS rows of weights. */
INLINE void dot_rows(quant_format format, const quant_matrix *w, int64_t first, const float *x,
                     float *results) {
  vec sums[STREAMS] = {0};
  int64_t starts[STREAMS], cols = w->cols, size = quant_block_of(format).bytes;
  UNROLL for (int i = 0; i < STREAMS; i++) starts[i] = min64(first + i, w->rows - 1) * cols;
  const char *ahead = (const char *)w->data + min64(first + 2 * STREAMS, w->rows) * cols * size;
  for (int64_t k = 0; k < cols; k += LANES) {
    for (int64_t byte = 0; byte < STREAMS * LANES * size; byte += CACHE_LINE)
      __builtin_prefetch(ahead + k * STREAMS * size + byte);
    vec inputs = vec_load_upto(x + k, cols - k);
    UNROLL for (int i = 0; i < STREAMS; i++) {
      sums[i] = vec_fma(load_floats(format, w->data, starts[i] + k, cols - k), inputs, sums[i]);
    }
  }
  UNROLL for (int i = 0; i < STREAMS; i++) results[i] = vec_sum(sums[i]);
}

INLINE void forward_few(quant_format format, const gemm *p, const quant_matrix *w, span columns) {
  for (int64_t column = columns.begin; column < columns.end; column += LANES) {
    float results[FEW_ROWS][LANES];
    for (int i = 0; i < LANES; i += STREAMS)
      for (int64_t row = 0; row < p->rows; row++)
        dot_rows(format, w, column + i, p->a.data + row * p->a.row_stride, results[row] + i);
    for (int64_t row = 0; row < p->rows; row++)
      gemm_deliver(p, row, column, vec_load(results[row]));
  }
}

/* Other formats are decoded a few rows at a time, which stay in the first-level cache. */
static void forward_few_decoded(const gemm *p, const quant_matrix *w, span columns,
                                float *scratch) {
  enum { DEPTH = 1024 };
  for (int64_t column = columns.begin; column < columns.end; column += LANES) {
    float results[FEW_ROWS][LANES] = {0}, part[STREAMS];
    for (int64_t first = column; first < min64(column + LANES, w->rows); first += STREAMS)
      for (int64_t k = 0; k < w->cols; k += DEPTH) {
        span rows = span_from(first, STREAMS, w->rows), depths = span_from(k, DEPTH, w->cols);
        quant_matrix decoded = {
            .format = QUANT_F32, .rows = rows.end - first, .cols = depths.end - k, .data = scratch};
        dequantize(w, rows, depths, scratch, decoded.cols);
        for (int64_t row = 0; row < p->rows; row++) {
          dot_rows(QUANT_F32, &decoded, 0, p->a.data + row * p->a.row_stride + k, part);
          for (int i = 0; i < STREAMS; i++)
            results[row][first - column + i] += part[i];
        }
      }
    for (int64_t row = 0; row < p->rows; row++)
      gemm_deliver(p, row, column, vec_load(results[row]));
  }
}

static void forward_tile(const gemm *p, const quant_matrix *w, span columns, span depths,
                         float *panels) {
  gemm part = gemm_depths(gemm_columns(*p, columns), depths);
  float *decoded = panels + DECODED_COLS * DECODED_DEPTH;
  for (int64_t done = 0; done < part.cols; done += TILE_COLS) {
    span rows = span_from(columns.begin + done, TILE_COLS, columns.end);
    prefetch_weights(w, (span){rows.end, rows.end + TILE_COLS}, depths);
    dequantize(w, rows, depths, decoded, part.depth);
    gemm_pack((matrix){decoded, 1, part.depth}, part.depth, rows.end - rows.begin,
              panels + done * part.depth);
  }
  part.b.data = panels;
  for (int64_t row = 0; row < p->rows; row += TILE_ROWS) {
    gemm strip = gemm_rows(part, span_from(row, TILE_ROWS, p->rows));
    gemm_block_packed(&strip);
  }
}

void decoded_forward(const gemm *p, const quant_matrix *w, span columns, float *scratch) {
  bool few = p->rows <= FEW_ROWS;
  if (few && w->format == QUANT_F32) {
    forward_few(QUANT_F32, p, w, columns);
  } else if (few && w->format == QUANT_F16) {
    forward_few(QUANT_F16, p, w, columns);
  } else if (few && w->format == QUANT_BF16) {
    forward_few(QUANT_BF16, p, w, columns);
  } else if (few) {
    forward_few_decoded(p, w, columns, scratch);
  } else {
    int64_t depth = even_block(p->depth, DECODED_DEPTH, QUANT_BLOCK);
    for (int64_t column = columns.begin; column < columns.end; column += DECODED_COLS)
      for (int64_t k = 0; k < max64(p->depth, 1); k += depth)
        forward_tile(p, w, span_from(column, DECODED_COLS, columns.end),
                     span_from(k, depth, p->depth), scratch);
  }
}

/* A few rows take flat tiles, which stay in the first-level cache and read the weights in order. */
void decoded_backward(const gemm *p, const quant_matrix *w, span columns, float *scratch) {
  enum { FLAT_DEPTH = 16, FLAT_COLS = 256, PADDING = TILE_COLS };
  bool flat = p->rows <= 2 * TILE_ROWS;
  int64_t depth = flat ? FLAT_DEPTH : DECODED_DEPTH, width = flat ? FLAT_COLS : DECODED_COLS;
  for (int64_t k = 0; k < max64(p->depth, 1); k += depth)
    for (int64_t column = columns.begin; column < columns.end; column += width) {
      span depths = span_from(k, depth, p->depth), some = span_from(column, width, columns.end);
      if (flat)
        prefetch_weights(w, (span){depths.end, depths.end + depth}, some);
      dequantize(w, depths, some, scratch, width + PADDING);
      gemm part = gemm_depths(gemm_columns(*p, some), depths);
      part.b = (matrix){scratch, width + PADDING, 1};
      gemm_block(&part);
    }
}
