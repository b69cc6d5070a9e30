/* Fetches the operands of later work a few cache lines at a time, so that arithmetic hides the
 * wait. The processor's own prefetcher loses track of a tile's interleaved rows. */
#ifndef KERNELS_VECTOR_LOOKAHEAD_H
#define KERNELS_VECTOR_LOOKAHEAD_H

#include "kernels/gemm.h"
#include "kernels/vector/vec.h"

/* Runs of adjacent floats. One that is all zeros fetches nothing. */
typedef struct lookahead {
  const float *run;
  int64_t length, stride, runs_left;
  int64_t done; /* of this run */
  int64_t floats_per_step;
} lookahead;

/* Spreads a matrix over that many steps. */
static inline lookahead lookahead_over(matrix m, int64_t rows, int64_t cols, int64_t steps) {
  enum { MOST_LINES = 24 }; /* more would wait for each other */
  lookahead ahead = m.col_stride == 1 ? (lookahead){m.data, cols, m.row_stride, rows}
                                      : (lookahead){m.data, rows, m.col_stride, cols};
  if (ahead.length == ahead.stride) {
    ahead.length *= ahead.runs_left;
    ahead.runs_left = 1;
  }
  int64_t lines = ceil_div(ahead.length, LINE_FLOATS) * ahead.runs_left;
  ahead.floats_per_step = min64(ceil_div(lines, steps), MOST_LINES) * LINE_FLOATS;
  return ahead;
}

INLINE void lookahead_step(lookahead *ahead) {
  for (int64_t left = ahead->floats_per_step; left > 0 && ahead->runs_left > 0;) {
    int64_t at = ahead->done, end = min64(ahead->length, at + left);
    left -= end - at;
    for (; at < end; at += LINE_FLOATS)
      __builtin_prefetch(ahead->run + at, 0, 2);
    ahead->done = at;
    if (at >= ahead->length) {
      ahead->done = 0;
      ahead->run += ahead->stride;
      ahead->runs_left--;
    }
  }
}

#endif
