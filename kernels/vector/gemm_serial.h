/* A product of any size on one thread. */
#ifndef KERNELS_VECTOR_GEMM_SERIAL_H
#define KERNELS_VECTOR_GEMM_SERIAL_H

#include "kernels/threads.h"
#include "kernels/vector/gemm_block.h"
#include "kernels/vector/vec_epilogue.h"

typedef enum {
  GEMM_DOTS,    /* a few rows or columns, and both operands run along the depth */
  GEMM_BLAS,
  GEMM_TILES,   /* register tiles over cache-sized blocks */
  GEMM_SWAPPED, /* the same for the transposed product, which then has the cheaper b */
} gemm_method;

/* How to compute a product, or any part of it. */
typedef struct {
  gemm_method method;
  bool packs_a, packs_b;
  int64_t block_rows, block_cols, block_depth;
  int64_t a_floats, b_floats, swap_floats; /* of scratch */
} gemm_plan;

#define gemm_plan_for PER_ISA(gemm_plan_for)
gemm_plan gemm_plan_for(const gemm *product);

#define gemm_serial PER_ISA(gemm_serial)
void gemm_serial(const gemm *part, const gemm_plan *plan, float *scratch);

/* Leaves out product->finish. */
#define gemm_dots PER_ISA(gemm_dots)
void gemm_dots(const gemm *product);

static inline matrix matrix_at(matrix m, int64_t row, int64_t column) {
  m.data += row * m.row_stride + column * m.col_stride;
  return m;
}

static inline matrix matrix_transposed(matrix m) {
  return (matrix){m.data, m.col_stride, m.row_stride};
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

/* Stores sums that were computed elsewhere as the results from (row, column) on. */
INLINE void gemm_deliver(const gemm *p, int64_t row, int64_t column, vec sums) {
  int64_t place = row * p->c_stride + column, left = p->cols - column;
  if (p->accumulate)
    sums += vec_load_upto(p->c + place, left);
  vec_store_upto(p->c + place, vec_finish(&p->finish, sums, column, place, left), left);
}

#endif
