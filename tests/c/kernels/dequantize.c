#include "tests/c/kernels/quant_support.h"

static span draw_span(int64_t count, int64_t grain) {
  int64_t begin = draw_between(0, count / grain - 1);
  return (span){begin * grain, draw_between(begin + 1, count / grain) * grain};
}

static void check_part(const quant_matrix *w, span rows, span columns) {
  int64_t width = columns.end - columns.begin, stride = width + 1;
  int64_t floats = (rows.end - rows.begin) * stride;
  float *expected = reference_weights(w);
  FOR_EACH_ISA(which) {
    float *got = dirty_scratch((size_t)floats * sizeof(float));
    dequantize_kernels_for(which)->run(w, rows, columns, got, stride);
    const float *corner = expected + rows.begin * w->cols + columns.begin;
    for (int64_t i = 0; i < floats; i++)
      if (i % stride == width)
        assert_true(isnan(got[i]));
      else
        assert_near(which, got[i], corner[i / stride * w->cols + i % stride], 0);
    free(got);
  }
  free(expected);
}

static void any_part_equals_the_naive_decoding(void **state) {
  (void)state;
  for (quant_format format = 0; format < QUANT_FORMAT_COUNT; format++)
    for (int round = 0; round < 12; round++) {
      int64_t block = format == QUANT_INT4 ? 1 : quant_block_of(format).values;
      int64_t cols = round_up(draw_between(1, 600), max64(block, round % 4 ? 1 : QUANT_BLOCK));
      quant_matrix w = draw_weights(format, draw_between(1, 35), cols);
      check_part(&w, draw_span(w.rows, 1), round % 2 ? draw_span(cols, block) : (span){0, cols});
      free_weights(w);
    }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(any_part_equals_the_naive_decoding)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
