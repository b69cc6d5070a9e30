#include "kernels/channel_norm.h"
#include "kernels/row_norm.h"

#include "support.h"

static const float EPS = 1e-3F;

/* Row norms are the case of one row in each set and one group. */
typedef struct {
  int64_t sets, rows, channels, group_size, count;
  bool centred;
  float *x, *dy, *weight, *bias, *residual;
  double *y, *dx, *d_weight, *d_bias;
} problem;

static problem draw_problem(int64_t sets, int64_t rows, int64_t channels, int64_t group_size) {
  int64_t count = sets * rows * channels;
  double *results = calloc((size_t)(2 * count + 2 * channels), sizeof(double));
  return (problem){sets,
                   rows,
                   channels,
                   group_size,
                   count,
                   true,
                   .x = draw_floats(count),
                   .dy = draw_floats(count),
                   .weight = draw() % 4 ? draw_floats(channels) : NULL,
                   .bias = draw() % 4 ? draw_floats(channels) : NULL,
                   .residual = draw() % 2 ? draw_floats(count) : NULL,
                   .y = results,
                   .dx = results + count,
                   .d_weight = results + 2 * count,
                   .d_bias = results + 2 * count + channels};
}

static void free_problem(problem *p) {
  void *blocks[] = {p->x, p->dy, p->weight, p->bias, p->residual, p->y};
  for (int i = 0; i < COUNT_OF(blocks); i++)
    free(blocks[i]);
}

#define FOR_GROUP(p, start, first, c, i)                                                           \
  for (int64_t row = 0; row < (p)->rows; row++)                                                    \
    for (int64_t c = (first), i = (start) + row * (p)->channels + c;                               \
         c < (first) + (p)->group_size; c++, i++)

static void solve_group(const problem *p, int64_t start, int64_t first) {
  double count = (double)(p->rows * p->group_size), mean = 0, variance = 0, level = 0, slope = 0;
  FOR_GROUP(p, start, first, c, i) mean += p->centred ? p->x[i] / count : 0;
  FOR_GROUP(p, start, first, c, i) variance += (p->x[i] - mean) * (p->x[i] - mean) / count;
  double inverse = 1 / sqrt(variance + EPS);
  FOR_GROUP(p, start, first, c, i) {
    double unit = (p->x[i] - mean) * inverse, weight = p->weight ? p->weight[c] : 1;
    p->y[i] = unit * weight + (p->bias ? p->bias[c] : 0);
    p->dx[i] = p->dy[i] * weight;
    p->d_weight[c] += p->dy[i] * unit;
    p->d_bias[c] += p->dy[i];
    level += p->centred ? p->dx[i] / count : 0;
    slope += p->dx[i] * unit / count;
  }
  FOR_GROUP(p, start, first, c, i)
  p->dx[i] = (p->dx[i] - level - (p->x[i] - mean) * inverse * slope) * inverse;
}

static void solve(const problem *p) {
  for (int64_t start = 0; start < p->count; start += p->rows * p->channels)
    for (int64_t first = 0; first < p->channels; first += p->group_size)
      solve_group(p, start, first);
}

static channel_norm measured(isa which, const problem *p, float *statistics, void **scratch) {
  int64_t each = p->sets * p->channels;
  channel_norm norm = {p->sets,    p->rows,           p->channels, p->group_size, p->x,
                       statistics, statistics + each, p->weight,   p->bias};
  *scratch = dirty_scratch(channel_norm_kernels_for(which)->scratch(&norm, threads_count()));
  channel_norm_kernels_for(which)->measure(&norm, EPS, statistics + 2 * each, *scratch);
  return norm;
}

static void check_channel_norm(isa which, const problem *p) {
  const channel_norm_kernels *kernels = channel_norm_kernels_for(which);
  float *statistics = draw_floats(3 * p->sets * p->channels), *y = draw_floats(p->count);
  float *dx = copy_floats(p->dy, p->count), *d_vectors = draw_floats(2 * p->channels);
  float *scale = draw_floats(p->channels), *shift = draw_floats(p->channels);
  void *scratch;
  channel_norm norm = measured(which, p, statistics, &scratch);
  kernels->apply(&norm, &(epilogue){scale, shift, p->residual, true, -1, 1}, y, scratch);
  for (int64_t i = 0; i < p->count; i++) {
    double finished = p->y[i] * scale[i % p->channels] + shift[i % p->channels];
    finished += p->residual ? p->residual[i] : 0;
    assert_near(which, y[i], finished < -1 ? -1 : finished > 1 ? 1 : finished, 1e-5);
  }
  channel_norm_gradients d = {dx, .dx = dx, d_vectors, d_vectors + p->channels};
  kernels->backward(&norm, &d, scratch);
  assert_all_near(which, dx, p->dx, p->count, 1e-4);
  assert_all_near(which, d_vectors, p->d_weight, 2 * p->channels, 2e-4);
  void *blocks[] = {statistics, y, dx, d_vectors, scale, shift, scratch};
  for (int i = 0; i < COUNT_OF(blocks); i++)
    free(blocks[i]);
}

