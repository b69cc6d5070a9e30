/* A strip of a stays in the first-level cache and passes over a block of b in the second. */
#include "kernels/vector/gemm_serial.h"

#include "kernels/blas.h"

enum {
  BLOCK_DEPTH = 256,
  BLOCK_ROWS = 16 * TILE_ROWS,
  BLOCK_FLOATS = 64 * 1024, /* of b */
  CACHED_FLOATS = 4 * 1024, /* a block of b this small stays in the first-level cache */
  SWAP_FLOATS = 32 * 1024,
};

static bool suits_dots(const gemm *p) {
  int64_t few = min64(p->rows, p->cols);
  return p->a.col_stride == 1 && p->b.row_stride == 1 && few < LANES && p->depth >= 16 * few;
}

static bool suits_blas(const gemm *p) {
  enum { LARGE = 128 };
  return GEMM_USES_BLAS && min64(min64(p->rows, p->cols), p->depth) >= LARGE && blas_accepts(p) &&
         blas_suits_cpu();
}

/* In about the time of one multiply-add in one lane. */
static double tiles_cost(int64_t rows, int64_t cols, int64_t depth, matrix b) {
  enum { COPY = 3, TRANSPOSE = 8, HALF_EMPTY_TILE = LANES / 2 };
  int64_t lanes = round_up(cols, LANES) + (cols % TILE_COLS ? HALF_EMPTY_TILE : 0);
  return (double)depth * (double)lanes * (double)(rows + (b.col_stride == 1 ? COPY : TRANSPOSE));
}

static bool suits_swapping(const gemm *p) {
  enum { DELIVERY = 16 };
  return tiles_cost(p->cols, p->rows, p->depth, matrix_transposed(p->a)) +
             DELIVERY * (double)p->rows * (double)p->cols <
         tiles_cost(p->rows, p->cols, p->depth, p->b);
}

static gemm swapped(const gemm *p, float *c) {
  return (gemm){p->cols,
                p->rows,
                p->depth,
                matrix_transposed(p->b),
                matrix_transposed(p->a),
                c,
                round_up(p->rows, LANES)};
}

/* An operand is packed if it is read often enough, and would otherwise lie badly in the cache. */
static gemm_plan plan_tiles(const gemm *p) {
  enum { NARROW = 64, SAME_CACHE_SET = 512, STREAMS = 16 };
  bool a_is_transposed = p->a.col_stride != 1, b_is_wide = p->b.row_stride > NARROW;
  gemm_plan plan = {GEMM_TILES};
  plan.packs_a =
      a_is_transposed && p->cols > (p->a.col_stride % SAME_CACHE_SET ? NARROW : NARROW / 2);
  plan.packs_b = p->b.col_stride != 1 || (b_is_wide && p->rows > TILE_ROWS);
  int64_t depth = BLOCK_DEPTH;
  if (b_is_wide && !plan.packs_b)
    depth = STREAMS;
  else if (a_is_transposed && !plan.packs_a)
    depth = BLOCK_DEPTH / 4;
  else if (!a_is_transposed && p->cols <= NARROW)
    depth = BLOCK_FLOATS / NARROW;
  plan.block_depth = even_block(p->depth, depth, LANES);
  plan.block_cols = BLOCK_FLOATS / max64(plan.block_depth, NARROW) / TILE_COLS * TILE_COLS;
  int64_t rows = round_up(min64(p->rows, BLOCK_ROWS), TILE_ROWS);
  if (plan.packs_a)
    plan.a_floats = round_up(rows * plan.block_depth, LINE_FLOATS);
  if (plan.packs_b)
    plan.b_floats = round_up(min64(p->cols, plan.block_cols), TILE_COLS) * plan.block_depth;
  return plan;
}

gemm_plan gemm_plan_for(const gemm *p) {
  if (suits_dots(p))
    return (gemm_plan){GEMM_DOTS};
  if (suits_blas(p))
    return (gemm_plan){GEMM_BLAS};
  if (!suits_swapping(p))
    return plan_tiles(p);
  gemm other = swapped(p, NULL);
  gemm_plan plan = plan_tiles(&other);
  plan.method = GEMM_SWAPPED;
  plan.swap_floats = min64(SWAP_FLOATS, round_up(other.rows, LINE_FLOATS) * other.c_stride);
  return plan;
}

/* Each strip becomes depth x TILE_ROWS. */
static void pack_strips(const gemm *p, float *strips) {
  int64_t rows = p->rows, depth = p->depth, step = p->a.col_stride,
          whole = rows / TILE_ROWS * TILE_ROWS;
  enum { STEPS_AT_ONCE = 8 };
  for (int64_t first = 0; first < depth; first += STEPS_AT_ONCE) {
    int64_t last = min64(depth, first + STEPS_AT_ONCE);
    for (int64_t row = 0; row < whole; row += TILE_ROWS)
      for (int64_t k = first; k < last; k++)
        memcpy(strips + row * depth + k * TILE_ROWS, p->a.data + k * step + row,
               TILE_ROWS * sizeof(float));
    for (int64_t row = whole; row < rows; row++)
      for (int64_t k = first; k < last; k++)
        strips[whole * depth + k * TILE_ROWS + row - whole] = p->a.data[k * step + row];
  }
}

