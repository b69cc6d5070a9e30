/* Products with too few rows or columns to fill a vector, as dot products along the depth. */
#include "kernels/vector/gemm_serial.h"

enum { FEW = 3, MANY = 4 };

/* The rows of a or the columns of b. */
typedef struct {
  const float *data;
  int64_t count, stride, c_stride;
} lines;

INLINE void dot_step(vec sums[FEW][MANY], int few, const float *const x[], const float *const y[],
                     int64_t k, int64_t left) {
  vec held[FEW] = {0};
  UNROLL for (int i = 0; i < few; i++) held[i] = vec_load_upto(x[i] + k, left);
  UNROLL for (int j = 0; j < MANY; j++) {
    vec streamed = vec_load_upto(y[j] + k, left);
    UNROLL for (int i = 0; i < few; i++) sums[i][j] = vec_fma(held[i], streamed, sums[i][j]);
  }
}

/* Lines `first` to `first + few - 1` of x with the first MANY of y. */
INLINE void dot_tile(const gemm *p, float *c, lines x, int64_t first, int few, lines y) {
  const float *from_x[FEW] = {0}, *from_y[MANY];
  UNROLL for (int i = 0; i < few; i++) from_x[i] = x.data + (first + i) * x.stride;
  UNROLL for (int j = 0; j < MANY; j++) from_y[j] = y.data + min64(j, y.count - 1) * y.stride;
  vec sums[FEW][MANY] = {0};
  int64_t k = 0;
  for (; k + LANES <= p->depth; k += LANES)
    dot_step(sums, few, from_x, from_y, k, LANES);
  if (k < p->depth)
    dot_step(sums, few, from_x, from_y, k, p->depth % LANES);
  UNROLL for (int i = 0; i < few; i++) {
    UNROLL for (int j = 0; j < MANY; j++) {
      if (j < y.count) {
        float *to = c + (first + i) * x.c_stride + j * y.c_stride;
        *to = vec_sum(sums[i][j]) + (p->accumulate ? *to : 0);
      }
    }
  }
}

void gemm_dots(const gemm *p) {
  lines rows = {p->a.data, p->rows, p->a.row_stride, p->c_stride};
  lines columns = {p->b.data, p->cols, p->b.col_stride, 1};
  lines x = p->rows <= p->cols ? rows : columns, y = p->rows <= p->cols ? columns : rows;
  for (float *c = p->c; y.count > 0; y.count -= MANY) {
    int64_t i = 0;
    for (; i + FEW <= x.count; i += FEW)
      dot_tile(p, c, x, i, FEW, y);
    for (; i < x.count; i++)
      dot_tile(p, c, x, i, 1, y);
    y.data += MANY * y.stride;
    c += MANY * y.c_stride;
  }
}
