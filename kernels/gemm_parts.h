/* Parts of a product, as products of their own. */
#ifndef KERNELS_GEMM_PARTS_H
#define KERNELS_GEMM_PARTS_H

#include "kernels/gemm.h"
#include "kernels/threads.h"

static inline matrix matrix_at(matrix m, int64_t row, int64_t column) {
  m.data += row * m.row_stride + column * m.col_stride;
  return m;
}

static inline matrix matrix_transposed(matrix m) {
  return (matrix){m.data, m.col_stride, m.row_stride};
}

/* The size of the fewest equal blocks that have at most about `limit` items. */
static inline int64_t even_block(int64_t total, int64_t limit, int64_t grain) {
  total = max64(total, 1);
  return round_up(ceil_div(total, ceil_div(total, limit)), grain);
}

/* Up to `size` items from `begin`, out of `total`. */
static inline span span_from(int64_t begin, int64_t size, int64_t total) {
  return (span){begin, min64(begin + size, total)};
}

static inline gemm gemm_rows(gemm p, span rows) {
  p.rows = rows.end - rows.begin;
  p.a = matrix_at(p.a, rows.begin, 0);
  p.c += rows.begin * p.c_stride;
  p.finish = epilogue_at(p.finish, 0, rows.begin * p.c_stride);
  return p;
}

static inline gemm gemm_columns(gemm p, span columns) {
  p.cols = columns.end - columns.begin;
  p.b = matrix_at(p.b, 0, columns.begin);
  p.c += columns.begin;
  p.finish = epilogue_at(p.finish, columns.begin, columns.begin);
  return p;
}

/* Later parts add to the first, and the last one finishes. */
static inline gemm gemm_depths(gemm p, span depths) {
  if (depths.end < p.depth)
    p.finish = (epilogue){0};
  p.accumulate |= depths.begin > 0;
  p.depth = depths.end - depths.begin;
  p.a = matrix_at(p.a, 0, depths.begin);
  p.b = matrix_at(p.b, depths.begin, 0);
  return p;
}

#endif