static void multiply_rows(const gemm *p, const gemm_plan *plan, float *strips, lookahead ahead[2]) {
  if (plan->packs_a) {
    pack_strips(p, strips);
  } else if (plan->goes_down || p->depth * p->cols <= CACHED_FLOATS) {
    gemm_block_ahead(p, plan->packs_b, ahead);
    return;
  }
  for (int64_t row = 0; row < p->rows; row += TILE_ROWS) {
    gemm strip = gemm_rows(*p, span_from(row, TILE_ROWS, p->rows));
    if (plan->packs_a)
      strip.a = (matrix){strips + row * p->depth, 1, TILE_ROWS};
    gemm_block_ahead(&strip, plan->packs_b, ahead);
  }
}

static int64_t tile_count(const gemm *p) {
  return ceil_div(p->rows, TILE_ROWS) * ceil_div(p->cols, TILE_COLS);
}

static gemm rows_from(const gemm *block, int64_t row) {
  return gemm_rows(*block, span_from(row, BLOCK_ROWS, block->rows));
}

/* `next` is the block that will follow, or one of no depth. */
static void multiply_block(gemm block, const gemm *next, const gemm_plan *plan, float *scratch) {
  if (plan->packs_b) {
    gemm_pack(block.b, block.depth, block.cols, scratch + plan->a_floats);
    block.b.data = scratch + plan->a_floats;
  }
  /* An operand that is used this often is cheap to wait for, and would only crowd the cache.
   * But a weight's gradient, whose `a` is packed, reads activations that have long left it. */
  enum { OFTEN = 200 };
  bool fetches_a = plan->packs_a || block.cols < OFTEN;
  bool fetches_b = plan->packs_a || block.rows < OFTEN;
  lookahead ahead[2] = {0};
  if (fetches_b)
    ahead[0] = lookahead_over(next->b, next->depth, next->cols, tile_count(&block));
  for (int64_t row = 0; row < block.rows; row += BLOCK_ROWS) {
    gemm rows = rows_from(&block, row);
    if (fetches_a) {
      int64_t end = row + rows.rows;
      gemm later = end < block.rows ? rows_from(&block, end) : rows_from(next, 0);
      ahead[1] = lookahead_over(later.a, later.rows, later.depth, tile_count(&rows));
    }
    multiply_rows(&rows, plan, scratch, fetches_a || fetches_b ? ahead : NULL);
  }
}

/* Blocks are numbered along the depth first. */
static gemm block_at(const gemm *p, const gemm_plan *plan, int64_t layers, int64_t index) {
  int64_t width = even_block(p->cols, plan->block_cols, TILE_COLS);
  int64_t column = index / layers * width, k = index % layers * plan->block_depth;
  if (column >= p->cols)
    return (gemm){.a = p->a, .b = p->b, .c = p->c};
  return gemm_depths(gemm_columns(*p, span_from(column, width, p->cols)),
                     span_from(k, plan->block_depth, p->depth));
}

static void multiply_tiles(const gemm *p, const gemm_plan *plan, float *scratch) {
  int64_t layers = max64(1, ceil_div(p->depth, plan->block_depth));
  gemm block = block_at(p, plan, layers, 0);
  for (int64_t index = 1; block.cols > 0; index++) {
    gemm next = block_at(p, plan, layers, index);
    multiply_block(block, &next, plan, scratch);
    block = next;
  }
}

/* `sums` has a line of whole vectors for each column. */
static void deliver_transposed(const gemm *p, const float *sums, int64_t stride) {
  for (int64_t row = 0; row < p->rows; row += LANES)
    for (int64_t column = 0; column < p->cols; column += LANES) {
      vec square[LANES];
      UNROLL for (int j = 0; j < LANES; j++) {
        square[j] = vec_load(sums + min64(column + j, p->cols - 1) * stride + row);
      }
      vec_transpose(square);
      for (int i = 0; i < min64(LANES, p->rows - row); i++)
        gemm_deliver(p, row + i, column, square[i]);
    }
}

static void multiply_swapped(const gemm *p, const gemm_plan *plan, float *scratch) {
  float *sums = scratch + plan->a_floats + plan->b_floats;
  int64_t height = even_block(p->rows, SWAP_FLOATS / TILE_COLS, LANES);
  int64_t width = even_block(p->cols, SWAP_FLOATS / height, 1);
  for (int64_t row = 0; row < p->rows; row += height)
    for (int64_t column = 0; column < p->cols; column += width) {
      gemm part = gemm_columns(gemm_rows(*p, span_from(row, height, p->rows)),
                               span_from(column, width, p->cols));
      gemm other = swapped(&part, sums);
      multiply_tiles(&other, plan, scratch);
      deliver_transposed(&part, sums, other.c_stride);
    }
}

static void finish_in_place(gemm p) {
  if (epilogue_is_empty(&p.finish))
    return;
  p.accumulate = true;
  for (int64_t row = 0; row < p.rows; row++)
    for (int64_t column = 0; column < p.cols; column += LANES)
      gemm_deliver(&p, row, column, vec_zero());
}

void gemm_serial(const gemm *part, const gemm_plan *plan, float *scratch) {
  if (part->rows == 0 || part->cols == 0)
    return;
  if (plan->method == GEMM_TILES) {
    multiply_tiles(part, plan, scratch);
  } else if (plan->method == GEMM_SWAPPED) {
    multiply_swapped(part, plan, scratch);
  } else {
    (plan->method == GEMM_DOTS ? gemm_dots : blas_multiply)(part);
    finish_in_place(*part);
  }
}
