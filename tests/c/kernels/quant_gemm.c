#include "kernels/quant_gemm.h"

#include "tests/c/kernels/quant_support.h"

/* Each part's errors are judged beside the size that its sums would have without cancelling. */
typedef struct {
  double value, squares;
} exact_sum;

static void add_product(exact_sum *sum, double a, double b) {
  sum->value += a * b;
  sum->squares += a * a * b * b;
}

static epilogue draw_epilogue(int64_t cols, int64_t floats) {
  return (epilogue){draw() % 2 ? draw_floats(cols) : NULL,
                    draw() % 2 ? draw_floats(cols) : NULL,
                    draw() % 2 ? draw_floats(floats) : NULL,
                    draw() % 4 == 0,
                    -3,
                    5};
}

static void free_epilogue(epilogue finish) {
  free((void *)finish.scale);
  free((void *)finish.bias);
  free((void *)finish.residual);
}

static void check_result(isa which, float got, exact_sum sum, const epilogue *finish,
                         int64_t column, int64_t place, double tolerance) {
  double expected = sum.value * (finish->scale ? finish->scale[column] : 1) +
                    (finish->bias ? finish->bias[column] : 0) +
                    (finish->residual ? finish->residual[place] : 0);
  if (finish->clamps)
    expected = fmin(fmax(expected, finish->low), finish->high);
  if (!(fabs(got - expected) <= tolerance * sqrt(sum.squares) + 2e-5 * (1 + fabs(expected))))
    fail_msg("%s: got %g, expected %g", isa_name(which), got, expected);
}

static void run_forward(isa which, const quant_forward *p, bool lean) {
  const quant_gemm_kernels *kernels = quant_gemm_kernels_for(which);
  void *scratch = dirty_scratch(kernels->forward_scratch(p, threads_count(), lean));
  kernels->forward(p, scratch, lean);
  free(scratch);
}

static void run_backward(isa which, const quant_backward *p, bool lean) {
  const quant_gemm_kernels *kernels = quant_gemm_kernels_for(which);
  void *scratch = dirty_scratch(kernels->backward_scratch(p, threads_count(), lean));
  kernels->backward(p, scratch, lean);
  free(scratch);
}

/* Rounding leaves these as they are (the largest is 127 steps, and no pair is more), so the forward
 * product must be exact. */
static float *draw_whole_inputs(int64_t rows, int64_t stride) {
  float *x = draw_floats(rows * stride), scale = 1;
  for (int64_t i = 0; i < rows * stride; i++) {
    bool starts_run = i % stride % QUANT_BLOCK == 0;
    if (starts_run)
      scale = ldexpf(1, -(int)draw_between(6, 9));
    x[i] = scale * (starts_run ? copysignf(127, x[i]) : roundf(63 * x[i]));
    if (i % stride % QUANT_BLOCK == 1)
      x[i] = 0;
  }
  return x;
}

static void check_forward_part(isa which, const quant_forward *p, const quant_output *part) {
  const quant_matrix *w = &part->weights;
  float *weights = reference_weights(w);
  for (int64_t row = 0; row < p->rows; row++) {
    for (int64_t column = 0; column < w->rows; column++) {
      exact_sum sum = {0};
      for (int64_t k = 0; k < w->cols; k++)
        add_product(&sum, p->x[row * p->x_stride + k], weights[column * w->cols + k]);
      int64_t place = row * part->y_stride + column;
      check_result(which, part->y[place], sum, &part->finish, column, place, 1e-4);
    }
    for (int64_t column = w->rows; column < part->y_stride; column++)
      assert_true(isnan(part->y[row * part->y_stride + column]));
  }
  free(weights);
}

static void check_forward(quant_forward *p) {
  FOR_EACH_ISA(which) {
    for (int i = 0; i < p->count; i++)
      p->parts[i].y = dirty_scratch((size_t)(p->rows * p->parts[i].y_stride) * sizeof(float));
    run_forward(which, p, draw() % 2);
    for (int i = 0; i < p->count; i++) {
      check_forward_part(which, p, &p->parts[i]);
      free(p->parts[i].y);
    }
  }
  for (int i = 0; i < p->count; i++) {
    free_weights(p->parts[i].weights);
    free_epilogue(p->parts[i].finish);
  }
  free((void *)p->x);
}

