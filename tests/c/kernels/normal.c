#include "kernels/normal.h"
#include "support.h"

enum { BLOCKS = 2000, COUNT = BLOCKS * NORMAL_BLOCK, PAIRS = NORMAL_BLOCK / 2 };
static float drawn[COUNT];

static void matches_box_muller_in_doubles(void **state) {
  (void)state;
  const int64_t first = 5;
  FOR_EACH_ISA(which) {
    normal_kernels_for(which)->draw(drawn, 9, first, BLOCKS, 1, 2);
    for (int64_t pair = 0; pair < COUNT / 2; pair++) {
      uint64_t bits = random_at(9, (uint64_t)(first * PAIRS + pair));
      int32_t high = (int32_t)(bits >> 32);
      float uniform = ((float)((uint32_t)bits >> 1) + 0.5F) * 0x1p-31F;
      double radius = 2 * sqrt(-2 * log((double)uniform));
      double angle = M_PI * (high * 0x1p-32 + (high & 1));
      const float *got = drawn + pair / PAIRS * NORMAL_BLOCK + pair % PAIRS;
      assert_near(which, got[0], 1 + radius * cos(angle), 1e-5);
      assert_near(which, got[PAIRS], 1 + radius * sin(angle), 1e-5);
    }
  }
}

static void has_the_moments_of_a_normal(void **state) {
  (void)state;
  static const double moments[] = {0, 1, 0, 3};
  KERNELS(normal)->draw(drawn, 1, 0, BLOCKS, 0, 1);
  for (int power = 1; power <= COUNT_OF(moments); power++) {
    double total = 0;
    for (int i = 0; i < COUNT; i++)
      total += pow(drawn[i], power);
    assert_near(isa_current(), total / COUNT, moments[power - 1], 0.015 * power);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(matches_box_muller_in_doubles),
                                     cmocka_unit_test(has_the_moments_of_a_normal)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
