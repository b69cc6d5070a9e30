/* Blocks the products and spreads them over the threads. Together the threads round a slab of the
 * inputs. Each then takes columns of its own, and passes the slab over one panel at a time. */
#include "kernels/quant_gemm.h"

#include "kernels/gemm_parts.h"
#include "kernels/vector/decoded_gemm.h"
#include "kernels/vector/dequantize.h"
#include "kernels/vector/gemm_serial.h"
#include "kernels/vector/quant/few_gradients.h"
#include "kernels/vector/quant/tiles.h"

enum {
  SLAB_DEPTH = 1024, /* a panel this deep stays in the first-level cache */
  SLAB_ROWS = 512,
  LEAN_SLAB_ROWS = 128,
};

/* Scratch holds the slab, then each worker's own bytes. */
typedef struct {
  const void *product;
  int64_t slab_rows, slab_bytes, worker_bytes;
  uint8_t *scratch;
} job;

static int64_t strip_runs(int64_t height, int64_t depth) {
  return round_up(height * ceil_div(depth, RUN), LANES);
}

static int64_t panel_runs(int64_t depth) {
  return PANEL_VECS * ceil_div(depth, RUN);
}

static job job_for(const void *product, int64_t rows, bool lean) {
  return (job){product, even_block(rows, lean ? LEAN_SLAB_ROWS : SLAB_ROWS, STRIP_ROWS)};
}

static void reserve_slab(job *j, int64_t depth) {
  int64_t runs = j->slab_rows / STRIP_ROWS * strip_runs(STRIP_ROWS, depth);
  j->slab_bytes = max64(j->slab_bytes, runs * (int64_t)sizeof(input_run));
}

static void reserve_own(job *j, int64_t bytes) {
  j->worker_bytes = max64(j->worker_bytes, round_up(bytes, CACHE_LINE));
}

static void *own_scratch(const job *j, worker self) {
  return j->scratch + j->slab_bytes + self.index * j->worker_bytes;
}

static int64_t cost_of(int64_t rows, const quant_matrix *w) {
  return (int64_t)fmin((double)w->rows * (double)w->cols * (double)(rows + 4) / 16, INT32_MAX);
}

static void round_slab(const job *j, const gemm *slab, bool is_gradient, worker self) {
  span rows = worker_share(self, slab->rows, STRIP_ROWS);
  for (int64_t row = rows.begin; row < rows.end; row += STRIP_ROWS)
    round_inputs(matrix_at(slab->a, row, 0), slab->rows - row, slab->depth, STRIP_ROWS, is_gradient,
                 (input_run *)j->scratch + row / STRIP_ROWS * strip_runs(STRIP_ROWS, slab->depth));
  threads_barrier(self);
}

/* Weights to fetch while a panel is in use. */
typedef struct {
  const quant_matrix *matrix;
  span rows, columns;
} upcoming;

static void multiply_panel(const job *j, quant_format format, const weight_run *panel,
                           const gemm *out, upcoming next) {
  const input_run *strip = (const input_run *)j->scratch;
  int64_t fetched = ceil_div(next.rows.end - next.rows.begin, ceil_div(out->rows, STRIP_ROWS));
  for (int64_t row = 0; row < out->rows; row += STRIP_ROWS) {
    if (next.rows.begin < next.rows.end)
      prefetch_weights(next.matrix, span_from(next.rows.begin, fetched, next.rows.end),
                       next.columns);
    next.rows.begin += fetched;
    for (int64_t i = row; i < min64(row + STRIP_ROWS, out->rows); i++) {
      __builtin_prefetch(out->c + i * out->c_stride, 1);
      __builtin_prefetch(out->c + i * out->c_stride + out->cols - 1, 1);
    }
    tile_kernels[format].tile(strip, panel, out, row);
    strip += strip_runs(STRIP_ROWS, out->depth);
  }
}

static gemm forward_part(const quant_forward *p, int index) {
  const quant_output *part = &p->parts[index];
  return (gemm){
      p->rows,      part->weights.rows,         part->weights.cols,    {p->x, p->x_stride, 1},
      .c = part->y, .c_stride = part->y_stride, .finish = part->finish};
}

static bool multiplies_integers(const quant_matrix *w) {
  return lies_in_runs(w) && w->cols > 0;
}

static bool any_integers(const quant_forward *p) {
  bool found = false;
  for (int i = 0; i < p->count; i++)
    found |= multiplies_integers(&p->parts[i].weights);
  return found;
}

/* Slabs hold whole blocks of every part. */
static int64_t forward_slab_depth(const quant_forward *p) {
  int64_t grain = RUN;
  for (int i = 0; i < p->count; i++)
    grain = max64(grain, quant_block_of(p->parts[i].weights.format).values);
  return even_block(p->parts[0].weights.cols, SLAB_DEPTH, grain);
}

