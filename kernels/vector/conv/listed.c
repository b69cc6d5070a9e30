#include "kernels/vector/conv/listed.h"

/* A tile one vector wide needs more rows to hide the latency of its sums. */
enum { TALL_ROWS = 9, SHORT_ROWS = 4 };

/* All constants where it is inlined. */
typedef struct {
  int rows, vecs;
  bool depthwise;
  bool whole; /* the last vector is known to be full */
} tile_form;

typedef vec tile_sums[TALL_ROWS][TILE_VECS];

#define FOR_ROWS(i) UNROLL for (int i = 0; i < TALL_ROWS; i++) if (i < form.rows)
#define FOR_VECS(j) UNROLL for (int j = 0; j < TILE_VECS; j++) if (j < form.vecs)

INLINE vec load_part(tile_form form, const float *row, int j, int last_lanes) {
  return form.whole || j + 1 < form.vecs ? vec_load(row + j * LANES)
                                         : vec_load_first(row + j * LANES, last_lanes);
}

INLINE void sum_steps(const listed_product *p, tile_form form, const float *const a[],
                      int64_t column, int last_lanes, tile_sums sums) {
  const float *b = p->b + column;
  for (const offsets *step = p->steps, *end = step + p->step_count; step < end; step++) {
    vec across[TILE_VECS] = {0};
    FOR_VECS(j) across[j] = load_part(form, b + step->other, j, last_lanes);
    int64_t at = step->source + column;
    FOR_ROWS(i) FOR_VECS(j) {
      vec down = form.depthwise ? load_part(form, a[i] + at, j, last_lanes) : vec_splat(a[i][at]);
      sums[i][j] = vec_fma(down, across[j], sums[i][j]);
    }
  }
}

INLINE void add_rows(tile_form form, const float *from, const offsets *rows, int last_lanes,
                     tile_sums sums) {
  FOR_ROWS(i) FOR_VECS(j) sums[i][j] += load_part(form, from + rows[i].other, j, last_lanes);
}

INLINE void finish_tile(const listed_product *p, tile_form form, const offsets *rows,
                        int64_t column, int last_lanes, tile_sums sums) {
  const epilogue *finish = &p->finish;
  if (p->accumulate)
    add_rows(form, p->c + column, rows, last_lanes, sums);
  if (finish->scale)
    FOR_VECS(j) FOR_ROWS(i) sums[i][j] *= load_part(form, finish->scale + column, j, last_lanes);
  if (finish->bias)
    FOR_VECS(j) FOR_ROWS(i) sums[i][j] += load_part(form, finish->bias + column, j, last_lanes);
  if (finish->residual)
    add_rows(form, finish->residual + column, rows, last_lanes, sums);
  if (finish->clamps) {
    vec low = vec_splat(finish->low), high = vec_splat(finish->high);
    FOR_ROWS(i) FOR_VECS(j) sums[i][j] = vec_clamp(sums[i][j], low, high);
  }
  float *c = p->c + column;
  FOR_ROWS(i) {
    float *to = c + rows[i].other;
    FOR_VECS(j) {
      if (form.whole || j + 1 < form.vecs)
        vec_store(to + j * LANES, sums[i][j]);
      else
        vec_store_first(to + j * LANES, sums[i][j], last_lanes);
    }
  }
}

INLINE void fetch_outputs(const listed_product *p, tile_form form, const offsets *rows) {
  FOR_ROWS(i) __builtin_prefetch(p->c + rows[i].other);
  if (p->finish.residual)
    FOR_ROWS(i) __builtin_prefetch(p->finish.residual + rows[i].other);
}

