#include "kernels/quantize.h"

#include "tests/c/kernels/quant_support.h"

/* The relative L2 error of the naive decoding. */
static double round_trip_error(isa which, quant_format format, const float *values, int64_t count) {
  void *bytes = dirty_scratch((size_t)quant_bytes(format, count));
  quantize_kernels_for(which)->blocks(format, values, count, bytes);
  float *decoded = reference_weights(&(quant_matrix){format, 1, count, bytes});
  double gap = 0, size = 1e-30;
  for (int64_t i = 0; i < count; i++) {
    gap += pow((double)decoded[i] - (double)values[i], 2);
    size += pow((double)values[i], 2);
  }
  free(decoded);
  free(bytes);
  return sqrt(gap / size);
}

/* Evenly spread values, rounded to 2^bits levels, are off by about 2^-bits. */
static void blocks_are_as_exact_as_their_bits_allow(void **state) {
  (void)state;
  static const int bits[QUANT_FORMAT_COUNT] = {[QUANT_Q4_0] = 4, 4, 5, 5, 8, 4, 5, 6};
  for (quant_format format = QUANT_Q4_0; format <= QUANT_Q6_K; format++)
    for (int round = 0; round < 12; round++) {
      int64_t count = round_up(draw_between(200, 1500), quant_block_of(format).values);
      float *values = draw_floats(count);
      /* Centred, all above zero, all below it, and all zero. */
      for (int64_t i = 0; i < count; i++)
        values[i] = (float[]){values[i], values[i] + 3, values[i] - 3, 0}[round % 4];
      double plain = round_trip_error(ISA_PLAIN, format, values, count);
      assert_true(plain < ldexp(1.25, -bits[format]));
      FOR_EACH_ISA(which) {
        assert_true(round_trip_error(which, format, values, count) <= 1.02 * plain);
      }
      free(values);
    }
}

static void integers_round_and_saturate(void **state) {
  (void)state;
  for (int64_t count = 1; count < 40; count++) {
    float *values = draw_floats(count), largest = 0;
    for (int64_t i = 0; i < count; i++)
      largest = fmaxf(largest, fabsf(values[i]));
    FOR_EACH_ISA(which) {
      int8_t *got = dirty_scratch((size_t)count);
      quantize_kernels_for(which)->integers(values, count, 0x1p-4F, 7, got);
      for (int64_t i = 0; i < count; i++)
        assert_near(which, got[i], fminf(fmaxf(rintf(values[i] * 16), -8), 7), 0);
      assert_near(which, quantize_kernels_for(which)->largest_magnitude(values, count), largest, 0);
      free(got);
    }
    values[draw_between(0, count - 1)] = NAN;
    FOR_EACH_ISA(which) {
      assert_true(isinf(quantize_kernels_for(which)->largest_magnitude(values, count)));
    }
    free(values);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(blocks_are_as_exact_as_their_bits_allow),
                                     cmocka_unit_test(integers_round_and_saturate)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
