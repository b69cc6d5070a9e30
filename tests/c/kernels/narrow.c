#include "support.h"

#include "kernels/narrow.h"

static float *round_trip(isa which, float *x, int64_t count, element type) {
  void *packed = malloc((size_t)narrow_bytes(count));
  float *back = malloc((size_t)count * sizeof(float));
  narrow_kernels_for(which)->narrow(packed, x, count, type);
  narrow_kernels_for(which)->widen(back, packed, count, type);
  free(packed);
  return back;
}

static void check_magnitude(int64_t count, float magnitude, element type, double precision) {
  float *x = draw_floats(count);
  for (int64_t i = 0; i < count; i++)
    x[i] *= magnitude;
  float *plain = round_trip(ISA_PLAIN, x, count, type);
  for (int64_t i = 0; i < count; i++)
    assert_true(fabsf(plain[i] - x[i]) <= precision * fmax(fabsf(x[i]), 1e-7 * magnitude));
  FOR_EACH_ISA(which) {
    float *back = round_trip(which, x, count, type);
    assert_memory_equal(back, plain, (size_t)count * sizeof(float));
    free(back);
  }
  free(x), free(plain);
}

static void keeps_its_digits_at_any_magnitude(void **state) {
  (void)state;
  const float magnitudes[] = {0, 1e-25F, 1e-8F, 1, 1e6F, 1e38F};
  for (int i = 0; i < COUNT_OF(magnitudes); i++)
    for (int64_t count = 1; count < 30000; count = count * 11 + 2) {
      threads_set_count((int)draw_between(1, 3));
      check_magnitude(count, magnitudes[i], ELEMENT_F16, 0x1p-11);
      check_magnitude(count, magnitudes[i], ELEMENT_BF16, 0x1p-8);
    }
}

static void infinities_do_not_spoil_their_neighbours(void **state) {
  (void)state;
  float x[] = {-INFINITY, 0.25F, NAN, 6};
  FOR_EACH_ISA(which) {
    float *back = round_trip(which, x, COUNT_OF(x), ELEMENT_F16);
    assert_true(back[0] == x[0] && back[1] == x[1] && isnan(back[2]) && back[3] == x[3]);
    free(back);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(keeps_its_digits_at_any_magnitude),
      cmocka_unit_test(infinities_do_not_spoil_their_neighbours),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
