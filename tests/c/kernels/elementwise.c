#include "support.h"

#include "kernels/elementwise.h"

enum { RANK = 5, INPUTS = 3, STEP = PROGRAM_MAX_INPUTS };

/* max(x * y + z, x) */
static const program_step program[] = {
    {PRIMITIVE_mul, {0, 1}}, {PRIMITIVE_add, {STEP, 2}}, {PRIMITIVE_maximum, {STEP + 1, 0}}};

typedef struct {
  int64_t dims[RANK], count;
  int rank;
  float *values;
} sample;

/* Small whole numbers, which every dtype holds. */
static sample draw_input(const int64_t *dims, int rank, bool whole_shape) {
  sample s = {.count = 1, .rank = whole_shape ? rank : (int)draw_between(0, rank)};
  for (int axis = 0; axis < s.rank; axis++)
    s.count *= s.dims[axis] = whole_shape || draw() % 2 ? dims[rank - s.rank + axis] : 1;
  s.values = draw_floats(s.count);
  for (int64_t i = 0; i < s.count; i++)
    s.values[i] = floorf(fabsf(s.values[i]) * 12);
  return s;
}

static float broadcast_at(const sample *s, const sample *out, int64_t index) {
  int64_t offset = 0, stride = 1;
  for (int back = 1; back <= s->rank; index /= out->dims[out->rank - back++]) {
    offset += index % out->dims[out->rank - back] % s->dims[s->rank - back] * stride;
    stride *= s->dims[s->rank - back];
  }
  return s->values[offset];
}

static dense_array as_type(const sample *s, element type) {
  static const size_t sizes[] = {4, 2, 2, 4, 8, 1};
  void *data = malloc((size_t)s->count * sizes[type]);
  copy_kernels_plain.convert(data, type, s->values, ELEMENT_F32, s->count);
  return (dense_array){data, type, s->rank, s->dims};
}

static void check_job(isa which, const sample *in, int whole, const float *expected) {
  bool mixed = draw() % 3 == 0, in_place = draw() % 2;
  elementwise_job job = {program, COUNT_OF(program), INPUTS, .on_integers = draw() % 4 == 0};
  for (int i = 0; i < INPUTS; i++)
    job.in[i] = as_type(&in[i], mixed ? draw() % (ELEMENT_U8 + 1) : ELEMENT_F32);
  job.out = in_place ? job.in[whole] : as_type(&in[whole], mixed ? ELEMENT_U8 : ELEMENT_F32);
  threads_set_count((int)draw_between(1, 3));
  assert_true(elementwise_kernels_for(which)->run(&job));
  float *got = draw_floats(in[whole].count);
  copy_kernels_plain.convert(got, ELEMENT_F32, job.out.data, job.out.type, in[whole].count);
  assert_all_near(which, got, expected, in[whole].count, 0);
  free(got);
  if (!in_place)
    free(job.out.data);
  for (int i = 0; i < INPUTS; i++)
    free(job.in[i].data);
}

static void programs_broadcast_any_shapes_and_types(void **state) {
  (void)state;
  static const int64_t longest[RANK + 1] = {1, 9000, 1500, 40, 14, 8};
  for (int trial = 0; trial < 240; trial++) {
    int rank = trial % (RANK + 1), whole = (int)(draw() % INPUTS);
    int64_t dims[RANK];
    for (int axis = 0; axis < rank; axis++)
      dims[axis] = draw_between(1, rank == 2 && axis == trial / 6 % 2 ? 9 : longest[rank]);
    sample in[INPUTS];
    for (int i = 0; i < INPUTS; i++)
      in[i] = draw_input(dims, rank, i == whole);
    const sample *out = &in[whole];
    float *expected = draw_floats(out->count);
    for (int64_t i = 0; i < out->count; i++) {
      float x = broadcast_at(&in[0], out, i);
      expected[i] = fmaxf(x * broadcast_at(&in[1], out, i) + broadcast_at(&in[2], out, i), x);
    }
    FOR_EACH_ISA(which)
    check_job(which, in, whole, expected);
    free(expected);
    for (int i = 0; i < INPUTS; i++)
      free(in[i].values);
  }
}

static void every_primitive_agrees_with_the_plain_build(void **state) {
  (void)state;
  const int64_t count = 211;
  float *in[INPUTS], *plain = draw_floats(count), *got = draw_floats(count);
  elementwise_job job = {.step_count = 1, .input_count = INPUTS};
  for (int i = 0; i < INPUTS; i++) {
    job.in[i] = (dense_array){in[i] = draw_floats(count), ELEMENT_F32, 1, &count};
    for (int64_t at = 0; at < count; at++)
      in[i][at] *= 8;
  }
  for (primitive does = 0; does < PRIMITIVE_COUNT; does++)
    FOR_EACH_ISA(which) {
      job.steps = &(program_step){does, {0, 1, 2}, {-0.5, 2}};
      job.out = (dense_array){which == ISA_PLAIN ? plain : got, ELEMENT_F32, 1, &count};
      assert_true(elementwise_kernels_for(which)->run(&job));
      for (int64_t i = 0; which != ISA_PLAIN && i < count; i++)
        if (!isnan(plain[i]) || !isnan(got[i]))
          assert_near(which, got[i], plain[i], 2e-5);
    }
  for (int i = 0; i < INPUTS; i++)
    free(in[i]);
  free(plain);
  free(got);
}

static bool on_integers(primitive does, int64_t x, int64_t y, int64_t *result) {
  elementwise_job job = {
      &(program_step){does, {0, 1}}, 1, 2, true, {{&x, ELEMENT_I64}, {&y, ELEMENT_I64}},
      {result, ELEMENT_I64}};
  return elementwise_kernels_plain.run(&job);
}

static void integers_are_exact_and_never_trap(void **state) {
  (void)state;
  static const struct {
    primitive does;
    int64_t x, y, expected;
  } cases[] = {{PRIMITIVE_add, INT64_MAX, 1, INT64_MIN},
               {PRIMITIVE_gt, INT64_MAX, INT64_MAX - 1, 1},
               {PRIMITIVE_floor_div, -7, 2, -4},
               {PRIMITIVE_floor_div, INT64_MIN, -1, INT64_MIN},
               {PRIMITIVE_mod, 7, -2, -1},
               {PRIMITIVE_mod, INT64_MIN, -1, 0},
               {PRIMITIVE_pow, 3, 39, 4052555153018976267}};
  int64_t result;
  for (int i = 0; i < COUNT_OF(cases); i++) {
    assert_true(on_integers(cases[i].does, cases[i].x, cases[i].y, &result));
    assert_int_equal(result, cases[i].expected);
  }
  assert_false(on_integers(PRIMITIVE_mod, 1, 0, &result));
  assert_false(on_integers(PRIMITIVE_pow, 2, -1, &result));
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(programs_broadcast_any_shapes_and_types),
                                     cmocka_unit_test(every_primitive_agrees_with_the_plain_build),
                                     cmocka_unit_test(integers_are_exact_and_never_trap)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
