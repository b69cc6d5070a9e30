/* Products of fp32 rows with frozen weights, which are read as they lie in a file.
 * Against integer weights the rows are rounded to 8 bits in small blocks. A row that holds a NaN
 * or an infinity gives no finite sum. Outputs overlap neither inputs nor each other. */
#ifndef KERNELS_QUANT_GEMM_H
#define KERNELS_QUANT_GEMM_H

#include "kernels/epilogue.h"
#include "kernels/quant_formats.h"

/* The matrices of one product have the same `cols`. Their formats and rows may differ. */
enum { QUANT_MOST_PARTS = 4 };

typedef struct {
  quant_matrix weights;
  float *y;         /* rows x weights.rows */
  int64_t y_stride; /* of finish.residual too */
  epilogue finish;
} quant_output;

/* y = finish(x · weightsᵀ) for each part. */
typedef struct {
  int64_t rows;
  const float *x; /* rows x weights.cols */
  int64_t x_stride;
  int count;
  quant_output parts[QUANT_MOST_PARTS];
} quant_forward;

typedef struct {
  quant_matrix weights;
  const float *dy; /* rows x weights.rows */
  int64_t dy_stride;
} quant_gradient;

/* dx = finish(Σ dy · weights), or finish(dx + Σ dy · weights) with `accumulate`. */
typedef struct {
  int64_t rows;
  float *dx;         /* rows x weights.cols */
  int64_t dx_stride; /* of finish.residual too */
  bool accumulate;
  epilogue finish;
  int count;
  quant_gradient parts[QUANT_MOST_PARTS];
} quant_backward;

/* A scratch function reads sizes and formats alone, and gives the bytes needed on up to `threads`
 * threads. `lean` trades a little speed for less scratch, and never changes the result; the product
 * must be given the same value. Products spread over threads_count() threads. */
typedef struct {
  size_t (*forward_scratch)(const quant_forward *product, int threads, bool lean);
  void (*forward)(const quant_forward *product, void *scratch, bool lean);
  size_t (*backward_scratch)(const quant_backward *product, int threads, bool lean);
  void (*backward)(const quant_backward *product, void *scratch, bool lean);
} quant_gemm_kernels;

DOT_KERNEL_FAMILY(quant_gemm)

#endif