/* A tile that runs out of rows repeats the last, and stores the same sums there again. */
INLINE void multiply_tiles(const listed_product *p, span wanted, span columns, tile_form form) {
  int last_lanes = (int)(columns.end - columns.begin) - (form.vecs - 1) * LANES;
  for (int64_t first = wanted.begin; first < wanted.end; first += form.rows) {
    const offsets *rows = p->rows + first;
    offsets repeated[TALL_ROWS];
    if (first + form.rows > wanted.end) {
      for (int i = 0; i < form.rows; i++)
        repeated[i] = rows[min64(i, wanted.end - first - 1)];
      rows = repeated;
    }
    const float *a[TALL_ROWS] = {0};
    FOR_ROWS(i) a[i] = p->a + rows[i].source;
    if (!form.depthwise && form.vecs > 1)
      fetch_outputs(p, form, rows);
    int64_t column = form.depthwise ? columns.begin : 0;
    do {
      if (form.depthwise && p->ahead) {
        lookahead_step(&p->ahead[0]);
        lookahead_step(&p->ahead[1]);
      }
      tile_sums sums;
      FOR_ROWS(i) FOR_VECS(j) sums[i][j] = vec_zero();
      sum_steps(p, form, a, column, last_lanes, sums);
      finish_tile(p, form, rows, column, last_lanes, sums);
      column += form.vecs * LANES;
    } while (form.depthwise && column < columns.end);
  }
}

/* Each form gets a function of its own, and with it all the registers. */
#define DEFINE_TILES(name, ...)                                                                    \
  static __attribute__((noinline)) void name(const listed_product *p, span rows, span columns) {   \
    multiply_tiles(p, rows, columns, (tile_form){__VA_ARGS__});                                    \
  }

DEFINE_TILES(whole_tiles, TILE_ROWS, TILE_VECS, .whole = true)
DEFINE_TILES(short_tiles, SHORT_ROWS, TILE_VECS, .whole = true)
DEFINE_TILES(tall_tiles, TALL_ROWS, 1)
DEFINE_TILES(two_vector_tiles, TILE_ROWS, 2)
#if TILE_VECS == 4
DEFINE_TILES(three_vector_tiles, TILE_ROWS, 3)
DEFINE_TILES(four_vector_tiles, TILE_ROWS, 4)
#endif
DEFINE_TILES(depthwise_tiles, TILE_ROWS, 2, .depthwise = true, .whole = true)
DEFINE_TILES(short_depthwise_tiles, SHORT_ROWS, 2, .depthwise = true, .whole = true)
DEFINE_TILES(tall_depthwise_tiles, TALL_ROWS, 1, .depthwise = true)

/* The rows to put in tiles of full height, if short ones take the rest. */
static int64_t rows_in_full_tiles(int64_t count) {
  int64_t rest = count % TILE_ROWS;
  if (rest == 0 || rest > SHORT_ROWS)
    return count;
  return count - rest - (count > TILE_ROWS && TILE_ROWS + rest <= 2 * SHORT_ROWS ? TILE_ROWS : 0);
}

void listed_multiply(const listed_product *p) {
  static void (*const by_vectors[])(const listed_product *, span, span) = {
    tall_tiles,
    two_vector_tiles,
#if TILE_VECS == 4
    three_vector_tiles,
    four_vector_tiles,
#endif
  };
  span columns = {0, p->cols};
  if (p->cols < TILE_COLS) {
    by_vectors[(p->cols - 1) / LANES](p, (span){0, p->row_count}, columns);
    return;
  }
  int64_t full = rows_in_full_tiles(p->row_count);
  whole_tiles(p, (span){0, full}, columns);
  if (full < p->row_count)
    short_tiles(p, (span){full, p->row_count}, columns);
}

void listed_multiply_depthwise(const listed_product *p) {
  int64_t paired = p->cols - p->cols % DEPTHWISE_COLS, full = rows_in_full_tiles(p->row_count);
  if (paired > 0) {
    depthwise_tiles(p, (span){0, full}, (span){0, paired});
    short_depthwise_tiles(p, (span){full, p->row_count}, (span){0, paired});
  }
  for (int64_t column = paired; column < p->cols; column += LANES)
    tall_depthwise_tiles(p, (span){0, p->row_count},
                         (span){column, min64(p->cols, column + LANES)});
}
