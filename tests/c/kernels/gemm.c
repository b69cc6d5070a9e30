#include "kernels/gemm.h"

#include "tests/c/kernels/support.h"

/* In either layout, with a gap after each line. */
static matrix draw_matrix(int64_t rows, int64_t cols, bool transposed) {
  int64_t lines = transposed ? cols : rows, length = transposed ? rows : cols;
  int64_t stride = length + draw_between(0, 2);
  float *data = draw_floats((lines - 1) * stride + length);
  return transposed ? (matrix){data, 1, stride} : (matrix){data, stride, 1};
}

static double expected_at(const gemm *p, const float *before, int64_t i, int64_t j) {
  const epilogue *e = &p->finish;
  int64_t place = i * p->c_stride + j;
  if (j >= p->cols)
    return before[place];
  double sum = p->accumulate ? before[place] : 0;
  for (int64_t k = 0; k < p->depth; k++)
    sum += (double)p->a.data[i * p->a.row_stride + k * p->a.col_stride] *
           p->b.data[k * p->b.row_stride + j * p->b.col_stride];
  sum = sum * (e->scale ? e->scale[j] : 1) + (e->bias ? e->bias[j] : 0) +
        (e->residual ? e->residual[place] : 0);
  return e->clamps ? fmin(fmax(sum, e->low), e->high) : sum;
}

static void run_on(isa which, int threads, const gemm *p) {
  const gemm_kernels *kernels = gemm_kernels_for(which);
  threads_set_count(threads);
  void *scratch = dirty_scratch(kernels->scratch(p, threads));
  kernels->run(p, scratch);
  free(scratch);
}

static float *perhaps_floats(int64_t count) {
  return draw() % 2 ? draw_floats(count) : NULL;
}

/* Bit 0 of `layouts` transposes a, and bit 1 transposes b. */
static void check_product(int64_t rows, int64_t cols, int64_t depth, unsigned layouts) {
  gemm p = {rows, cols, depth, .c_stride = cols + draw_between(0, 2), .accumulate = draw() % 2};
  int64_t count = (rows - 1) * p.c_stride + cols;
  p.a = draw_matrix(rows, depth, layouts & 1);
  p.b = draw_matrix(depth, cols, layouts & 2);
  p.finish.scale = perhaps_floats(cols);
  p.finish.bias = perhaps_floats(cols);
  p.finish.residual = perhaps_floats(count);
  p.finish.clamps = draw() % 3 == 0;
  p.finish.low = -2;
  p.finish.high = 3;
  float *before = draw_floats(count), *expected = copy_floats(before, count);
  for (int64_t at = 0; at < count; at++)
    expected[at] = (float)expected_at(&p, before, at / p.c_stride, at % p.c_stride);

  int threads = (int)draw_between(1, 3);
  FOR_EACH_ISA(which) {
    p.c = copy_floats(before, count);
    run_on(which, threads, &p);
    assert_all_near(which, p.c, expected, count, 1e-6 * (double)(depth + 4));
    free(p.c);
  }
  const float *blocks[] = {p.a.data,          p.b.data, p.finish.scale, p.finish.bias,
                           p.finish.residual, before,   expected};
  for (int i = 0; i < COUNT_OF(blocks); i++)
    free((void *)blocks[i]);
}

static void small_products_match_the_definition(void **state) {
  (void)state;
  for (unsigned trial = 0; trial < 600; trial++)
    check_product(draw_between(1, 20), draw_between(1, 80), draw_between(0, 40), trial);
}

static void every_kind_of_shape_matches_the_definition(void **state) {
  (void)state;
  static const int64_t shapes[][3] = {
      {1, 333, 301}, {301, 1, 333},  {5, 1100, 130},  {700, 3, 90},    {1, 1, 40000},
      {2, 3, 257},   {33, 130, 530}, {32, 1100, 300}, {2100, 24, 17},  {24, 17, 2100},
      {200, 300, 1}, {40, 1100, 9},  {131, 133, 135}, {101, 290, 270}, {9000, 2, 40},
  };
  for (int i = 0; i < COUNT_OF(shapes); i++)
    for (unsigned layouts = 0; layouts < 4; layouts++)
      check_product(shapes[i][0], shapes[i][1], shapes[i][2], layouts);
}

static void a_nan_passes_through_the_clamp(void **state) {
  (void)state;
  float a[] = {NAN, 1}, b[] = {1, -2, 3}, c[6];
  gemm p = {2, 3, 1, {a, 1, 1}, {b, 3, 1}, c, 3, .finish = {.clamps = true, .high = 2}};
  FOR_EACH_ISA(which) {
    run_on(which, 1, &p);
    assert_true(isnan(c[0]) && isnan(c[1]) && isnan(c[2]));
    assert_true(c[3] == 1 && c[4] == 0 && c[5] == 2);
  }
}

static void a_split_depth_gives_the_same_bits_each_time(void **state) {
  (void)state;
  enum { SIDE = 19, DEPTH = 3000 };
  float *x = draw_floats(SIDE * DEPTH), first[SIDE * SIDE], again[SIDE * SIDE];
  gemm p = {SIDE, SIDE, DEPTH, {x, 1, SIDE}, {x, SIDE, 1}, first, SIDE};
  run_on(isa_current(), 3, &p);
  p.c = again;
  for (int trial = 0; trial < 5; trial++) {
    run_on(isa_current(), 3, &p);
    assert_memory_equal(first, again, sizeof first);
  }
  free(x);
}

static void scratch_stays_under_a_mebibyte_a_thread(void **state) {
  (void)state;
  for (int trial = 0; trial < 2000; trial++) {
    int64_t rows = 1 << draw_between(0, 20), cols = 1 << draw_between(0, 20);
    int64_t depth = 1 << draw_between(0, 20);
    gemm p = {rows, cols, depth, .c_stride = cols};
    p.a = trial & 1 ? (matrix){NULL, 1, rows} : (matrix){NULL, depth, 1};
    p.b = trial & 2 ? (matrix){NULL, 1, depth} : (matrix){NULL, cols, 1};
    FOR_EACH_ISA(which) assert_true(gemm_kernels_for(which)->scratch(&p, 4) <= 4 << 20);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(small_products_match_the_definition),
      cmocka_unit_test(every_kind_of_shape_matches_the_definition),
      cmocka_unit_test(a_nan_passes_through_the_clamp),
      cmocka_unit_test(a_split_depth_gives_the_same_bits_each_time),
      cmocka_unit_test(scratch_stays_under_a_mebibyte_a_thread),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