/* A width that suits the format, and now and then needs several slabs. */
static int64_t draw_width(quant_format format, bool wide) {
  int64_t block = format == QUANT_INT4 ? 1 : quant_block_of(format).values;
  if (block == 1 && draw() % 2)
    block = QUANT_BLOCK;
  return round_up(wide ? draw_between(1025, 1300) : draw_between(1, 300), block);
}

static quant_format draw_format(int64_t cols) {
  for (;;) {
    quant_format format = (quant_format)(draw() % QUANT_FORMAT_COUNT);
    if (format == QUANT_INT4 || cols % quant_block_of(format).values == 0)
      return format;
  }
}

static const int64_t heights[] = {1, 2, 3, 4, 6, 16, 19, 133};

static void forward_is_exact_on_whole_inputs(void **state) {
  (void)state;
  for (quant_format format = 0; format < QUANT_FORMAT_COUNT; format++)
    for (int round = 0; round < COUNT_OF(heights); round++) {
      threads_set_count((int)draw_between(1, 3));
      int64_t rows = heights[round], cols = draw_width(format, rows == 1 || rows == 19);
      quant_forward p = {rows, .x_stride = cols + draw_between(0, 2)};
      p.x = draw_whole_inputs(rows, p.x_stride);
      p.count = rows > 16 ? (int)draw_between(1, 2) : (int)draw_between(1, QUANT_MOST_PARTS);
      for (int i = 0; i < p.count; i++) {
        int64_t outputs = draw_between(1, rows > 16 ? 40 : 90), stride = outputs + i % 2;
        p.parts[i] = (quant_output){draw_weights(i ? draw_format(cols) : format, outputs, cols),
                                    NULL, stride, draw_epilogue(outputs, rows * stride)};
      }
      check_forward(&p);
    }
}

static void forward_sums_never_overflow(void **state) {
  (void)state;
  enum { COLS = 256, OUTPUTS = 3 };
  static const uint16_t fills[] = {0x0000, 0xffff, 0x00ff, 0x8080, 0x7f7f, 0x7f80};
  static const float pairs[][2] = {{1, 1}, {-1, -1}, {1, -1}, {-1, 1}};
  for (quant_format format = QUANT_Q4_0; format < QUANT_FORMAT_COUNT; format++)
    for (int round = 0; round < 2 * COUNT_OF(fills); round++) {
      int64_t rows = round % 2 ? 4 : 17;
      float *x = draw_floats(rows * COLS);
      for (int64_t i = 0; i < rows * COLS; i++)
        x[i] = pairs[i / COLS % 4][i % 2];
      quant_matrix w = draw_weights(format, OUTPUTS, COLS);
      for (int64_t i = 0; i < quant_bytes(format, OUTPUTS * COLS) / 2; i++)
        ((uint16_t *)w.data)[i] = fills[round / 2];
      draw_block_scales(&w);
      check_forward(&(quant_forward){rows, x, COLS, 1, {{w, NULL, OUTPUTS}}});
    }
}

/* Adds the part's products to `sums`. */
static void add_backward_part(const quant_backward *p, const quant_gradient *part,
                              exact_sum *sums) {
  const quant_matrix *w = &part->weights;
  float *weights = reference_weights(w);
  for (int64_t row = 0; row < p->rows; row++)
    for (int64_t k = 0; k < w->rows; k++)
      for (int64_t column = 0; column < w->cols; column++)
        add_product(&sums[row * w->cols + column], part->dy[row * part->dy_stride + k],
                    weights[k * w->cols + column]);
  free(weights);
}

static exact_sum *exact_backward(const quant_backward *p) {
  exact_sum *sums = calloc((size_t)(p->rows * p->parts[0].weights.cols), sizeof *sums);
  for (int i = 0; i < p->count; i++)
    add_backward_part(p, &p->parts[i], sums);
  return sums;
}

static void free_backward(const quant_backward *p) {
  for (int i = 0; i < p->count; i++) {
    free_weights(p->parts[i].weights);
    free((void *)p->parts[i].dy);
  }
  free_epilogue(p->finish);
}

