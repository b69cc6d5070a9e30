/* Products whose operands are found through lists of offsets, so that no patch is ever copied. */
#ifndef KERNELS_VECTOR_CONV_LISTED_H
#define KERNELS_VECTOR_CONV_LISTED_H

#include "kernels/vector/conv/regions.h"

/* Lists of rows are fastest in multiples of this. */
enum { LISTED_ROWS = 18, DEPTHWISE_COLS = 2 * LANES };

/* For each row and column, c[row.other + column] becomes the sum over the steps of
 * a[row.source + step.source] * b[step.other + column]. */
typedef struct {
  const offsets *rows, *steps;
  int64_t row_count, step_count, cols;
  const float *a, *b;
  float *c;
  bool accumulate;
  epilogue finish;
  lookahead *ahead; /* NULL, or two that take a step for each depthwise tile */
} listed_product;

/* At most TILE_COLS columns. */
#define listed_multiply PER_ISA(listed_multiply)
void listed_multiply(const listed_product *product);

/* Any number of columns, each with an `a` of its own: a[row.source + step.source + column]. */
#define listed_multiply_depthwise PER_ISA(listed_multiply_depthwise)
void listed_multiply_depthwise(const listed_product *product);

#endif
