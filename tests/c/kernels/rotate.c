#include "kernels/rotate.h"
#include "tests/c/kernels/support.h"

static void naive(const rotation *turn, int64_t count, const float *x, const float *angles,
                  double *y) {
  int64_t size = turn->head_size, apart = turn->interleaved ? 1 : size / 2;
  for (int64_t head = 0; head < count; head += size)
    for (int64_t pair = 0; pair < size / 2; pair++) {
      int64_t first = turn->interleaved ? 2 * pair : pair, at = head + first;
      const float *angle = angles + head / size / turn->heads % turn->steps * size + first;
      double cosine = angle[0], sine = turn->backward ? -angle[apart] : angle[apart];
      y[at] = x[at] * cosine - x[at + apart] * sine;
      y[at + apart] = x[at + apart] * cosine + x[at] * sine;
    }
}

static void pairs_turn_in_place(void **state) {
  (void)state;
  for (int trial = 0; trial < 80; trial++) {
    rotation turn = {draw_between(1, 4),      draw_between(1, 40), draw_between(1, 5),
                     2 * draw_between(1, 35), trial & 1,           trial & 2};
    int64_t count = turn.samples * turn.steps * turn.heads * turn.head_size;
    float *x = draw_floats(count), *angles = draw_floats(turn.steps * turn.head_size);
    double *expected = calloc((size_t)count, sizeof(double));
    naive(&turn, count, x, angles, expected);
    threads_set_count(trial % 3 + 1);
    FOR_EACH_ISA(which) {
      float *y = copy_floats(x, count);
      rotate_kernels_for(which)->run(&turn, y, angles, y);
      assert_all_near(which, y, expected, count, 1e-6);
      free(y);
    }
    free(x), free(angles), free(expected);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(pairs_turn_in_place)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
