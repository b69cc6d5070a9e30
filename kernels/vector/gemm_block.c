#include "kernels/vector/gemm_block.h"

#include "kernels/vector/lookahead.h"
#include "kernels/vector/tile.h"

/* Adjacent panels of b, each of up to TILE_COLS columns. */
typedef struct {
  const float *data;
  int64_t step, panel_size; /* from one row, and one panel, to the next */
  int64_t column, count;
  lookahead *ahead; /* two, or NULL */
} panel_run;

/* Asks for the lines that a tile ends on. A shallow tile is done too soon, and asks for a later
 * one's. */
INLINE void fetch_results(const gemm *p, const tile *t, int64_t place) {
  enum { SHALLOW = 32, ROWS_AHEAD = 4 * TILE_ROWS };
  int64_t first = place + (p->depth <= SHALLOW ? ROWS_AHEAD * p->c_stride : 0);
  FOR_TILE_ROWS(t, i) __builtin_prefetch(p->c + first + i * p->c_stride, 1);
  if (p->finish.residual)
    FOR_TILE_ROWS(t, i) __builtin_prefetch(p->finish.residual + first + i * p->c_stride);
}

/* With steps that the compiler knows, the loop is little but loads and multiplications. That counts
 * on a narrow core, and on one that serves two threads. */
INLINE void accumulate(tile *t, const float *const a[], int64_t a_step, panel_run b,
                       int64_t depth) {
  if (b.step == TILE_COLS && a_step == 1)
    tile_accumulate(t, a, 1, b.data, TILE_COLS, depth);
  else if (b.step == TILE_COLS && a_step == TILE_ROWS)
    tile_accumulate(t, a, TILE_ROWS, b.data, TILE_COLS, depth);
  else
    tile_accumulate(t, a, a_step, b.data, b.step, depth);
}

/* A tile taller than `rows` repeats the last row, and does not store the copies. */
INLINE void multiply_strip(const gemm *p, panel_run b, int64_t row, int rows, tile empty) {
  const float *a[TILE_ROWS] = {0};
  FOR_TILE_ROWS(&empty, i) a[i] = p->a.data + (row + min64(i, rows - 1)) * p->a.row_stride;
  for (; b.count > 0; b.count--, b.column += TILE_COLS, b.data += b.panel_size) {
    if (b.ahead) {
      lookahead_step(&b.ahead[0]);
      lookahead_step(&b.ahead[1]);
    }
    tile t = empty;
    int64_t stride = p->c_stride, place = row * stride + b.column;
    float *c = p->c + place;
    fetch_results(p, &t, place);
    accumulate(&t, a, p->a.col_stride, b, p->depth);
    if (p->accumulate)
      tile_add(&t, c, stride, rows);
    tile_finish(&t, &p->finish, b.column, place, stride, rows);
    tile_store(&t, c, stride, rows);
  }
}

INLINE void multiply_strips(const gemm *p, panel_run b, int vecs, int last_lanes) {
  /* Fewer than 4 rows would wait on the latency of their sums, so 7 or 8 go as two short tiles. */
  enum { SHORT_ROWS = 4 };
  int64_t row = 0, left = p->rows;
  for (; left > 2 * SHORT_ROWS || left == TILE_ROWS || left == TILE_ROWS - 1;
       row += TILE_ROWS, left -= TILE_ROWS)
    multiply_strip(p, b, row, left < TILE_ROWS ? TILE_ROWS - 1 : TILE_ROWS,
                   (tile){TILE_ROWS, vecs, last_lanes});
  for (; left > 0; row += SHORT_ROWS, left -= SHORT_ROWS)
    multiply_strip(p, b, row, (int)min64(left, SHORT_ROWS), (tile){SHORT_ROWS, vecs, last_lanes});
}

static __attribute__((noinline)) void multiply_whole_panels(const gemm *p, const panel_run *b) {
  multiply_strips(p, *b, TILE_VECS, LANES);
}

