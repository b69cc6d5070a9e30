/* A product of any size on one thread. */
#ifndef KERNELS_VECTOR_GEMM_SERIAL_H
#define KERNELS_VECTOR_GEMM_SERIAL_H

#include "kernels/gemm_parts.h"
#include "kernels/vector/gemm_block.h"
#include "kernels/vector/lookahead.h"
#include "kernels/vector/vec_epilogue.h"

/* The x86 builds' own kernels are as fast as OpenBLAS at its best, fuse the epilogue, and do not
 * depend on it knowing the CPU. */
#if defined(FOR_ISA_PLAIN) || defined(FOR_ISA_NEON)
#define GEMM_USES_BLAS true
#else
#define GEMM_USES_BLAS false
#endif

typedef enum {
  GEMM_DOTS, /* a few rows or columns, and both operands run along the depth */
  GEMM_BLAS,
  GEMM_TILES,   /* register tiles over cache-sized blocks */
  GEMM_SWAPPED, /* the same for the transposed product, which then has the cheaper b */
} gemm_method;

/* How to compute a product, or any part of it. */
typedef struct {
  gemm_method method;
  bool packs_a, packs_b;
  bool goes_down; /* a block's tiles go column by column, and not row by row */
  int64_t block_cols, block_depth;
  int64_t a_floats, b_floats, swap_floats; /* of scratch */
} gemm_plan;

static inline int64_t gemm_plan_floats(const gemm_plan *plan) {
  return round_up(plan->a_floats + plan->b_floats + plan->swap_floats, LINE_FLOATS);
}

#define gemm_plan_for PER_ISA(gemm_plan_for)
gemm_plan gemm_plan_for(const gemm *product);

#define gemm_serial PER_ISA(gemm_serial)
void gemm_serial(const gemm *part, const gemm_plan *plan, float *scratch);

/* Leaves out product->finish. */
#define gemm_dots PER_ISA(gemm_dots)
void gemm_dots(const gemm *product);

/* Stores sums that were computed elsewhere as the results from (row, column) on. */
INLINE void gemm_deliver(const gemm *p, int64_t row, int64_t column, vec sums) {
  int64_t place = row * p->c_stride + column, left = p->cols - column;
  if (p->accumulate)
    sums += vec_load_upto(p->c + place, left);
  vec_store_upto(p->c + place, vec_finish(&p->finish, sums, column, place, left), left);
}

#endif
