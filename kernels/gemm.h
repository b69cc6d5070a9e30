/* Matrix products in fp32. */
#ifndef KERNELS_GEMM_H
#define KERNELS_GEMM_H

#include "kernels/epilogue.h"
#include "kernels/isa.h"

#include <stdint.h>

/* Element (i, j) is data[i * row_stride + j * col_stride]; one of the strides is 1. */
typedef struct {
  const float *data;
  int64_t row_stride, col_stride;
} matrix;

/* c = finish(a · b), or finish(c + a · b) with `accumulate`. */
typedef struct {
  int64_t rows, cols, depth;
  matrix a; /* rows x depth */
  matrix b; /* depth x cols */
  float *c;
  int64_t c_stride; /* of finish.residual too */
  bool accumulate;
  epilogue finish;
} gemm;

/* For threads_run. */
static inline int64_t gemm_cost(const gemm *p) {
  double rows = (double)p->rows, cols = (double)p->cols, depth = (double)p->depth;
  double cost = rows * cols * (depth / 4 + 1) + (rows + cols) * depth;
  return cost < INT32_MAX ? (int64_t)cost : INT32_MAX;
}

typedef struct {
  /* Bytes that `run` needs on up to `threads` threads. It reads sizes and strides alone. */
  size_t (*scratch)(const gemm *product, int threads);
  /* Blocks, packs and spreads any product over threads_count() threads. */
  void (*run)(const gemm *product, void *scratch);
  bool uses_blas; /* for large products */
} gemm_kernels;

KERNEL_FAMILY(gemm)

#endif