static void channel_norm_matches_the_reference(void **state) {
  (void)state;
  for (int round = 0; round < 45; round++) {
    threads_set_count(1 + round % 3);
    int64_t group_size = round % 2 ? draw_between(1, 5) : 1;
    int64_t channels = group_size * draw_between(1, round % 5 ? 20 : 300);
    int64_t sets = round % 2 ? draw_between(1, 5) : 1;
    int64_t rows = draw_between(1, round % 4 == 3 ? 5 : 1 + 40000 / (channels * sets));
    problem p = draw_problem(sets, rows, channels, group_size);
    solve(&p);
    FOR_EACH_ISA(which) check_channel_norm(which, &p);
    free_problem(&p);
  }
}

static void the_remade_mask_is_the_forward_one(void **state) {
  (void)state;
  problem p = draw_problem(1, 1501, 11, 1);
  float statistics[3 * 11];
  FOR_EACH_ISA(which) {
    const channel_norm_kernels *kernels = channel_norm_kernels_for(which);
    float *masked = draw_floats(p.count), *remade = draw_floats(p.count);
    void *scratch;
    channel_norm norm = measured(which, &p, statistics, &scratch);
    kernels->apply(&norm, &(epilogue){0}, masked, scratch);
    /* Bounds that outputs meet exactly. */
    float low = fminf(masked[5], masked[700]), high = fmaxf(masked[5], masked[700]);
    for (int64_t i = 0; i < p.count; i++)
      masked[i] = masked[i] > low && masked[i] < high ? p.dy[i] : 0;
    kernels->backward(&norm, &(channel_norm_gradients){masked, .dx = masked}, scratch);
    kernels->backward(&norm, &(channel_norm_gradients){p.dy, true, low, high, remade}, scratch);
    assert_all_near(which, remade, masked, p.count, 0);
    free(masked), free(remade), free(scratch);
  }
  free_problem(&p);
}

static void statistics_survive_a_large_mean(void **state) {
  (void)state;
  enum { ROWS = 100000 };
  problem p = draw_problem(1, ROWS, 3, 1);
  for (int64_t row = 0; row < ROWS; row++) {
    p.x[3 * row] = row % 2 ? 100001 : 99999;
    p.x[3 * row + 1] = 0.3F;
  }
  p.x[3 * 77 + 2] = NAN;
  FOR_EACH_ISA(which) {
    float statistics[3][3];
    void *scratch;
    measured(which, &p, statistics[0], &scratch);
    assert_near(which, statistics[0][0], 100000, 1e-7);
    assert_near(which, statistics[2][0], ROWS / (ROWS - 1.0), 1e-6);
    assert_near(which, statistics[0][1], 0.3F, 0);
    assert_near(which, statistics[2][1], 0, 1e-12);
    assert_true(isnan(statistics[0][2]) && isnan(statistics[1][2]));
    free(scratch);
  }
  free_problem(&p);
}

static void check_row_norm(isa which, const problem *p) {
  const row_norm_kernels *kernels = row_norm_kernels_for(which);
  float *y = copy_floats(p->x, p->count), *dx = copy_floats(p->dy, p->count);
  float *d_vectors = draw_floats(2 * p->channels);
  void *scratch = dirty_scratch(kernels->backward_scratch(p->channels, threads_count()));
  row_norm norm = {p->sets, p->channels, p->centred, EPS, y, p->weight, p->bias};
  row_norm_gradients d = {dx, {.residual = p->residual}, dx, d_vectors, d_vectors + p->channels};
  kernels->backward(&norm, &d, scratch);
  kernels->forward(&norm, y);
  assert_all_near(which, y, p->y, p->count, 1e-5);
  for (int64_t i = 0; i < p->count; i++)
    assert_near(which, dx[i], p->dx[i] + (p->residual ? p->residual[i] : 0), 1e-4);
  assert_all_near(which, d_vectors, p->d_weight, 2 * p->channels, 1e-4);
  free(y), free(dx), free(d_vectors), free(scratch);
}

static void row_norm_matches_the_reference(void **state) {
  (void)state;
  for (int round = 0; round < 36; round++) {
    threads_set_count(1 + round % 3);
    int64_t width = round < 20 ? round + 1 : draw_between(21, 300);
    problem p = draw_problem(draw_between(1, 150), 1, width, width);
    p.centred = round % 2;
    solve(&p);
    FOR_EACH_ISA(which) check_row_norm(which, &p);
    free_problem(&p);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(channel_norm_matches_the_reference),
      cmocka_unit_test(the_remade_mask_is_the_forward_one),
      cmocka_unit_test(statistics_survive_a_large_mean),
      cmocka_unit_test(row_norm_matches_the_reference),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