static __attribute__((noinline)) void multiply_last_panel(const gemm *p, panel_run b) {
  int cols = (int)(p->cols - b.column);
  b.count = 1;
  UNROLL for (int vecs = 1; vecs <= TILE_VECS; vecs++) {
    if (ceil_div(cols, LANES) == vecs)
      multiply_strips(p, b, vecs, cols - (vecs - 1) * LANES);
  }
}

/* All rows pass over as many panels at a time as stay in the first-level cache. */
void gemm_block_ahead(const gemm *p, bool packed, lookahead *ahead) {
  enum { CACHED_DEPTH = 4096 / TILE_COLS };
  int64_t left = p->cols / TILE_COLS;
  int64_t at_once = p->rows <= TILE_ROWS ? left : 1 + CACHED_DEPTH / (p->depth + 1);
  panel_run b = {p->b.data, packed ? TILE_COLS : p->b.row_stride,
                 packed ? p->depth * TILE_COLS : TILE_COLS, .ahead = ahead};
  for (; left > 0; left -= b.count) {
    b.count = min64(left, at_once);
    multiply_whole_panels(p, &b);
    b.column += b.count * TILE_COLS;
    b.data += b.count * b.panel_size;
  }
  if (b.column < p->cols)
    multiply_last_panel(p, b);
}

void gemm_block(const gemm *product) {
  gemm_block_ahead(product, false, NULL);
}

void gemm_block_packed(const gemm *product) {
  gemm_block_ahead(product, true, NULL);
}

/* A few rows at a time, so that both sides move in runs of whole cache lines. */
static void pack_rows(matrix b, int64_t depth, int64_t cols, float *panels) {
  enum { ROWS_AT_ONCE = 16 };
  int64_t whole = cols / TILE_COLS * TILE_COLS;
  for (int64_t first = 0; first < depth; first += ROWS_AT_ONCE) {
    int64_t last = min64(depth, first + ROWS_AT_ONCE);
    for (int64_t column = 0; column < whole; column += TILE_COLS)
      for (int64_t k = first; k < last; k++) {
        const float *from = b.data + k * b.row_stride + column;
        float *to = panels + column * depth + k * TILE_COLS;
        UNROLL for (int j = 0; j < TILE_COLS; j += LANES) vec_store(to + j, vec_load(from + j));
      }
    for (int64_t k = first; k < last && whole < cols; k++)
      for (int64_t j = 0; j < TILE_COLS; j += LANES) {
        int64_t left = cols - whole - j;
        vec_store(panels + whole * depth + k * TILE_COLS + j,
                  left > 0 ? vec_load_upto(b.data + k * b.row_stride + whole + j, left)
                           : vec_zero());
      }
  }
}

INLINE void pack_square(const float *from, int64_t stride, int64_t cols, int64_t depth, float *to) {
  vec square[LANES];
  UNROLL for (int j = 0; j < LANES; j++) {
    square[j] = j < cols ? vec_load_upto(from + j * stride, depth) : vec_zero();
  }
  vec_transpose(square);
  UNROLL for (int k = 0; k < LANES; k++) {
    if (k < depth)
      vec_store(to + k * TILE_COLS, square[k]);
  }
}

static void pack_columns(matrix b, int64_t depth, int64_t cols, float *panels) {
  for (int64_t column = 0; column < round_up(cols, TILE_COLS); column += LANES) {
    const float *from = b.data + min64(column, cols - 1) * b.col_stride;
    float *to = panels + column / TILE_COLS * TILE_COLS * depth + column % TILE_COLS;
    int64_t k = 0;
    if (column + LANES <= cols)
      for (; k + LANES <= depth; k += LANES)
        pack_square(from + k, b.col_stride, LANES, LANES, to + k * TILE_COLS);
    for (; k < depth; k += LANES)
      pack_square(from + k, b.col_stride, cols - column, depth - k, to + k * TILE_COLS);
  }
}

void gemm_pack(matrix b, int64_t depth, int64_t cols, float *panels) {
  if (b.col_stride == 1)
    pack_rows(b, depth, cols, panels);
  else
    pack_columns(b, depth, cols, panels);
}