static job forward_job(const quant_forward *p, bool lean) {
  job j = job_for(p, p->rows, lean);
  for (int i = 0; i < p->count; i++) {
    const quant_matrix *w = &p->parts[i].weights;
    if (!multiplies_integers(w)) {
      reserve_own(&j, DECODED_SCRATCH);
    } else if (p->rows <= DIRECT_ROWS) {
      reserve_own(&j, strip_runs(p->rows, w->cols) * (int64_t)sizeof(input_run));
    } else {
      reserve_slab(&j, forward_slab_depth(p));
      reserve_own(&j, panel_runs(forward_slab_depth(p)) * (int64_t)sizeof(weight_run));
    }
  }
  return j;
}

/* A product fetches its weights ahead of itself, but nothing would fetch the first ones. */
static void fetch_first_rows(const quant_matrix *w, span rows) {
  prefetch_weights(w, span_from(rows.begin, 2 * LANES, rows.end), (span){0, w->cols});
}

/* Each worker rounds the few rows for itself, which is quicker than waiting for the others. */
static void forward_direct(const job *j, worker self) {
  const quant_forward *p = j->product;
  input_run *inputs = own_scratch(j, self);
  fetch_first_rows(&p->parts[0].weights, worker_share(self, p->parts[0].weights.rows, PANEL_COLS));
  round_inputs((matrix){p->x, p->x_stride, 1}, p->rows, p->parts[0].weights.cols, (int)p->rows,
               false, inputs);
  for (int i = 0; i < p->count; i++) {
    const quant_matrix *w = &p->parts[i].weights;
    gemm out = forward_part(p, i);
    if (multiplies_integers(w))
      tile_kernels[w->format].direct(w, inputs, &out, worker_share(self, w->rows, PANEL_COLS));
  }
}

static void forward_slab(const job *j, span rows, span depths, worker self) {
  const quant_forward *p = j->product;
  weight_run *panel = own_scratch(j, self);
  for (int i = 0; i < p->count; i++) {
    const quant_matrix *w = &p->parts[i].weights;
    gemm slab = gemm_depths(gemm_rows(forward_part(p, i), rows), depths);
    if (i == 0)
      round_slab(j, &slab, false, self);
    if (!multiplies_integers(w))
      continue;
    span own = worker_share(self, w->rows, PANEL_COLS);
    for (int64_t column = own.begin; column < own.end; column += PANEL_COLS) {
      gemm out = gemm_columns(slab, span_from(column, PANEL_COLS, own.end));
      tile_kernels[w->format].pack(w, column, depths, panel);
      multiply_panel(j, w->format, panel, &out,
                     (upcoming){w, span_from(column + PANEL_COLS, PANEL_COLS, own.end), depths});
    }
  }
  threads_barrier(self);
}

static void forward_slabs(const job *j, worker self) {
  const quant_forward *p = j->product;
  int64_t depth = p->parts[0].weights.cols, step = forward_slab_depth(p);
  for (int64_t row = 0; row < p->rows; row += j->slab_rows)
    for (int64_t k = 0; k < depth; k += step)
      forward_slab(j, span_from(row, j->slab_rows, p->rows), span_from(k, step, depth), self);
}

static void forward_share(void *context, worker self) {
  const job *j = context;
  const quant_forward *p = j->product;
  if (any_integers(p))
    (p->rows <= DIRECT_ROWS ? forward_direct : forward_slabs)(j, self);
  for (int i = 0; i < p->count; i++) {
    const quant_matrix *w = &p->parts[i].weights;
    gemm out = forward_part(p, i);
    if (!multiplies_integers(w))
      decoded_forward(&out, w, worker_share(self, w->rows, TILE_COLS), own_scratch(j, self));
  }
}

static size_t forward_scratch(const quant_forward *p, int threads, bool lean) {
  job j = forward_job(p, lean);
  return (size_t)(j.slab_bytes + threads * j.worker_bytes);
}

static void forward(const quant_forward *p, void *scratch, bool lean) {
  job j = forward_job(p, lean);
  j.scratch = scratch;
  int64_t cost = 0;
  for (int i = 0; i < p->count; i++)
    cost += cost_of(p->rows, &p->parts[i].weights);
  if (p->rows > 0)
    threads_run(cost, forward_share, &j);
}

/* Later parts add to the first, and the last one finishes. */
static gemm backward_part(const quant_backward *p, int index) {
  const quant_gradient *part = &p->parts[index];
  return (gemm){p->rows,
                part->weights.cols,
                part->weights.rows,
                {part->dy, part->dy_stride, 1},
                .c = p->dx,
                .c_stride = p->dx_stride,
                .accumulate = p->accumulate || index > 0,
                .finish = index + 1 == p->count ? p->finish : (epilogue){0}};
}

static bool rounds_gradient(const quant_matrix *w) {
  return lies_in_runs(w) && w->rows > 0;
}

static int64_t backward_slab_depth(const quant_matrix *w) {
  return even_block(w->rows, SLAB_DEPTH, RUN);
}

