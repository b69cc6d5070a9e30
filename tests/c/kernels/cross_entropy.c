#include "kernels/cross_entropy.h"

#include "support.h"

static double target_of(const cross_entropy *loss, int64_t row, int64_t c) {
  if (loss->ids && loss->ids[row] == IGNORED_ROW)
    return 0;
  double label = loss->ids ? loss->ids[row] == c : loss->soft_labels[row * loss->classes + c];
  return (loss->class_weights ? loss->class_weights[c] : 1) *
         ((1 - loss->smoothing) * label + loss->smoothing / (double)loss->classes);
}

static void check_row(isa which, const cross_entropy *loss, int64_t row, float term, float d_term,
                      const float *dx) {
  const float *x = loss->logits + row * loss->classes;
  double sum = 0, total = 0, expected = 0;
  for (int64_t c = 0; c < loss->classes; c++) {
    sum += exp((double)x[c] - x[0]);
    total += target_of(loss, row, c);
  }
  for (int64_t c = 0; c < loss->classes; c++) {
    double p = exp((double)x[c] - x[0]) / sum, target = target_of(loss, row, c);
    expected -= target ? target * log(p) : 0;
    assert_near(which, dx[c], d_term * (total * p - target), 1e-5);
  }
  assert_near(which, term, expected, 1e-5);
}

static void check(const cross_entropy *loss) {
  float *terms = draw_floats(loss->rows), *d_terms = draw_floats(loss->rows);
  softmax_summary *summaries = dirty_scratch((size_t)loss->rows * sizeof *summaries);
  FOR_EACH_ISA(which) {
    float *dx = copy_floats(loss->logits, loss->rows * loss->classes);
    cross_entropy in_place = *loss;
    in_place.logits = dx;
    cross_entropy_kernels_for(which)->forward(&in_place, terms, summaries);
    cross_entropy_kernels_for(which)->backward(&in_place, summaries, d_terms, dx);
    for (int64_t row = 0; row < loss->rows; row++)
      check_row(which, loss, row, terms[row], d_terms[row], dx + row * loss->classes);
    free(dx);
  }
  free(terms), free(d_terms), free(summaries);
}

static float *draw_scaled(int64_t count, float scale, float shift) {
  float *x = draw_floats(count);
  for (int64_t i = 0; i < count; i++)
    x[i] = x[i] * scale + shift;
  return x;
}

static void matches_the_reference(void **state) {
  (void)state;
  enum { MOST_ROWS = 90 };
  for (int round = 0; round < 48; round++) {
    threads_set_count(1 + round % 3);
    int64_t rows = draw_between(1, MOST_ROWS), classes = draw_between(1, round % 5 ? 35 : 400);
    int64_t ids[MOST_ROWS];
    for (int64_t row = 0; row < rows; row++)
      ids[row] = draw_between(IGNORED_ROW, classes - 1);
    float *logits = draw_scaled(rows * classes, 8, round & 8 ? -1e4F : 0);
    float *soft = draw_scaled(rows * classes, 1 / (float)classes, 1 / (float)classes);
    float *weights = draw_scaled(classes, 1, 1);
    check(&(cross_entropy){rows, classes, logits, round & 1 ? ids : NULL, round & 1 ? NULL : soft,
                           round & 2 ? weights : NULL, round & 4 ? 0.2F : 0});
    free(logits), free(soft), free(weights);
  }
}

static void a_class_that_is_ruled_out_costs_nothing(void **state) {
  (void)state;
  const float logits[] = {1, -INFINITY, 2};
  check(&(cross_entropy){1, 3, logits, .ids = (int64_t[]){2}});
  check(&(cross_entropy){1, 3, logits, .soft_labels = (float[]){0.5F, 0, 0.5F}});
}

static void nan_reaches_the_term(void **state) {
  (void)state;
  for (int place = 0; place < 19; place++) {
    float logits[19] = {0}, term;
    logits[place] = NAN;
    cross_entropy loss = {1, 19, logits, .ids = (int64_t[]){3}};
    FOR_EACH_ISA(which) {
      cross_entropy_kernels_for(which)->forward(&loss, &term, &(softmax_summary){0});
      assert_true(isnan(term));
    }
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(matches_the_reference),
      cmocka_unit_test(a_class_that_is_ruled_out_costs_nothing),
      cmocka_unit_test(nan_reaches_the_term),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
