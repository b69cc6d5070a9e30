#include "kernels/recurrent.h"

#include "tests/c/kernels/support.h"

enum { MAX_UNITS = 160 };

/* A value and its derivative along one direction, which checks the backward pass exactly. */
typedef struct {
  double value, slope;
} dual;

static dual sum(dual a, dual b) {
  return (dual){a.value + b.value, a.slope + b.slope};
}

static dual product(dual a, dual b) {
  return (dual){a.value * b.value, a.slope * b.value + a.value * b.slope};
}

static dual scaled(dual a, double factor) {
  return product(a, (dual){factor, 0});
}

static dual squashed(dual a) {
  double y = tanh(a.value);
  return (dual){y, a.slope * (1 - y * y)};
}

static dual logistic(dual a) {
  return scaled(sum(squashed(scaled(a, 0.5)), (dual){1, 0}), 0.5);
}

/* `x` and `s` are the input's and the state's part of each gate. */
static dual next_state(cell_kind cell, const dual *x, const dual *s, dual h, dual *c) {
  dual first = sum(x[0], s[0]);
  if (cell == CELL_TANH)
    return squashed(first);
  if (cell == CELL_RELU)
    return scaled(first, first.value > 0);
  dual second = logistic(sum(x[1], s[1]));
  if (cell == CELL_GRU) {
    dual candidate = squashed(sum(x[2], product(logistic(first), s[2])));
    return sum(candidate, product(second, sum(h, scaled(candidate, -1))));
  }
  *c = sum(product(second, *c), product(logistic(first), squashed(sum(x[2], s[2]))));
  return product(logistic(sum(x[3], s[3])), squashed(*c));
}

typedef struct {
  recurrence r;
  int64_t states, narrow, wide;
  float *projected, *bias, *first_h, *first_c, *d_sequence, *d_last_h;
  float *along_x, *along_s; /* the direction, for each part of the gates */
  float *sequence, *last_h, *last_c;
  double slope; /* of the outputs, weighted by their gradients */
} problem;

static void reference_step(problem *p, int64_t place, dual *h, dual *c) {
  int64_t units = p->r.units;
  int gates = cell_gates(p->r.cell);
  dual next[MAX_UNITS];
  for (int64_t u = 0; u < units; u++) {
    dual x[4] = {0}, s[4] = {0};
    for (int g = 0; g < gates; g++) {
      int64_t row = g * units + u, at = place * gates * units + row;
      x[g] = (dual){p->projected[at], p->along_x[at]};
      s[g] = (dual){p->bias[row], p->along_s[at]};
      for (int64_t k = 0; k < units; k++)
        s[g] = sum(s[g], scaled(h[k], p->r.weight[row * units + k]));
    }
    next[u] = next_state(p->r.cell, x, s, h[u], &c[u]);
    p->sequence[place * units + u] = (float)next[u].value;
    p->slope += next[u].slope * p->d_sequence[place * units + u];
  }
  memcpy(h, next, (size_t)units * sizeof(dual));
}

static void reference_sample(problem *p, int64_t sample) {
  int64_t units = p->r.units, length = p->r.lengths ? p->r.lengths[sample] : p->r.steps;
  dual h[MAX_UNITS], c[MAX_UNITS];
  for (int64_t u = 0; u < units; u++) {
    h[u] = (dual){p->first_h ? p->first_h[sample * units + u] : 0, 0};
    c[u] = (dual){p->first_c[sample * units + u], 0};
  }
  for (int64_t turn = 0; turn < length; turn++)
    reference_step(p, sample * p->r.steps + (p->r.reverse ? length - 1 - turn : turn), h, c);
  for (int64_t u = 0; u < units; u++) {
    p->last_h[sample * units + u] = (float)h[u].value;
    p->last_c[sample * units + u] = (float)c[u].value;
    p->slope += h[u].slope * p->d_last_h[sample * units + u];
  }
}

/* Blocks that are freed together. */
static float *held[32];
static int held_count;

static float *floats(int64_t count) {
  return held[held_count++] = draw_floats(count);
}

static void free_down_to(int count) {
  while (held_count > count)
    free(held[--held_count]);
}