static job backward_job(const quant_backward *p, bool lean) {
  job j = job_for(p, p->rows, lean);
  for (int i = 0; i < p->count; i++) {
    const quant_matrix *w = &p->parts[i].weights;
    if (!rounds_gradient(w)) {
      reserve_own(&j, DECODED_SCRATCH);
    } else if (p->rows <= FEW_GRADIENT_ROWS) {
      reserve_own(&j, p->rows * w->cols * (int64_t)sizeof(float));
    } else {
      int64_t runs = BAND_COLS / PANEL_COLS * panel_runs(backward_slab_depth(w));
      reserve_slab(&j, backward_slab_depth(w));
      reserve_own(&j, runs * (int64_t)sizeof(weight_run));
    }
  }
  return j;
}

/* The weights' own scales run along the wrong axis, so they are decoded and rounded down the rows.
 */
static void pack_band(const quant_matrix *w, span rows, span columns, weight_run *panels) {
  _Alignas(CACHE_LINE) float decoded[RUN][BAND_COLS];
  int64_t stride = panel_runs(rows.end - rows.begin);
  int vecs = (int)(columns.end - columns.begin) / LANES;
  for (int64_t row = rows.begin; row < rows.end; row += RUN, panels += PANEL_VECS) {
    int64_t count = min64(RUN, rows.end - row);
    prefetch_weights(w, span_from(row + RUN, RUN, rows.end), columns);
    dequantize(w, (span){row, row + count}, columns, (float *)decoded, BAND_COLS);
    memset(decoded + count, 0, (size_t)(RUN - count) * sizeof decoded[0]);
    weight_run *to[BAND_COLS / LANES];
    for (int i = 0; i < vecs; i++)
      to[i] = panels + i / PANEL_VECS * stride + i % PANEL_VECS;
    round_weights((float *)decoded, vecs, to);
  }
}

/* The corrections of a gradient make Q4_0's tile right for its bytes too. */
static void backward_slab(const job *j, const quant_matrix *w, const gemm *slab, span depths,
                          worker self) {
  round_slab(j, slab, true, self);
  span own = worker_share(self, w->cols, RUN);
  for (int64_t first = own.begin; first < own.end; first += BAND_COLS) {
    span band = span_from(first, BAND_COLS, own.end);
    weight_run *panel = own_scratch(j, self);
    pack_band(w, depths, band, panel);
    for (int64_t column = band.begin; column < band.end; column += PANEL_COLS) {
      gemm out = gemm_columns(*slab, (span){column, column + PANEL_COLS});

      multiply_panel(j, QUANT_Q4_0, panel, &out, (upcoming){0});
      panel += panel_runs(slab->depth);
    }
  }
  threads_barrier(self);
}

static void backward_slabs(const job *j, const quant_matrix *w, const gemm *out, worker self) {
  int64_t step = backward_slab_depth(w);
  for (int64_t row = 0; row < out->rows; row += j->slab_rows)
    for (int64_t k = 0; k < w->rows; k += step) {
      span depths = span_from(k, step, w->rows);
      gemm slab = gemm_depths(gemm_rows(*out, span_from(row, j->slab_rows, out->rows)), depths);
      backward_slab(j, w, &slab, depths, self);
    }
}

/* Each worker sums rows of weights that lie together, and then totals columns of its own. */
static void backward_few(const job *j, const quant_matrix *w, const gemm *out, worker self) {
  span depths = worker_share(self, w->rows, RUN);
  fetch_first_rows(w, depths);
  sum_few_gradients(w, depths, out->a, out->rows, own_scratch(j, self));
  threads_barrier(self);
  span own = worker_share(self, w->cols, RUN);
  for (int64_t row = 0; row < out->rows; row++)
    for (int64_t column = own.begin; column < own.end; column += LANES) {
      vec total = vec_zero();
      for (worker other = {0, self.count}; other.index < other.count; other.index++)
        total += vec_load((const float *)own_scratch(j, other) + row * w->cols + column);
      gemm_deliver(out, row, column, total);
    }
}

/* A worker has the same columns in every part. */
static void backward_share(void *context, worker self) {
  const job *j = context;
  const quant_backward *p = j->product;
  for (int i = 0; i < p->count; i++) {
    const quant_matrix *w = &p->parts[i].weights;
    gemm out = backward_part(p, i);
    if (i > 0) /* others may still be reading this worker's scratch */
      threads_barrier(self);
    if (rounds_gradient(w))
      (p->rows <= FEW_GRADIENT_ROWS ? backward_few : backward_slabs)(j, w, &out, self);
    else
      decoded_backward(&out, w, worker_share(self, w->cols, RUN), own_scratch(j, self));
  }
}

static size_t backward_scratch(const quant_backward *p, int threads, bool lean) {
  job j = backward_job(p, lean);
  return (size_t)(j.slab_bytes + threads * j.worker_bytes);
}

static void backward(const quant_backward *p, void *scratch, bool lean) {
  job j = backward_job(p, lean);
  j.scratch = scratch;
  int64_t cost = 0;
  for (int i = 0; i < p->count; i++)
    cost += cost_of(p->rows, &p->parts[i].weights);
  if (p->rows > 0)
    threads_run(cost, backward_share, &j);
}

const quant_gemm_kernels PER_DOT_ISA(quant_gemm_kernels) = {forward_scratch, forward,
                                                            backward_scratch, backward};
