/* The elementary functions, through the primitives that are built on them. */
#include "support.h"

#include "kernels/elementwise.h"

#include <float.h>

enum { SAMPLES = 6001 };

static double sigmoid(double x) {
  return 1 / (1 + exp(-x));
}

static double gelu(double x) {
  return x * 0.5 * erfc(-x * M_SQRT1_2);
}

static double softplus(double x) {
  return x > 50 ? x : log1p(exp(x));
}

static double elu(double x) {
  return x > 0 ? x : expm1(x);
}

static const struct {
  primitive does;
  double (*exact)(double);
  double slack; /* absolute, beside a few units in the last place and denormals */
} cases[] = {
    {PRIMITIVE_exp, exp},     {PRIMITIVE_log, log},         {PRIMITIVE_log1p, log1p},
    {PRIMITIVE_elu, elu},     {PRIMITIVE_tanh, tanh},       {PRIMITIVE_sigmoid, sigmoid},
    {PRIMITIVE_erf, erf},     {PRIMITIVE_sin, sin},         {PRIMITIVE_cos, cos},
    {PRIMITIVE_tan, tan},     {PRIMITIVE_gelu, gelu, 1e-7}, {PRIMITIVE_softplus, softplus},
    {PRIMITIVE_floor, floor}, {PRIMITIVE_ceil, ceil},       {PRIMITIVE_round, rint},
};

/* The special values, then ever wider ranges, then every magnitude. */
static void fill_arguments(float *x) {
  static const float special[] = {0,       INFINITY, -INFINITY, NAN,   FLT_MAX, -FLT_MAX,
                                  FLT_MIN, 1,        -1,        88.7F, 88.73F,  -86.9F,
                                  -88,     0.5F,     1.5F,      -2.5F};
  memcpy(x, special, sizeof special);
  for (int i = COUNT_OF(special); i < SAMPLES; i++) {
    double unit = (double)(int64_t)draw() * 0x1p-63;
    x[i] = (float)(i < 4000 ? unit * exp2(i / 300.0) : ldexp(unit, (int)draw_between(-100, 127)));
  }
}

static void functions_are_good_to_a_few_ulp(void **state) {
  (void)state;
  static float x[SAMPLES], y[SAMPLES];
  const int64_t count = SAMPLES;
  fill_arguments(x);
  FOR_EACH_ISA(which)
  for (int c = 0; c < COUNT_OF(cases); c++) {
    elementwise_job job = {&(program_step){cases[c].does, .constants = {1}}, 1, 1,
                           .in = {{x, ELEMENT_F32, 1, &count}}, .out = {y, ELEMENT_F32, 1, &count}};
    assert_true(elementwise_kernels_for(which)->run(&job));
    for (int i = 0; i < SAMPLES; i++) {
      double exact = cases[c].exact(x[i]),
             allowed = fabs(exact) * 0x1p-21 + cases[c].slack + 2 * FLT_MIN;
      bool same = isnan(exact) ? isnan(y[i]) : y[i] == (float)exact;
      if (!same && !(isfinite(exact) && fabs(y[i] - exact) <= allowed))
        fail_msg("%s, case %d at %.9g: got %.9g, expected %.9g", isa_name(which), c, x[i], y[i],
                 exact);
    }
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(functions_are_good_to_a_few_ulp)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
