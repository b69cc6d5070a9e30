#include "support.h"

#include "kernels/reduce.h"
#include "kernels/running_sum.h"

enum { TRIALS = 48 };

/* Long and short, rows and columns, narrow and wide; and a number of threads. */
static lines draw_lines(int trial) {
  static const lines largest[] = {{300, 40, 1}, {3, 15000, 1}, {2, 3000, 12}, {1, 600, 70},
                                  {20, 30, 40}, {2, 12, 2500}, {1, 70, 1100}, {4, 9, 3}};
  lines most = largest[trial % COUNT_OF(largest)];
  threads_set_count((int)draw_between(1, 3));
  return (lines){draw_between(1, most.outer), draw_between(most.length / 8, most.length),
                 draw_between(1, most.inner)};
}

#define FOR_EACH_LINE(line, along) for (int64_t line = 0; line < along.outer * along.inner; line++)
#define FOR_EACH_ON_LINE(at, along, line)                                                          \
  for (int64_t at = line_offset(along, line), end = at + along.length * along.inner; at < end;     \
       at += along.inner)

static double folded(fold_kind how, lines along, const float *x, int64_t line) {
  double result = how == FOLD_MAX ? -INFINITY : how == FOLD_MIN ? INFINITY : 0;
  FOR_EACH_ON_LINE(at, along, line) {
    if (how == FOLD_SUM || how == FOLD_SQUARES)
      result += how == FOLD_SUM ? x[at] : (double)x[at] * x[at];
    else if (isnan(x[at]) || (how == FOLD_MAX ? x[at] > result : x[at] < result))
      result = x[at];
  }
  return result;
}

static void folds_match_and_spread_nan(void **state) {
  (void)state;
  for (int trial = 0; trial < 2 * TRIALS; trial++) {
    lines along = draw_lines(trial);
    fold_kind how = trial / 8 % 4;
    float *x = draw_floats(lines_elements(along));
    if (draw() % 2)
      x[draw_between(0, lines_elements(along) - 1)] = NAN;
    FOR_EACH_ISA(which) {
      float *y = draw_floats(along.outer * along.inner);
      void *scratch = dirty_scratch(fold_scratch(along, threads_count()));
      fold_kernels_for(which)->fold(how, along, x, 0.5F, y, scratch);
      FOR_EACH_LINE(line, along) {
        double expected = folded(how, along, x, line) / 2;
        if (!isnan(expected) || !isnan(y[line]))
          assert_near(which, y[line], expected, 2e-5);
      }
      free(scratch);
      free(y);
    }
    free(x);
  }
}

static void long_sums_do_not_drift(void **state) {
  (void)state;
  enum { COUNT = 1 << 21 };
  float *x = malloc(COUNT * sizeof *x), y[64];
  for (int i = 0; i < COUNT; i++)
    x[i] = 0.1F;
  threads_set_count(1);
  FOR_EACH_ISA(which)
  for (int64_t width = 1; width <= 64; width *= 8) {
    lines along = {1, COUNT / width, width};
    fold_kernels_for(which)->fold(FOLD_SUM, along, x, 1, y, NULL);
    assert_near(which, y[width - 1], (double)x[0] * (double)along.length, 1e-6);
  }
  free(x);
}

static void expect_softmax(softmax_kind kind, lines along, const float *x, const float *y,
                           float *expected) {
  FOR_EACH_LINE(line, along) {
    double total = 0;
    FOR_EACH_ON_LINE(at, along, line) {
      total += kind == SOFTMAX_GRAD       ? x[at] * y[at]
               : kind == LOG_SOFTMAX_GRAD ? x[at]
                                          : exp((double)x[at]);
    }
    FOR_EACH_ON_LINE(at, along, line) {
      expected[at] = (float)(kind == SOFTMAX        ? exp((double)x[at]) / total
                             : kind == LOG_SOFTMAX  ? x[at] - log(total)
                             : kind == SOFTMAX_GRAD ? y[at] * (x[at] - total)
                                                    : x[at] - exp((double)y[at]) * total);
    }
  }
}

static void softmaxes_and_their_gradients_match(void **state) {
  (void)state;
  for (int trial = 0; trial < TRIALS; trial++) {
    lines along = draw_lines(trial);
    softmax_kind kind = trial / 8 % 4;
    int64_t count = lines_elements(along);
    float *x = draw_floats(count), *y = draw_floats(count), *expected = draw_floats(count);
    bool forward = kind == SOFTMAX || kind == LOG_SOFTMAX;
    for (int64_t i = 0; forward && i < count; i++)
      x[i] = x[i] * 10 + 200;
    expect_softmax(kind, along, x, y, expected);
    FOR_EACH_ISA(which) {
      float *got = copy_floats(x, count);
      softmax_kernels_for(which)->run(kind, along, kind == LOG_SOFTMAX ? x : got, y, got);
      assert_all_near(which, got, expected, count, forward ? 2e-6 : 1e-4);
      free(got);
    }
    free(expected);
    free(x);
    free(y);
  }
}

/* How many elements of its line come before element `id`. */
static int64_t place_of(const ranking *job, int64_t line, int64_t id) {
  const float *x = job->x;
  int64_t own = line_offset(job->along, line) + id * job->along.inner, place = 0;
  FOR_EACH_ON_LINE(at, job->along, line) {
    place += x[at] == x[own] ? at < own : (x[at] > x[own]) == job->largest;
  }
  return place;
}

static void rankings_are_sorted_and_stable(void **state) {
  (void)state;
  for (int trial = 0; trial < TRIALS; trial++) {
    lines along = draw_lines(trial), picked = along;
    picked.length = draw_between(1, min64(along.length, 6));
    float *x = draw_floats(lines_elements(along)), *values = draw_floats(lines_elements(picked));
    for (int64_t i = 0; i < lines_elements(along); i++)
      x[i] = roundf(x[i] * 50);
    int64_t *ids = malloc((size_t)lines_elements(picked) * sizeof *ids);
    void *scratch = dirty_scratch(rank_scratch(picked.length, threads_count()));
    FOR_EACH_ISA(which) {
      ranking job = {along, x, ELEMENT_F32, picked.length, draw() % 2, true, values, ids};
      rank_kernels_for(which)->run(&job, scratch);
      FOR_EACH_LINE(line, along) {
        int64_t place = 0;
        FOR_EACH_ON_LINE(at, picked, line) {
          assert_int_equal(place_of(&job, line, ids[at]), place++);
          assert_true(values[at] == x[line_offset(along, line) + ids[at] * along.inner]);
        }
      }
    }
    free(scratch);
    free(values);
    free(ids);
    free(x);
  }
}

static void running_sums_match(void **state) {
  (void)state;
  for (int trial = 0; trial < TRIALS; trial++) {
    lines along = draw_lines(trial);
    bool reverse = draw() % 2;
    float *x = draw_floats(lines_elements(along)), *y = copy_floats(x, lines_elements(along));
    running_sums(along, y, ELEMENT_F32, reverse, y);
    FOR_EACH_LINE(line, along) {
      double before = 0, total = folded(FOLD_SUM, along, x, line);
      FOR_EACH_ON_LINE(at, along, line) {
        assert_near(ISA_PLAIN, y[at], reverse ? total - before : before + x[at], 1e-6);
        before += x[at];
      }
    }
    free(x);
    free(y);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(folds_match_and_spread_nan), cmocka_unit_test(long_sums_do_not_drift),
      cmocka_unit_test(softmaxes_and_their_gradients_match),
      cmocka_unit_test(rankings_are_sorted_and_stable), cmocka_unit_test(running_sums_match)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