static void check_backward(quant_backward *p) {
  int64_t cols = p->parts[0].weights.cols, floats = p->rows * p->dx_stride;
  float *before = draw_floats(floats), *plain = NULL;
  exact_sum *sums = exact_backward(p);
  FOR_EACH_ISA(which) {
    float *lean = p->dx = copy_floats(before, floats);
    run_backward(which, p, true);
    p->dx = copy_floats(before, floats);
    run_backward(which, p, false);
    assert_memory_equal(lean, p->dx, (size_t)floats * sizeof(float));
    plain = plain ? plain : copy_floats(lean, floats);
    for (int64_t place = 0; place < floats; place++) {
      int64_t column = place % p->dx_stride;
      if (column >= cols) {
        assert_true(p->dx[place] == before[place]);
        continue;
      }
      exact_sum sum = sums[place / p->dx_stride * cols + column];
      sum.value += p->accumulate ? before[place] : 0;
      check_result(which, p->dx[place], sum, &p->finish, column, place, 0.12);
      sum.value = plain[place];
      check_result(which, p->dx[place], sum, &(epilogue){0}, column, place, 0.02);
    }
    free(lean);
    free(p->dx);
  }
  free(before);
  free(plain);
  free(sums);
  free_backward(p);
}

static void check_drawn_backward(quant_format format, int64_t rows, bool wide, bool deep) {
  threads_set_count((int)draw_between(1, 3));
  int64_t cols = draw_width(format, wide);
  quant_backward p = {rows, .dx_stride = cols + draw_between(0, 2), .accumulate = draw() % 2};
  p.finish = draw_epilogue(cols, rows * p.dx_stride);
  p.count = rows > 16 || deep ? 1 : (int)draw_between(1, QUANT_MOST_PARTS);
  for (int i = 0; i < p.count; i++) {
    int64_t outputs = draw_between(24, 70) + (deep ? 1024 : 0), stride = outputs + i % 2;
    p.parts[i] = (quant_gradient){draw_weights(i ? draw_format(cols) : format, outputs, cols),
                                  draw_floats(rows * stride), stride};
  }
  check_backward(&p);
}

static void backward_is_near_the_exact_product(void **state) {
  (void)state;
  for (quant_format format = 0; format < QUANT_FORMAT_COUNT; format++)
    for (int round = 0; round < COUNT_OF(heights); round++)
      check_drawn_backward(format, heights[round], false, heights[round] == 6);
}

static void backward_is_right_on_both_sides_of_few_rows(void **state) {
  (void)state;
  for (quant_format format = QUANT_Q4_0; format < QUANT_FORMAT_COUNT; format++) {
    check_drawn_backward(format, 8, true, false);
    check_drawn_backward(format, 9, false, true);
  }
}

static void check_backward_norm(quant_backward *p, double tolerance) {
  int64_t floats = p->rows * p->dx_stride;
  exact_sum *sums = exact_backward(p);
  p->dx = draw_floats(floats);
  FOR_EACH_ISA(which) {
    run_backward(which, p, false);
    double errors = 0, squares = 0;
    for (int64_t i = 0; i < floats; i++) {
      errors += pow(p->dx[i] - sums[i].value, 2);
      squares += pow(sums[i].value, 2);
    }
    assert_near(which, sqrt(errors / squares), 0, tolerance);
  }
  free(sums);
  free(p->dx);
  free_backward(p);
}

static void check_outliers(int64_t rows) {
  enum { OUTPUTS = 320, COLS = 256 };
  for (quant_format format = QUANT_Q4_0; format < QUANT_FORMAT_COUNT; format++) {
    float *dy = draw_floats(rows * OUTPUTS);
    for (int i = 0; i < rows * OUTPUTS; i++) {
      float heavy_tailed = copysignf(powf(1.0001F - fabsf(dy[i]), -1.0F / 3) - 1, dy[i]);
      dy[i] = heavy_tailed * (i % OUTPUTS % 67 ? 1 : 100) * (i / OUTPUTS % 7 ? 1e-6F : 1e-4F);
    }
    quant_gradient part = {draw_weights(format, OUTPUTS, COLS), dy, OUTPUTS};
    check_backward_norm(&(quant_backward){rows, .dx_stride = COLS, .count = 1, .parts = {part}},
                        0.02);
  }
}

static void backward_is_within_two_percent_with_outliers(void **state) {
  (void)state;
  check_outliers(24);
  check_outliers(4);
}

