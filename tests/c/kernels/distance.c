#include "kernels/distance.h"
#include "tests/c/kernels/support.h"

static double naive(const float *a, const float *b, int64_t width) {
  double squares = 0;
  for (int64_t i = 0; i < width; i++)
    squares += ((double)a[i] - b[i]) * ((double)a[i] - b[i]);
  return sqrt(squares);
}

static void distances_are_euclidean(void **state) {
  (void)state;
  for (int trial = 0; trial < 60; trial++) {
    int64_t points = draw_between(1, 40), centres = draw_between(1, 30),
            width = draw_between(1, trial % 2 ? 20 : 300);
    float *x = draw_floats(points * width), *c = draw_floats(centres * width);
    memcpy(c, x, (size_t)width * sizeof(float));
    threads_set_count(trial % 3 + 1);
    FOR_EACH_ISA(which) {
      float *got = draw_floats(points * centres);
      distance_kernels_for(which)->run(&(distance_job){points, centres, width, x, c, got});
      assert_true(got[0] == 0);
      for (int64_t i = 0; i < points * centres; i++)
        assert_near(which, got[i], naive(x + i / centres * width, c + i % centres * width, width),
                    1e-6);
      free(got);
    }
    free(x), free(c);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(distances_are_euclidean)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
