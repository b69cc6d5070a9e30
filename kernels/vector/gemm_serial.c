/* A strip of a stays in the first-level cache and passes over a block of b in the second. */
#include "kernels/vector/gemm_serial.h"

#include "kernels/blas.h"

#ifdef TUNE
extern int64_t T[16];
#define K(i, v) (T[i] ? T[i] : (v))
#else
#define K(i, v) (v)
#endif
#define BLOCK_DEPTH K(0, 256)
#define BLOCK_FLOATS K(1, 64 * 1024)
#define BLOCK_ROWS K(2, 16 * TILE_ROWS)
enum { LINE_FLOATS = CACHE_LINE / sizeof(float), SWAP_FLOATS = 32 * 1024 };

static bool suits_dots(const gemm *p) {
  int64_t few = min64(p->rows, p->cols);
  return p->a.col_stride == 1 && p->b.row_stride == 1 && few < LANES && p->depth >= 16 * few;
}

static bool suits_blas(const gemm *p) {
  enum { LARGE = 128 };
#if defined(FOR_ISA_PLAIN) || defined(FOR_ISA_NEON)
  return p->rows >= LARGE && p->cols >= LARGE && p->depth >= LARGE && blas_accepts(p);
#else
  (void)p;
  return false;
#endif
}

/* In about the time of one multiply-add in one lane. */
static double tiles_cost(int64_t rows, int64_t cols, int64_t depth, matrix b) {
  enum { COPY = 3, TRANSPOSE = 8, HALF_EMPTY_TILE = LANES / 2 };
  int64_t lanes = round_up(cols, LANES) + (cols % TILE_COLS ? HALF_EMPTY_TILE : 0);
  return (double)depth * (double)lanes * (double)(rows + (b.col_stride == 1 ? COPY : TRANSPOSE));
}

static bool suits_swapping(const gemm *p) {
  enum { DELIVERY = 16 };
  if (K(3,0)) return K(3,0) == 1;
  return tiles_cost(p->cols, p->rows, p->depth, matrix_transposed(p->a)) +
             DELIVERY * (double)p->rows * (double)p->cols <
         tiles_cost(p->rows, p->cols, p->depth, p->b);
}

static gemm swapped(const gemm *p, float *c) {
  return (gemm){p->cols, p->rows, p->depth, matrix_transposed(p->b), matrix_transposed(p->a),
                c, round_up(p->rows, LANES)};
}

/* The size of the fewest equal blocks that have at most about `limit` items. */
static int64_t even_block(int64_t total, int64_t limit, int64_t grain) {
  total = max64(total, 1);
  return round_up(ceil_div(total, ceil_div(total, limit)), grain);
}

static gemm_plan plan_tiles(const gemm *p) {
  enum { FEW_STRIPS = 2 * TILE_ROWS, STREAMS = 16, NARROW = 64 };
  bool a_runs_across = p->a.col_stride != 1, b_runs_across = p->b.col_stride == 1;
  gemm_plan plan = {GEMM_TILES, .block_rows = BLOCK_ROWS, .block_depth = BLOCK_DEPTH};
  plan.packs_a = a_runs_across && p->cols > K(4, NARROW);
  plan.packs_b = !b_runs_across || (p->rows > K(5,FEW_STRIPS) && p->b.row_stride > K(6,NARROW));
  if (!plan.packs_b && p->b.row_stride > NARROW)
    plan.block_depth = K(7,STREAMS);
  else if (a_runs_across && !plan.packs_a)
    plan.block_depth = K(8, 64);
  plan.block_depth = even_block(p->depth, plan.block_depth, LANES);
  plan.block_cols = BLOCK_FLOATS / max64(plan.block_depth, 64) / TILE_COLS * TILE_COLS;
  if (plan.packs_a)
    plan.a_floats = round_up(round_up(min64(p->rows, plan.block_rows), TILE_ROWS) * plan.block_depth, LINE_FLOATS);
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
  int64_t rows = p->rows, depth = p->depth, whole = rows / TILE_ROWS * TILE_ROWS;
  for (int64_t k = 0; k < depth; k++) {
    const float *from = p->a.data + k * p->a.col_stride;
    float *to = strips + k * TILE_ROWS;
    if (K(9,0)) for (int64_t row = 0; row < rows + LINE_FLOATS; row += LINE_FLOATS) __builtin_prefetch(from + K(9,0) * p->a.col_stride + row);
    for (int64_t row = 0; row < whole; row += TILE_ROWS)
      memcpy(to + row * depth, from + row, TILE_ROWS * sizeof(float));
    for (int64_t row = whole; row < rows; row++)
      to[whole * depth + row - whole] = from[row];
  }
}

static void multiply_rows(const gemm *p, const gemm_plan *plan, float *strips) {
  void (*multiply)(const gemm *) = plan->packs_b ? gemm_block_packed : gemm_block;
  if (plan->packs_a)
    pack_strips(p, strips);
  else if (p->depth * p->cols <= K(10, 4096)) {
    multiply(p);
    return;
  }
  for (int64_t row = 0; row < p->rows; row += TILE_ROWS) {
    gemm strip = gemm_rows(*p, span_from(row, TILE_ROWS, p->rows));
    if (plan->packs_a)
      strip.a = (matrix){strips + row * p->depth, 1, TILE_ROWS};
    multiply(&strip);
  }
}

static void multiply_block(gemm block, const gemm_plan *plan, float *scratch) {
  if (plan->packs_b) {
    gemm_pack(block.b, block.depth, block.cols, scratch + plan->a_floats);
    block.b.data = scratch + plan->a_floats;
  }
  for (int64_t row = 0; row < block.rows; row += plan->block_rows) {
    gemm rows = gemm_rows(block, span_from(row, plan->block_rows, block.rows));
    multiply_rows(&rows, plan, scratch);
  }
}

static void multiply_tiles(const gemm *p, const gemm_plan *plan, float *scratch) {
  int64_t width = even_block(p->cols, plan->block_cols, TILE_COLS);
  for (int64_t column = 0; column < p->cols; column += width) {
    gemm columns = gemm_columns(*p, span_from(column, width, p->cols));
    for (int64_t k = 0; k < max64(p->depth, 1); k += plan->block_depth)
      multiply_block(gemm_depths(columns, span_from(k, plan->block_depth, p->depth)), plan, scratch);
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
  int64_t height = even_block(p->rows, SWAP_FLOATS / min64(round_up(p->cols, LANES), 128) / LANES * LANES, LANES);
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
