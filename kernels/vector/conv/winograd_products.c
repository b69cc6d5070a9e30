#include "kernels/vector/conv/winograd_products.h"

#include "kernels/vector/lookahead.h"
#include "kernels/vector/tile.h"

enum { SHORT_ROWS = 4, POINTS_PER_TAP = POINTS / TAPS };

INLINE void multiply_tile(const point_products *p, int point, int64_t row, tile t,
                          lookahead ahead[2]) {
  const float *first = p->a.first + point * p->a.col_step, *a[TILE_ROWS] = {0};
  const float *b = p->b.first + point * p->b.col_step, *last = b + (p->depth - 1) * TILE_COLS;
  const float *next_point = first + p->a.col_step + row * p->depth;
  float *c = p->c.first + point * p->c.col_step + row * TILE_COLS;
  lookahead_step(&ahead[0]);
  lookahead_step(&ahead[1]);
  FOR_TILE_ROWS(&t, i) a[i] = first + (row + i) * p->a_row_stride;
  if (p->accumulate)
    tile_add(&t, c, TILE_COLS, t.rows);
  int64_t step = p->a_col_stride, at = 0;
  for (; b < last; b += 2 * TILE_COLS, at += 2 * step, next_point += 2 * t.rows) {
    __builtin_prefetch(next_point, 0, 2);
    tile_step(&t, a, at, b);
    tile_step(&t, a, at + step, b + TILE_COLS);
  }
  if (b == last)
    tile_step(&t, a, at, b);
  tile_store(&t, c, TILE_COLS, t.rows);
}

INLINE void multiply_point(const point_products *p, int point, int vecs, lookahead ahead[2]) {
  int64_t row = 0, rows = padded_rows(p->rows);
  for (; rows - row >= TILE_ROWS && rows - row != 2 * SHORT_ROWS; row += TILE_ROWS)
    multiply_tile(p, point, row, (tile){TILE_ROWS, vecs, LANES}, ahead);
  for (; row < rows; row += SHORT_ROWS)
    multiply_tile(p, point, row, (tile){SHORT_ROWS, vecs, LANES}, ahead);
}

void multiply_points(const point_products *products) {
  const point_products p = *products;
  int64_t steps = POINTS_PER_TAP * ceil_div(p.rows, TILE_ROWS);
  lookahead ahead[2];
  for (int point = 0; point < POINTS; point++) {
    for (int i = 0; i < 2 && point % POINTS_PER_TAP == 0; i++) {
      ahead[i] = lookahead_over(p.next[i].first, p.next[i].rows, p.next[i].cols, steps);
      ahead[i].run += point / POINTS_PER_TAP * p.next[i].tap_step;
    }
    UNROLL for (int vecs = 1; vecs <= TILE_VECS; vecs++) {
      if (ceil_div(p.cols, LANES) == vecs)
        multiply_point(&p, point, vecs, ahead);
    }
  }
}