/* The sums are largest when the gradient is parallel to the weights. */
static void backward_sums_never_overflow_at_any_magnitude(void **state) {
  (void)state;
  enum { ROWS = 12, SIDE = 32 };
  static const float sizes[] = {1e-30F, -1e-20F, 1, 1e25F};
  for (int round = 0; round < SIDE; round++) {
    quant_matrix w = draw_weights(QUANT_INT8, SIDE, SIDE);
    w.group = 0;
    float *dy = draw_floats(ROWS * SIDE);
    for (int i = 0; i < SIDE * SIDE; i++)
      ((int8_t *)w.data)[i] = (int8_t)(i / SIDE <= round ? 127 - i % 2 * 255 : 0);
    for (int i = 0; i < ROWS * SIDE; i++)
      dy[i] = i % SIDE <= round ? sizes[round % COUNT_OF(sizes)] : 0;
    int64_t rows = round % 3 ? ROWS : 2;
    check_backward_norm(
        &(quant_backward){rows, .dx_stride = SIDE, .count = 1, .parts = {{w, dy, SIDE}}}, 0.025);
  }
}

/* Equal rows of weights and of gradient make every product as large as it can be. */
static void backward_sums_of_few_rows_never_overflow(void **state) {
  (void)state;
  enum { OUTPUTS = 32, COLS = 256 };
  for (quant_format format = QUANT_Q4_0; format <= QUANT_Q6_K; format++) {
    quant_matrix w = draw_weights(format, OUTPUTS, COLS);
    size_t bytes = (size_t)quant_bytes(format, COLS);
    for (size_t row = 1; row < OUTPUTS; row++)
      memcpy((char *)w.data + row * bytes, w.data, bytes);
    float *dy = draw_floats(2 * OUTPUTS);
    for (int i = 0; i < 2 * OUTPUTS; i++)
      dy[i] = i < OUTPUTS ? 1 : -1;
    check_backward_norm(
        &(quant_backward){2, .dx_stride = COLS, .count = 1, .parts = {{w, dy, OUTPUTS}}}, 0.01);
  }
}

static void check_spoiled_row(const float *results, int64_t rows, int64_t cols) {
  for (int64_t i = 0; i < rows * cols; i++)
    assert_true(i / cols == 1 ? isnan(results[i]) : results[i] == 0);
}

static void a_value_that_is_not_finite_spoils_its_row_alone(void **state) {
  (void)state;
  enum { ROWS = 18, OUTPUTS = 8, COLS = 256 };
  static float x[ROWS * COLS], results[ROWS * COLS];
  const float bad[] = {NAN, INFINITY, -INFINITY};
  for (quant_format format = QUANT_Q4_0; format <= QUANT_Q6_K; format++) {
    quant_matrix w = draw_weights(format, OUTPUTS, COLS);
    FOR_EACH_ISA(which) for (int round = 0; round < 6; round++) {
      int64_t rows = round % 2 ? 6 : ROWS, place = COLS + draw_between(0, OUTPUTS - 1);
      x[place] = bad[round / 2];
      run_forward(which, &(quant_forward){rows, x, COLS, 1, {{w, results, OUTPUTS}}}, false);
      check_spoiled_row(results, rows, OUTPUTS);
      run_backward(which, &(quant_backward){rows, results, COLS, .count = 1, {{w, x, COLS}}},
                   false);
      check_spoiled_row(results, rows, COLS);
      x[place] = 0;
    }
    free_weights(w);
  }
}

static void empty_sums_are_zero(void **state) {
  (void)state;
  enum { ROWS = 20, SIDE = 32 };
  static const float nothing[1];
  FOR_EACH_ISA(which) {
    float *y = draw_floats(ROWS * SIDE), *dx = draw_floats(ROWS * SIDE);
    quant_matrix narrow = {QUANT_Q4_0, SIDE, 0, nothing}, flat = {QUANT_Q4_0, 0, SIDE, nothing};
    run_forward(which, &(quant_forward){ROWS, nothing, 0, 1, {{narrow, y, SIDE}}}, false);
    run_backward(which, &(quant_backward){ROWS, dx, SIDE, .count = 1, {{flat, nothing}}}, false);
    for (int i = 0; i < ROWS * SIDE; i++)
      assert_true(y[i] == 0 && dx[i] == 0);
    free(y);
    free(dx);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(forward_is_exact_on_whole_inputs),
      cmocka_unit_test(forward_sums_never_overflow),
      cmocka_unit_test(backward_is_near_the_exact_product),
      cmocka_unit_test(backward_is_within_two_percent_with_outliers),
      cmocka_unit_test(backward_sums_never_overflow_at_any_magnitude),
      cmocka_unit_test(backward_is_right_on_both_sides_of_few_rows),
      cmocka_unit_test(backward_sums_of_few_rows_never_overflow),
      cmocka_unit_test(a_value_that_is_not_finite_spoils_its_row_alone),
      cmocka_unit_test(empty_sums_are_zero),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
