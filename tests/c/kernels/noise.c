#include "support.h"

#include "kernels/noise.h"

enum { COUNT = 150001 };

static float *noise_on_ones(void (*kernel)(const noise *), noise job) {
  float *y = malloc((size_t)job.count * sizeof *y);
  for (int64_t i = 0; i < job.count; i++)
    y[i] = 1;
  job.x = job.y = y;
  threads_set_count((int)draw_between(1, 3));
  kernel(&job);
  return y;
}

/* The mean of (x[i] - 1) * (y[i] - 1). */
static double covariance(const float *x, const float *y, int64_t count) {
  double total = 0;
  for (int64_t i = 0; i < count; i++)
    total += (x[i] - 1.0) * (y[i] - 1.0);
  return total / (double)count;
}

static void check_statistics(isa which, void (*kernel)(const noise *), double amount,
                             double variance) {
  float *x = noise_on_ones(kernel, (noise){1, 0, COUNT, amount});
  float *other = noise_on_ones(kernel, (noise){2, 0, COUNT, amount});
  double mean = 0;
  for (int64_t i = 0; i < COUNT; i++)
    mean += (double)x[i] / COUNT;
  assert_near(which, (mean - 1) / sqrt(variance), 0, 0.012);
  assert_near(which, covariance(x, x, COUNT) / variance, 1, 0.02);
  assert_near(which, covariance(x, other, COUNT) / variance, 0, 0.012);
  for (int64_t lag = 1; lag <= 65536; lag *= 2)
    assert_near(which, covariance(x, x + lag, COUNT - lag) / variance, 0, 0.015);
  free(other);
  free(x);
}

static void draws_are_fair_and_independent(void **state) {
  (void)state;
  FOR_EACH_ISA(which) {
    check_statistics(which, noise_kernels_for(which)->drop, 0.5, 1);
    check_statistics(which, noise_kernels_for(which)->drop, 0.1, 0.1 / 0.9);
    check_statistics(which, noise_kernels_for(which)->add_normal, 2, 4);
  }
}

static void a_piece_draws_what_the_whole_would(void **state) {
  (void)state;
  const int64_t start = ((int64_t)1 << 32) - 1000;
  for (int drops = 0; drops < 2; drops++) {
    const noise_kernels *plain = &noise_kernels_plain;
    float *whole =
        noise_on_ones(drops ? plain->drop : plain->add_normal, (noise){7, start, COUNT, 0.3});
    FOR_EACH_ISA(which)
    for (int trial = 0; trial < 6; trial++) {
      const noise_kernels *k = noise_kernels_for(which);
      int64_t skipped = draw_between(0, trial % 2 ? COUNT - 1 : 999);
      noise job = {7, start + skipped, draw_between(1, COUNT - skipped), 0.3};
      float *piece = noise_on_ones(drops ? k->drop : k->add_normal, job);
      assert_all_near(which, piece, whole + skipped, job.count, drops ? 0 : 1e-5);
      free(piece);
    }
    free(whole);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(draws_are_fair_and_independent),
                                     cmocka_unit_test(a_piece_draws_what_the_whole_would)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
