/* A block of a product that is summed in registers. */
#ifndef KERNELS_VECTOR_TILE_H
#define KERNELS_VECTOR_TILE_H

#include "kernels/vector/gemm_block.h"
#include "kernels/vector/vec_epilogue.h"

/* Start one as {.rows = ..., .vecs = ..., .last_lanes = ...}, which zeroes the sums. `rows` and
 * `vecs` must be constants where the functions below are inlined, or the sums end up in memory.
 * `last_lanes` may vary, at the price of masked loads and stores. */
typedef struct {
  int rows, vecs;
  int last_lanes; /* columns in the last vector: 1 to LANES */
  vec sums[TILE_ROWS][TILE_VECS];
} tile;

#define FOR_TILE_ROWS(t, i) UNROLL for (int i = 0; i < TILE_ROWS; i++) if (i < (t)->rows)
#define FOR_TILE_VECS(t, j) UNROLL for (int j = 0; j < TILE_VECS; j++) if (j < (t)->vecs)

/* Vector j of a row as wide as the tile. */
INLINE vec tile_load(const tile *t, const float *row, int j) {
  bool whole = j + 1 < t->vecs || (__builtin_constant_p(t->last_lanes) && t->last_lanes == LANES);
  return whole ? vec_load(row + j * LANES) : vec_load_first(row + j * LANES, t->last_lanes);
}

/* sums[i][column] += a[i][at] * b[column] */
INLINE void tile_step(tile *t, const float *const a[], int64_t at, const float *b) {
  vec across[TILE_VECS] = {0};
  FOR_TILE_VECS(t, j) across[j] = tile_load(t, b, j);
  FOR_TILE_ROWS(t, i) {
    vec down = vec_splat(a[i][at]);
    FOR_TILE_VECS(t, j) t->sums[i][j] = vec_fma(down, across[j], t->sums[i][j]);
  }
}

/* sums[i][column] += a[i][k * a_step] * b[k * b_step + column], for each k below `depth`. */
INLINE void tile_accumulate(tile *t, const float *const a[], int64_t a_step, const float *b,
                            int64_t b_step, int64_t depth) {
  _Pragma("GCC unroll 4") for (int64_t at = 0; depth > 0; depth--, at += a_step, b += b_step)
      tile_step(t, a, at, b);
}

/* Adds the first `rows` rows of a matrix. */
INLINE void tile_add(tile *t, const float *from, int64_t stride, int rows) {
  FOR_TILE_ROWS(t, i) {
    if (i < rows)
      FOR_TILE_VECS(t, j) t->sums[i][j] += tile_load(t, from + i * stride, j);
  }
}

/* For a tile that starts at `column`, and `place` floats into an output with that row stride. */
INLINE void tile_finish(tile *t, const epilogue *finish, int64_t column, int64_t place,
                        int64_t stride, int rows) {
  if (finish->scale)
    FOR_TILE_VECS(t, j) {
      vec scale = tile_load(t, finish->scale + column, j);
      FOR_TILE_ROWS(t, i) t->sums[i][j] *= scale;
    }
  if (finish->bias)
    tile_add(t, finish->bias + column, 0, TILE_ROWS);
  if (finish->residual)
    tile_add(t, finish->residual + place, stride, rows);
  if (finish->clamps) {
    vec low = vec_splat(finish->low), high = vec_splat(finish->high);
    FOR_TILE_ROWS(t, i) FOR_TILE_VECS(t, j) t->sums[i][j] = vec_clamp(t->sums[i][j], low, high);
  }
}

/* Writes the first `rows` rows. */
INLINE void tile_store(const tile *t, float *to, int64_t stride, int rows) {
  FOR_TILE_ROWS(t, i) {
    if (i < rows)
      FOR_TILE_VECS(t, j) {
        vec_store_upto(to + i * stride + j * LANES, t->sums[i][j],
                       j + 1 < t->vecs ? LANES : t->last_lanes);
      }
  }
}

#endif