static void check_build(isa which, const problem *p, int threads) {
  const recurrent_kernels *kernels = recurrent_kernels_for(which);
  float *gates = memcpy(floats(p->wide), p->projected, (size_t)p->wide * sizeof(float));
  recurrent_forward f = {gates, p->bias, p->first_h, p->first_c, .gates = gates};
  f.sequence = floats(p->narrow);
  f.previous = floats(p->narrow);
  f.kept = floats(p->narrow);
  f.last_h = floats(p->states);
  f.last_c = floats(p->states);
  threads_set_count(threads);
  void *scratch = dirty_scratch(kernels->scratch(&p->r, false, threads));
  kernels->forward(&p->r, &f, scratch);
  assert_all_near(which, f.sequence, p->sequence, p->narrow, 1e-5);
  assert_all_near(which, f.last_h, p->last_h, p->states, 1e-5);
  assert_all_near(which, f.last_c, p->last_c, p->states, 1e-5);

  recurrent_backward b = {gates,       f.kept, f.previous,     p->d_sequence,
                          p->d_last_h, gates,  floats(p->wide)};
  free(scratch);
  scratch = dirty_scratch(kernels->scratch(&p->r, true, threads));
  kernels->backward(&p->r, &b, scratch);
  double slope = 0;
  for (int64_t i = 0; i < p->wide; i++)
    slope += (double)b.d_projected[i] * p->along_x[i] + (double)b.d_recurrent[i] * p->along_s[i];
  assert_near(which, slope, p->slope, 1e-4);
  free(scratch);
}

static void check(cell_kind cell, int64_t batch, int64_t steps, int64_t units, int threads) {
  int64_t width = cell_gates(cell) * units, *lengths = malloc((size_t)batch * sizeof(int64_t));
  for (int64_t i = 0; i < batch; i++)
    lengths[i] = draw_between(1, steps);
  float *weight = floats(width * units);
  for (int64_t i = 0; i < width * units; i++)
    weight[i] /= sqrtf((float)units);
  problem p = {{cell, batch, steps, units, .weight = weight},
               batch * units,
               batch * steps * units,
               batch * steps * width};
  p.r.reverse = draw() % 2;
  p.r.lean = draw() % 4 == 0;
  p.r.lengths = draw() % 2 ? lengths : NULL;
  float **arrays[] = {&p.first_h,  &p.first_c,    &p.d_last_h, &p.last_h,  &p.last_c,   &p.bias,
                      &p.sequence, &p.d_sequence, &p.along_x,  &p.along_s, &p.projected};
  int64_t counts[] = {p.states, p.states, p.states, p.states, p.states, width,
                      p.narrow, p.narrow, p.wide,   p.wide,   p.wide};
  for (int i = 0; i < COUNT_OF(arrays); i++)
    *arrays[i] = floats(counts[i]);
  if (draw() % 2)
    p.first_h = NULL;
  memset(p.sequence, 0, (size_t)p.narrow * sizeof(float));
  for (int64_t sample = 0; sample < batch; sample++)
    reference_sample(&p, sample);
  int inputs = held_count;
  FOR_EACH_ISA(which) {
    check_build(which, &p, threads);
    free_down_to(inputs);
  }
  free_down_to(0);
  free(lengths);
}

static void small_recurrences_match_the_definition(void **state) {
  (void)state;
  for (int trial = 0; trial < 80; trial++)
    check((cell_kind)(trial % 4), draw_between(1, 9), draw_between(1, 6), draw_between(1, 37), 1);
}

static void threads_may_take_samples(void **state) {
  (void)state;
  for (cell_kind cell = CELL_TANH; cell <= CELL_GRU; cell++) {
    check(cell, 105, 5, 19, 2);
    check(cell, 41, 4, 33, 3);
  }
}

static void threads_may_take_units(void **state) {
  (void)state;
  for (cell_kind cell = CELL_TANH; cell <= CELL_GRU; cell++) {
    check(cell, 7, 5, 139, 2);
    check(cell, 3, 4, 150, 3);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(small_recurrences_match_the_definition),
      cmocka_unit_test(threads_may_take_samples),
      cmocka_unit_test(threads_may_take_units),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
