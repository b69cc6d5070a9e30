#include "kernels/row_norm.h"

#include "kernels/threads.h"
#include "kernels/vector/vec_epilogue.h"
#include "kernels/vector/vec_rows.h"

/* Rows go side by side, so that their sums do not wait on one another. */
enum { ROWS_AT_ONCE = 4, ROW_COST = 60 };

#define FOR_ROWS(i, rows) UNROLL for (int i = 0; i < (rows); i++)

typedef struct {
  const row_norm *norm;
  float *y;
  const row_norm_gradients *d;
  float *scratch;
} job;

/* Asks for the rows after those from `row`, in address order, at the pace of the column `at`. */
INLINE void fetch_next_rows(const row_norm *n, const float *all, int64_t row, int64_t at) {
  const float *next = all + (row + ROWS_AT_ONCE) * n->width + at * ROWS_AT_ONCE;
  UNROLL for (int i = 0; i < ROWS_AT_ONCE * LANES; i += CACHE_LINE / sizeof(float))
      __builtin_prefetch(next + i);
}

/* Row i starts at x + i * width. */
INLINE void take_means(const row_norm *n, const float *x, int rows, float *means) {
  vec sums[ROWS_AT_ONCE] = {0};
  if (n->centred)
    FOR_VECTORS(at, left, n->width,
                FOR_ROWS(i, rows) sums[i] += vec_load_upto(x + i * n->width + at, left));
  FOR_ROWS(i, rows) means[i] = vec_sum(sums[i]) / (float)n->width;
}

INLINE vec deviation_at(const float *x, float mean, int64_t left) {
  return vec_keep_upto(vec_load_upto(x, left) - mean, left);
}

INLINE float inverse_deviation(const row_norm *n, vec squares) {
  return 1 / sqrtf(vec_sum(squares) / (float)n->width + n->eps);
}

INLINE void normalise(const row_norm *n, int64_t row, int rows, float *y) {
  const float *x = n->x + row * n->width;
  float means[ROWS_AT_ONCE], inverses[ROWS_AT_ONCE];
  vec squares[ROWS_AT_ONCE] = {0};
  take_means(n, x, rows, means);
  FOR_VECTORS(at, left, n->width, {
    FOR_ROWS(i, rows) {
      vec d = deviation_at(x + i * n->width + at, means[i], left);
      squares[i] = vec_fma(d, d, squares[i]);
}
});
FOR_ROWS(i, rows) inverses[i] = inverse_deviation(n, squares[i]);
FOR_VECTORS(at, left, n->width, {
  vec weight = vec_load_or(n->weight, at, left, 1), bias = vec_load_or(n->bias, at, left, 0);
  fetch_next_rows(n, n->x, row, at);
  fetch_next_rows(n, y, row, at);
  FOR_ROWS(i, rows) {
    vec unit = (vec_load_upto(x + i * n->width + at, left) - means[i]) * inverses[i];
    vec_store_upto(y + (row + i) * n->width + at, vec_fma(unit, weight, bias), left);
  }
});
}

static void forward_task(void *context, worker self) {
  const job *j = context;
  const row_norm n = *j->norm;
  float *y = j->y;
  span rows = worker_share(self, n.rows, ROWS_AT_ONCE);
  int64_t row = rows.begin;
  for (; row + ROWS_AT_ONCE <= rows.end; row += ROWS_AT_ONCE)
    normalise(&n, row, ROWS_AT_ONCE, y);
  for (; row < rows.end; row++)
    normalise(&n, row, 1, y);
}

/* With unit = (x - mean) * inverse: dx = dy * weight * inverse - unit * slope - level. */
typedef struct {
  float mean, inverse, slope, level;
} row_slopes;

