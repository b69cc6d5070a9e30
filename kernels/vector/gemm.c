/* Spreads a product over the threads. Each takes a part of its own, and packs for itself. */
#include "kernels/vector/gemm_serial.h"

enum { MAX_PARTIAL_FLOATS = 64 * 1024 };

typedef struct {
  const gemm *product;
  gemm_plan plan;
  int64_t partial_floats; /* 0 unless the threads split the depth */
  int64_t worker_floats;  /* partial sums, then the plan's scratch */
  float *scratch;
} job;

static bool splits_depth(const gemm *p) {
  return p->rows * round_up(p->cols, LANES) <= MAX_PARTIAL_FLOATS &&
         p->depth >= 4 * max64(max64(p->rows, p->cols), 64);
}

static job job_for(const gemm *p, int threads) {
  job j = {p, gemm_plan_for(p)};
  if (threads > 1 && splits_depth(p))
    j.partial_floats = round_up(p->rows * round_up(p->cols, LANES), LINE_FLOATS);
  j.worker_floats = j.partial_floats + gemm_plan_floats(&j.plan);
  return j;
}

static size_t scratch(const gemm *product, int threads) {
  return (size_t)(job_for(product, threads).worker_floats * threads) * sizeof(float);
}

/* The partial sums are added in the order of the workers, so the result never varies. */
static void multiply_depth_share(const job *j, worker self) {
  const gemm *p = j->product;
  gemm part = gemm_depths(*p, worker_share(self, p->depth, LINE_FLOATS));
  part.c = j->scratch + self.index * j->worker_floats;
  part.c_stride = round_up(p->cols, LANES);
  part.accumulate = false;
  part.finish = (epilogue){0};
  gemm_serial(&part, &j->plan, part.c + j->partial_floats);
  threads_barrier(self);

  span rows = worker_share(self, p->rows, 1);
  for (int64_t row = rows.begin; row < rows.end; row++)
    for (int64_t column = 0; column < p->cols; column += LANES) {
      const float *partial = j->scratch + row * part.c_stride + column;
      vec sums = vec_zero();
      for (int i = 0; i < self.count; i++)
        sums += vec_load(partial + i * j->worker_floats);
      gemm_deliver(p, row, column, sums);
    }
}

/* How many bands of rows give the cheapest largest part, counting the operands that it reads.
 * Workers that share rows pay for it: each one's prefetcher takes lines that the other writes. */
static int row_bands(const job *j, int workers) {
  enum { READ = 2, PACK = 6 };
  bool swapped = j->plan.method == GEMM_SWAPPED;
  double row_cost = (swapped ? j->plan.packs_b : j->plan.packs_a) ? PACK : READ;
  double column_cost = (swapped ? j->plan.packs_a : j->plan.packs_b) ? PACK : READ;
  int best = 1;
  double least = INFINITY;
  for (int bands = 1; bands <= workers; bands++) {
    double rows = (double)ceil_div(j->product->rows, bands);
    double cols = (double)round_up(ceil_div(j->product->cols, workers / bands), TILE_COLS);
    double cost = rows * cols + rows * row_cost + cols * column_cost;
    if (workers / bands > 1 && !swapped)
      cost += rows * cols * (0.05 + 8 / (double)(j->product->depth + 1));
    if (cost <= least) {
      least = cost;
      best = bands;
    }
  }
  return best;
}

static void multiply_output_share(const job *j, worker self) {
  const gemm *p = j->product;
  int bands = row_bands(j, self.count), across = self.count / bands;
  if (self.index >= bands * across)
    return;
  span rows = worker_share((worker){self.index / across, bands}, p->rows,
                           j->plan.method == GEMM_SWAPPED ? LANES : 2);
  span columns = worker_share((worker){self.index % across, across}, p->cols, TILE_COLS);
  gemm part = gemm_columns(gemm_rows(*p, rows), columns);
  gemm_plan plan = j->plan;
  plan.goes_down = across > 1 && plan.method == GEMM_TILES;
  gemm_serial(&part, &plan, j->scratch + self.index * j->worker_floats);
}

static void multiply_share(void *context, worker self) {
  const job *j = context;
  if (self.count == 1)
    gemm_serial(j->product, &j->plan, j->scratch);
  else if (j->partial_floats)
    multiply_depth_share(j, self);
  else
    multiply_output_share(j, self);
}

static void run(const gemm *product, void *memory) {
  job j = job_for(product, threads_count());
  j.scratch = memory;
  threads_run(gemm_cost(product), multiply_share, &j);
}

const gemm_kernels PER_ISA(gemm_kernels) = {scratch, run, GEMM_USES_BLAS};
