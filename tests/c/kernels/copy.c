#include "kernels/copy.h"
#include "tests/c/kernels/support.h"

enum { TYPES = ELEMENT_U8 + 1, HALVES = 1 << 16 };
static const int64_t sizes[TYPES] = {4, 2, 2, 4, 8, 1};

static double decode_half(int bits, int fraction_bits) {
  int top = (1 << (15 - fraction_bits)) - 1, exponent = bits >> fraction_bits & top;
  int fraction = bits & ((1 << fraction_bits) - 1), shift = -top / 2 - fraction_bits;
  double size = exponent == top ? (fraction ? NAN : INFINITY)
                : exponent      ? ldexp(fraction + (1 << fraction_bits), exponent + shift)
                                : ldexp(fraction, 1 + shift);
  return bits >> 15 ? -size : size;
}

static void check_every_half(isa which, element type, int fraction_bits) {
  static uint16_t halves[HALVES], back[HALVES];
  static float floats[HALVES];
  const copy_kernels *k = copy_kernels_for(which);
  for (int i = 0; i < HALVES; i++)
    halves[i] = (uint16_t)i;
  k->convert(floats, ELEMENT_F32, halves, type, HALVES);
  k->convert(back, type, floats, ELEMENT_F32, HALVES);
  for (int i = 0; i < HALVES; i++) {
    double exact = decode_half(i, fraction_bits);
    if (isnan(exact))
      assert_true(isnan(floats[i]) && isnan(decode_half(back[i], fraction_bits)));
    else
      assert_true(floats[i] == exact && back[i] == i);
  }
  for (int i = 0; isfinite(floats[i + 1]); i++) {
    float tie = (float)(((double)floats[i] + floats[i + 1]) / 2);
    float around[] = {nextafterf(tie, 0), tie, nextafterf(tie, INFINITY)};
    k->convert(back, type, around, ELEMENT_F32, 3);
    assert_true(back[0] == i && back[1] == i + i % 2 && back[2] == i + 1);
  }
}

static void halves_are_exact_and_round_to_even(void **state) {
  (void)state;
  FOR_EACH_ISA(which) {
    check_every_half(which, ELEMENT_F16, 10);
    check_every_half(which, ELEMENT_BF16, 7);
    uint16_t halves[3];
    copy_kernels_for(which)->convert(halves, ELEMENT_F16, (float[]){65519, 65520, -1e30F},
                                     ELEMENT_F32, 3);
    assert_memory_equal(halves, ((uint16_t[]){0x7bff, 0x7c00, 0xfc00}), sizeof halves);
  }
}

static void integers_truncate_and_saturate(void **state) {
  (void)state;
  const float x[] = {1.9F, -1.9F, NAN, 300, 0x1p31F, -INFINITY, 1e30F};
  const int64_t as_i64[] = {1, -1, 0, 300, (int64_t)1 << 31, INT64_MIN, INT64_MAX};
  const int32_t as_i32[] = {1, -1, 0, 300, INT32_MAX, INT32_MIN, INT32_MAX};
  const uint8_t as_u8[] = {1, 0, 0, 255, 255, 0, 255};
  const void *expected[TYPES] = {[ELEMENT_I32] = as_i32, as_i64, as_u8};
  FOR_EACH_ISA(which) {
    for (element type = ELEMENT_I32; type <= ELEMENT_U8; type++) {
      int64_t got[COUNT_OF(x)];
      copy_kernels_for(which)->convert(got, type, x, ELEMENT_F32, COUNT_OF(x));
      assert_memory_equal(got, expected[type], COUNT_OF(x) * sizes[type]);
      copy_kernels_for(which)->convert(got, type, as_i64, ELEMENT_I64, COUNT_OF(x));
      assert_memory_equal(got, expected[type], COUNT_OF(x) * sizes[type]);
    }
  }
}

typedef struct {
  element type;
  int64_t strides[4], first, count;
  char *block;
} array;

/* Axes in any order, some with gaps; a source's may also be reversed or broadcast. */
static array draw_array(int rank, const int64_t *dims, element type, bool source) {
  array a = {.type = type, .count = 1};
  int order[4] = {0};
  for (int i = 0; i < rank; i++) {
    int other = (int)draw_between(0, i);
    order[i] = order[other];
    order[other] = i;
  }
  for (int i = 0; i < rank; i++) {
    int at = order[i], twist = (int)draw_between(0, 11);
    int64_t stride = source && twist == 0 ? 0 : a.count + (twist == 1);
    a.count += stride * (dims[at] - 1);
    a.strides[at] = source && twist == 2 ? -stride : stride;
    a.first += a.strides[at] < 0 ? stride * (dims[at] - 1) : 0;
  }
  a.block = calloc((size_t)a.count, (size_t)sizes[type]);
  return a;
}

static char *element_at(const array *a, int rank, const int64_t *dims, int64_t index) {
  int64_t offset = a->first;
  for (int i = rank - 1; i >= 0; index /= dims[i--])
    offset += index % dims[i] * a->strides[i];
  return a->block + offset * sizes[a->type];
}

static void check_copy(int rank, const int64_t *dims, element to_type, element from_type) {
  array from = draw_array(rank, dims, from_type, true), to = draw_array(rank, dims, to_type, false);
  const copy_kernels *plain = copy_kernels_for(ISA_PLAIN);
  float *floats = draw_floats(from.count);
  for (int64_t i = 0; i < from.count; i++)
    floats[i] *= 200;
  plain->convert(from.block, from_type, floats, ELEMENT_F32, from.count);
  int64_t count = 1;
  for (int i = 0; i < rank; i++)
    count *= dims[i];
  for (int64_t i = 0; i < count; i++)
    plain->convert(element_at(&to, rank, dims, i), to_type, element_at(&from, rank, dims, i),
                   from_type, 1);
  FOR_EACH_ISA(which) {
    char *got = calloc((size_t)to.count, (size_t)sizes[to_type]);
    threads_set_count((int)draw_between(1, 3));
    copy_kernels_for(which)->copy(
        rank, dims, (strided){got, to_type, to.strides},
        (strided){element_at(&from, rank, dims, 0), from_type, from.strides});
    assert_memory_equal(got, to.block, to.count * sizes[to_type]);
    free(got);
  }
  free(floats);
  free(from.block);
  free(to.block);
}

static void copies_match_element_by_element(void **state) {
  (void)state;
  static const int64_t longest[] = {0, 40000, 300, 40, 12};
  for (int trial = 0; trial < 600; trial++) {
    int rank = (int)draw_between(0, 4);
    int64_t dims[4];
    for (int i = 0; i < rank; i++)
      dims[i] = draw_between(1, draw() % 3 ? longest[rank] : 7);
    if (rank == 2 && trial % 4 == 0) {
      dims[0] = draw_between(2, 17);
      dims[1] = draw_between(1000, 3000);
    }
    element to_type = trial % 3 ? ELEMENT_F32 : draw() % TYPES;
    check_copy(rank, dims, to_type, trial % 3 || draw() % 2 ? to_type : draw() % TYPES);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(halves_are_exact_and_round_to_even),
                                     cmocka_unit_test(integers_truncate_and_saturate),
                                     cmocka_unit_test(copies_match_element_by_element)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
