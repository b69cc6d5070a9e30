#include "support.h"

#include "kernels/update.h"

static update_rule draw_rule(update_method method) {
  return (update_rule){method,          draw() & 1,     .gradient_scale = 0.5F, .l2 = 0.1F,
                       .shrink = 0.99F, .rate = 0.01F,  .keep1 = 0.9F,          .take1 = 0.1F,
                       .keep2 = 0.99F,  .take2 = 0.01F, .root_scale = 3,        .eps = 1e-3F};
}

static void update_one(const update_rule *r, double gradient, double *w, double *m, double *v) {
  double g = gradient * r->gradient_scale + r->l2 * *w, direction = g;
  if (r->method != UPDATE_SGD)
    direction = *m = r->keep1 * *m + r->take1 * g;
  if (r->method == UPDATE_MOMENTUM && r->nesterov)
    direction = g + r->keep1 * *m;
  if (r->method == UPDATE_ADAM)
    direction /= sqrt(*v = r->keep2 * *v + r->take2 * g * g) * r->root_scale + r->eps;
  *w = *w * r->shrink - r->rate * direction;
}

static void check_update(update_method method, int64_t count, int64_t bad) {
  update_rule rule = draw_rule(method);
  float *g = draw_floats(count), *start = draw_floats(3 * count);
  for (int64_t i = 2 * count; i < 3 * count; i++)
    start[i] = fabsf(start[i]);
  if (bad >= 0)
    g[bad] = draw() & 1 ? NAN : -INFINITY;
  FOR_EACH_ISA(which) {
    float *w = copy_floats(start, count), *m = copy_floats(start + count, count),
          *v = copy_floats(start + 2 * count, count);
    assert_int_equal(update_kernels_for(which)->apply(&rule, &(update_target){count, g, w, m, v}),
                     bad < 0);
    for (int64_t i = 0; i < count; i++) {
      double expected[] = {start[i], start[count + i], start[2 * count + i]};
      if (i != bad)
        update_one(&rule, g[i], &expected[0], &expected[1], &expected[2]);
      assert_all_near(which, ((float[]){w[i], m[i], v[i]}), expected, 3, 1e-6);
    }
    free(w), free(m), free(v);
  }
  free(g), free(start);
}

static void updates_follow_the_rule_and_pass_over_bad_gradients(void **state) {
  (void)state;
  for (int trial = 0; trial < 60; trial++) {
    int64_t count = trial < 54 ? draw_between(1, 70) : draw_between(9000, 9100);
    threads_set_count((int)draw_between(1, 3));
    check_update((update_method)(trial % 3), count, trial % 2 ? draw_between(0, count - 1) : -1);
  }
}

static void sums_squares_beyond_the_range_of_floats(void **state) {
  (void)state;
  for (int64_t count = 1; count < 100000; count = count * 5 + 2) {
    float *x = draw_floats(count);
    x[count / 2] *= count % 2 ? 1e30F : 1;
    double expected = 0;
    for (int64_t i = 0; i < count; i++)
      expected += (double)x[i] * x[i];
    FOR_EACH_ISA(which)
    assert_near(which, update_kernels_for(which)->sum_of_squares(x, count), expected, 1e-6);
    x[count - 1] = NAN;
    FOR_EACH_ISA(which) assert_true(isnan(update_kernels_for(which)->sum_of_squares(x, count)));
    free(x);
  }
}

static void blends_without_reading_what_it_replaces(void **state) {
  (void)state;
  for (int64_t count = 1; count < 50000; count = count * 5 + 2) {
    float *x = draw_floats(count);
    FOR_EACH_ISA(which) {
      float *to = dirty_scratch((size_t)count * sizeof(float));
      update_kernels_for(which)->blend(to, 0, x, 1, count);
      assert_memory_equal(to, x, (size_t)count * sizeof(float));
      update_kernels_for(which)->blend(to, 0.5F, x, 2, count);
      for (int64_t i = 0; i < count; i++)
        assert_near(which, to[i], 2.5 * x[i], 1e-6);
      free(to);
    }
    free(x);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(updates_follow_the_rule_and_pass_over_bad_gradients),
      cmocka_unit_test(sums_squares_beyond_the_range_of_floats),
      cmocka_unit_test(blends_without_reading_what_it_replaces),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
