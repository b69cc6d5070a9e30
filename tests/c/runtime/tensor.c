#include "tensor/tensor.h"
#include "tests/c/runtime/checks.h"

static double at(const moonlet_tensor *tensor, int64_t index) {
  return element_number(tensor->dtype, moonlet_tensor_data(tensor), index);
}

TEST(bad_shapes_are_refused) {
  moonlet_tensor *t;
  assert_refused(moonlet_tensor_new(MOONLET_F32, &MOONLET_SHAPE(2, -3), &t, &error), "axis 2");
  assert_refused(moonlet_tensor_new(MOONLET_F32, &MOONLET_SHAPE(0, 1L << 32, 1L << 32), &t, &error),
                 "too large");
  assert_null(t);
}

TEST(a_view_outlives_its_tensor) {
  moonlet_tensor *t = counting_tensor(MOONLET_I32, MOONLET_SHAPE(2, 3, 4)), *plane, *row;
  assert_refused(moonlet_tensor_row(t, 2, &plane, &error), "2x3x4");
  assert_ok(moonlet_tensor_row(t, 1, &plane, &error));
  assert_ok(moonlet_tensor_row(plane, 2, &row, &error));
  assert_true(moonlet_tensor_is_view(row));
  moonlet_tensor_release(t);
  moonlet_tensor_release(plane);
  assert_true(!moonlet_tensor_is_view(row) && at(row, 3) == 23);
  moonlet_tensor_release(row);
}

TEST(assignment_broadcasts_and_may_overlap) {
  moonlet_tensor *t = counting_tensor(MOONLET_F32, MOONLET_SHAPE(3, 3)), *flipped;
  moonlet_tensor *row = counting_tensor(MOONLET_U8, MOONLET_SHAPE(3));
  assert_ok(tensor_view(t, &(layout){MOONLET_SHAPE(3, 3), {1, 3}}, &flipped, &error));
  assert_ok(moonlet_tensor_assign(t, flipped, &error));
  assert_memory_equal(t->base, ((float[]){0, 3, 6, 1, 4, 7, 2, 5, 8}), 9 * sizeof(float));
  assert_ok(moonlet_tensor_assign(flipped, row, &error));
  assert_memory_equal(t->base, ((float[]){0, 0, 0, 1, 1, 1, 2, 2, 2}), 9 * sizeof(float));
  assert_refused(moonlet_tensor_assign(row, t, &error), "cannot assign a 3x3 tensor to a 3 one");
  moonlet_tensor_release(t);
  moonlet_tensor_release(flipped);
  moonlet_tensor_release(row);
}

typedef void (*random_fill)(moonlet_tensor *, double, double, uint64_t);

TEST(random_fills_depend_on_the_seed_alone) {
  const random_fill fills[] = {moonlet_tensor_fill_uniform, moonlet_tensor_fill_normal};
  moonlet_tensor *a = counting_tensor(MOONLET_F32, MOONLET_SHAPE(20011));
  moonlet_tensor *b = counting_tensor(MOONLET_F32, MOONLET_SHAPE(15013));
  for (int i = 0; i < COUNT_OF(fills); i++) {
    threads_set_count(1);
    fills[i](a, 0, 1, 7);
    threads_set_count(3);
    fills[i](b, 0, 1, 7);
    assert_memory_equal(a->base, b->base, moonlet_tensor_bytes(b));
    fills[i](b, 0, 1, 8);
    assert_memory_not_equal(a->base, b->base, moonlet_tensor_bytes(b));
  }
  threads_set_count(1);
  moonlet_tensor_release(a);
  moonlet_tensor_release(b);
}

TEST(uniform_fills_are_even_and_never_reach_the_top) {
  enum { COUNT = 40000, BINS = 4 };
  for (moonlet_dtype dtype = 0; dtype < MOONLET_U8 + 1; dtype++) {
    moonlet_tensor *t = counting_tensor(dtype, MOONLET_SHAPE(COUNT));
    moonlet_tensor_fill_uniform(t, 1, 1 + BINS, 3);
    int bins[BINS] = {0};
    for (int i = 0; i < COUNT; i++) {
      assert_true(at(t, i) >= 1 && at(t, i) < 1 + BINS);
      bins[(int)at(t, i) - 1]++;
    }
    for (int i = 0; i < BINS; i++)
      assert_in_range(bins[i], COUNT / BINS - 400, COUNT / BINS + 400);
    moonlet_tensor_release(t);
  }
}

static void assert_prints(moonlet_tensor *tensor, const char *expected) {
  char *text;
  assert_ok(moonlet_tensor_format(tensor, &text, &error));
  assert_string_equal(text, expected);
  free(text);
  moonlet_tensor_release(tensor);
}

static moonlet_tensor *wrapped(moonlet_shape shape, float *values) {
  moonlet_tensor *tensor;
  assert_ok(moonlet_tensor_wrap(MOONLET_F32, &shape, values, &tensor, &error));
  return tensor;
}

TEST(printing_aligns_and_elides) {
  assert_prints(wrapped(MOONLET_SHAPE(2, 2), (float[]){1.5F, -20, NAN, INFINITY}),
                "{{  1.5000, -20.0000},\n {     nan,      inf}}\ntensor f32 2x2");
  assert_prints(wrapped(MOONLET_SHAPE(2), (float[]){1e-6F, 2}),
                "{1.0000e-06, 2.0000e+00}\ntensor f32 2");
  assert_prints(wrapped((moonlet_shape){0}, (float[]){3}), "3\ntensor f32 scalar");
  assert_prints(counting_tensor(MOONLET_U8, MOONLET_SHAPE(4, 0)), "{}\ntensor u8 4x0");
  assert_prints(counting_tensor(MOONLET_I64, MOONLET_SHAPE(1000)),
                "{  0,   1,   2, ..., 997, 998, 999}\ntensor i64 1000");
  assert_prints(counting_tensor(MOONLET_F16, MOONLET_SHAPE(2, 2, 1)),
                "{{{0},\n  {1}},\n\n {{2},\n  {3}}}\ntensor f16 2x2x1");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(bad_shapes_are_refused),
      cmocka_unit_test(a_view_outlives_its_tensor),
      cmocka_unit_test(assignment_broadcasts_and_may_overlap),
      cmocka_unit_test(random_fills_depend_on_the_seed_alone),
      cmocka_unit_test(uniform_fills_are_even_and_never_reach_the_top),
      cmocka_unit_test(printing_aligns_and_elides),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
