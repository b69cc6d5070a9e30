/* The 36 small products at the heart of Winograd's method. They are too shallow to afford
 * gemm_block's generality, and the left factor comes from outside the core's own caches. */
#ifndef KERNELS_VECTOR_CONV_WINOGRAD_PRODUCTS_H
#define KERNELS_VECTOR_CONV_WINOGRAD_PRODUCTS_H

#include "kernels/vector/conv/winograd_transforms.h"
#include "kernels/vector/gemm_block.h"

/* What to fetch for the transforms that follow the products: a matrix for each tap. */
typedef struct {
  matrix first;
  int64_t rows, cols, tap_step;
} fetch;

/* c = a · b, or c += a · b, at each point. Rows of b and c are TILE_COLS apart. */
typedef struct {
  int64_t rows, cols, depth;
  square a, b, c;
  int64_t a_row_stride, a_col_stride;
  bool accumulate;
  fetch next[2];
} point_products;

/* The rows that are computed when `rows` are wanted: a and c need room for them. */
static inline int64_t padded_rows(int64_t rows) {
  return max64(4, round_up(rows, 2));
}

#define multiply_points PER_ISA(multiply_points)
void multiply_points(const point_products *products);

#endif