INLINE void take_slopes(const row_norm *n, const float *x, const float *dy, int rows,
                        row_slopes *slopes) {
  float means[ROWS_AT_ONCE], per_element = 1 / (float)n->width;
  vec squares[ROWS_AT_ONCE] = {0}, sums[ROWS_AT_ONCE] = {0}, products[ROWS_AT_ONCE] = {0};
  take_means(n, x, rows, means);
  FOR_VECTORS(at, left, n->width, {
    vec weight = vec_load_or(n->weight, at, left, 1);
    FOR_ROWS(i, rows) {
      vec d = deviation_at(x + i * n->width + at, means[i], left);
      vec g = vec_load_upto(dy + i * n->width + at, left) * weight;
      squares[i] = vec_fma(d, d, squares[i]);
      products[i] = vec_fma(g, d, products[i]);
      sums[i] += g;
    }
  });
  FOR_ROWS(i, rows) {
    float inverse = inverse_deviation(n, squares[i]), pull = inverse * per_element;
    slopes[i] = (row_slopes){means[i], inverse, vec_sum(products[i]) * inverse * pull,
                             n->centred ? vec_sum(sums[i]) * pull : 0};
  }
}

/* A worker's part of the weights' gradients, padded to whole vectors. */
typedef struct {
  float *weight, *bias;
} partial_gradients;

INLINE void differentiate(const row_norm *n, const row_norm_gradients *d, int64_t row, int rows,
                          partial_gradients partial) {
  row_slopes slopes[ROWS_AT_ONCE];
  take_slopes(n, n->x + row * n->width, d->dy + row * n->width, rows, slopes);
  FOR_VECTORS(at, left, n->width, {
    vec weight = vec_load_or(n->weight, at, left, 1);
    vec d_weight = vec_load(partial.weight + at), d_bias = vec_load(partial.bias + at);
    fetch_next_rows(n, n->x, row, at);
    fetch_next_rows(n, d->dy, row, at);
    if (d->finish.residual)
      fetch_next_rows(n, d->finish.residual, row, at);
    FOR_ROWS(i, rows) {
      int64_t place = (row + i) * n->width + at;
      vec dy = vec_load_upto(d->dy + place, left);
      vec unit = (vec_load_upto(n->x + place, left) - slopes[i].mean) * slopes[i].inverse;
      vec dx = dy * weight * slopes[i].inverse - (unit * slopes[i].slope + slopes[i].level);
      if (d->dx)
        vec_store_upto(d->dx + place, vec_finish(&d->finish, dx, at, place, left), left);
      d_weight = vec_fma(dy, unit, d_weight);
      d_bias += dy;
    }
    vec_store(partial.weight + at, d_weight);
    vec_store(partial.bias + at, d_bias);
  });
}

static int64_t pitch_of(int64_t width) {
  return round_up(width, CACHE_LINE / sizeof(float));
}

static size_t backward_scratch(int64_t width, int threads) {
  return (size_t)(2 * pitch_of(width) * threads) * sizeof(float);
}

static void gather_gradient(float *to, const float *partials, int64_t width, int workers) {
  if (!to)
    return;
  memset(to, 0, (size_t)width * sizeof *to);
  add_runs(to, partials, width, workers, 2 * pitch_of(width));
}

static void backward_task(void *context, worker self) {
  const job *j = context;
  const row_norm n = *j->norm;
  const row_norm_gradients d = *j->d;
  int64_t pitch = pitch_of(n.width);
  float *mine = memset(j->scratch + 2 * pitch * self.index, 0, backward_scratch(n.width, 1));
  partial_gradients partial = {mine, mine + pitch};
  span rows = worker_share(self, n.rows, ROWS_AT_ONCE);
  int64_t row = rows.begin;
  for (; row + ROWS_AT_ONCE <= rows.end; row += ROWS_AT_ONCE)
    differentiate(&n, &d, row, ROWS_AT_ONCE, partial);
  for (; row < rows.end; row++)
    differentiate(&n, &d, row, 1, partial);
  threads_barrier(self);
  if (self.index == 0) {
    gather_gradient(d.d_weight, partial.weight, n.width, self.count);
    gather_gradient(d.d_bias, partial.bias, n.width, self.count);
  }
}

static int64_t cost_of(const row_norm *norm) {
  return norm->rows * (ROW_COST + 3 * norm->width);
}

static void forward(const row_norm *norm, float *y) {
  threads_run(cost_of(norm), forward_task, &(job){norm, y});
}

static void backward(const row_norm *norm, const row_norm_gradients *d, void *scratch) {
  threads_run(cost_of(norm), backward_task, &(job){norm, NULL, d, scratch});
}

const row_norm_kernels PER_ISA(row_norm_kernels) = {forward, backward_scratch, backward};
