#include "kernels/pool.h"
#include "tests/c/kernels/support.h"

static pool_axis draw_axis(int trial) {
  bool halves = trial % 3 == 0;
  int64_t size = halves ? 2 : trial % 20 == 1 ? 17 : draw_between(1, 4);
  pool_axis a = {.size = size, .stride = halves ? 2 : draw_between(1, 3)};
  a.before = a.after = halves ? 0 : draw_between(0, size / 2);
  a.in = size + draw_between(0, 12);
  a.out = (a.in + 2 * a.before - size + (trial % 5 ? 0 : a.stride - 1)) / a.stride + 1;
  a.out -= (a.out - 1) * a.stride >= a.in + a.before;
  return a;
}

static pool_shape draw_shape(int trial) {
  threads_set_count((int)draw_between(1, 3));
  pool_shape s = {draw_between(1, 5), draw_between(1, trial % 4 || trial % 20 == 1 ? 17 : 80)};
  s.y = draw_axis(trial);
  s.x = draw_axis(trial);
  return s;
}

static int64_t input_count(const pool_shape *s) {
  return s->samples * s->y.in * s->x.in * s->channels;
}

static int64_t output_count(const pool_shape *s) {
  return s->samples * s->y.out * s->x.out * s->channels;
}

/* Of the input at that row and column, in the sample and channel of output `index`. */
static int64_t input_index(const pool_shape *s, int64_t index, int64_t row, int64_t col) {
  int64_t sample = index / s->channels / s->x.out / s->y.out;
  return ((sample * s->y.in + row) * s->x.in + col) * s->channels + index % s->channels;
}

static void naive_max(const max_pool *pool, const float *x, const float *dy, float *y, float *dx) {
  const pool_shape *s = &pool->shape;
  memset(dx, 0, (size_t)input_count(s) * sizeof(float));
  for (int64_t o = 0; o < output_count(s); o++) {
    span rows = pool_window(&s->y, o / s->channels / s->x.out % s->y.out);
    span cols = pool_window(&s->x, o / s->channels % s->x.out);
    int64_t best = input_index(s, o, rows.begin, cols.begin);
    for (int64_t row = rows.begin; row < rows.end; row++)
      for (int64_t col = cols.begin; col < cols.end; col++) {
        int64_t at = input_index(s, o, row, col);
        best = x[at] > x[best] || isnan(x[at]) ? at : best;
      }
    y[o] = x[best];
    if (!pool->clamps || (y[o] > pool->low && y[o] < pool->high))
      dx[best] += dy[o];
    else if (!isnan(y[o]))
      y[o] = y[o] <= pool->low ? pool->low : pool->high;
  }
}

static void check_max(const max_pool *pool) {
  int64_t ins = input_count(&pool->shape), outs = output_count(&pool->shape);
  float *x = draw_floats(ins), *dy = draw_floats(outs), *y = draw_floats(outs),
        *dx = draw_floats(ins);
  for (int64_t i = 0; i < ins; i++) /* few values, so that ties are common */
    x[i] = draw() % 500 == 0 ? NAN : draw() % 9 == 0 ? -INFINITY : floorf(x[i] * 4);
  naive_max(pool, x, dy, y, dx);
  FOR_EACH_ISA(which) {
    float *got_y = draw_floats(outs), *got_dx = draw_floats(ins);
    void *places = malloc((size_t)outs * (places_fit_bytes(&pool->shape) ? 1 : 4));
    max_pool_kernels_for(which)->forward(pool, x, got_y, NULL);
    assert_memory_equal(got_y, y, outs * sizeof(float));
    max_pool_kernels_for(which)->forward(pool, x, got_y, places);
    assert_memory_equal(got_y, y, outs * sizeof(float));
    max_pool_kernels_for(which)->backward(pool, dy, places, got_dx);
    assert_all_near(which, got_dx, dx, ins, 1e-5);
    free(got_y), free(got_dx), free(places);
  }
  free(x), free(dy), free(y), free(dx);
}

static void max_pooling_takes_the_first_maximum_or_nan(void **state) {
  (void)state;
  for (int trial = 0; trial < 240; trial++)
    check_max(&(max_pool){draw_shape(trial), draw() % 2, 0, 3});
  const pool_axis whole = {.in = 17, .out = 1, .size = 17, .stride = 1};
  check_max(&(max_pool){{5, 35, whole, whole}, false});
  check_max(&(max_pool){{5, 35, whole, whole}, true, 0, 4});
}

/* Input i's share of output o. */
static double share(resample_method method, const pool_axis *a, int64_t o, int64_t i) {
  double ratio = (double)a->in / (double)a->out, at = (double)i;
  if (method == RESAMPLE_NEAREST)
    return o * a->in / a->out == i;
  if (method == RESAMPLE_LINEAR)
    return fmax(0,
                1 - fabs(at - fmin(fmax(((double)o + 0.5) * ratio - 0.5, 0), (double)a->in - 1)));
  int64_t first = o * a->stride - a->before, end = min64(first + a->size, a->in + a->after);
  if (method == RESAMPLE_ADAPTIVE_AVERAGE)
    first = o * a->in / a->out, end = ceil_div((o + 1) * a->in, a->out);
  if (method == RESAMPLE_AVERAGE)
    first = max64(first, 0), end = min64(end, a->in);
  return (i >= first && i < end) / (double)(end - first);
}

static void naive_resample(const resampling *job, const float *from, double *to) {
  const pool_shape *s = &job->shape;
  for (int64_t o = 0; o < output_count(s); o += s->channels)
    for (int64_t row = 0; row < s->y.in; row++) {
      double down = share(job->method, &s->y, o / s->channels / s->x.out % s->y.out, row);
      for (int64_t col = 0; down != 0 && col < s->x.in; col++) {
        double weight = down * share(job->method, &s->x, o / s->channels % s->x.out, col);
        int64_t i = input_index(s, o, row, col);
        for (int64_t c = 0; weight != 0 && c < s->channels; c++)
          to[(job->backward ? i : o) + c] += weight * from[(job->backward ? o : i) + c];
      }
    }
}

static void check_resample(const resampling *job) {
  int64_t ins = input_count(&job->shape), outs = output_count(&job->shape);
  int64_t count = job->backward ? ins : outs;
  float *from = draw_floats(ins + outs - count);
  double *expected = calloc((size_t)count, sizeof(double));
  naive_resample(job, from, expected);
  FOR_EACH_ISA(which) {
    float *got = draw_floats(count);
    void *scratch = dirty_scratch(resample_scratch(job));
    resample_kernels_for(which)->run(job, from, got, scratch);
    assert_all_near(which, got, expected, count, 1e-5);
    free(got), free(scratch);
  }
  free(from), free(expected);
}

static void resampling_matches_its_weights(void **state) {
  (void)state;
  for (int trial = 0; trial < 240; trial++) {
    resampling job = {draw_shape(trial), draw() % (RESAMPLE_LINEAR + 1), draw() % 2};
    if (job.method >= RESAMPLE_ADAPTIVE_AVERAGE) {
      job.shape.y.out = draw_between(1, 20);
      job.shape.x.out = draw_between(1, 20);
    }
    check_resample(&job);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(max_pooling_takes_the_first_maximum_or_nan),
                                     cmocka_unit_test(resampling_matches_its_weights)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
