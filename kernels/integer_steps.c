#include "kernels/integer_steps.h"

#include "kernels/integers.h"

static int64_t wrapping_add(int64_t x, int64_t y) {
  return (int64_t)((uint64_t)x + (uint64_t)y);
}

static int64_t wrapping_sub(int64_t x, int64_t y) {
  return (int64_t)((uint64_t)x - (uint64_t)y);
}

static int64_t wrapping_mul(int64_t x, int64_t y) {
  return (int64_t)((uint64_t)x * (uint64_t)y);
}

static int64_t power(int64_t base, int64_t exponent, bool *defined) {
  *defined &= exponent >= 0;
  int64_t result = 1;
  for (; exponent > 0; exponent /= 2, base = wrapping_mul(base, base))
    if (exponent & 1)
      result = wrapping_mul(result, base);
  return result;
}

static int64_t floor_quotient(int64_t x, int64_t y, bool *defined) {
  *defined &= y != 0;
  if (y == 0 || y == -1) /* INT64_MIN / -1 traps too */
    return wrapping_mul(x, y);
  return x / y - (x % y != 0 && (x < 0) != (y < 0));
}

static int64_t modulo(int64_t x, int64_t y, bool *defined) {
  return wrapping_sub(x, wrapping_mul(floor_quotient(x, y, defined), y));
}

static int64_t saturated(double number) {
  return number >= 0x1p63 ? INT64_MAX : number > -0x1p63 ? (int64_t)number : INT64_MIN;
}

#define INTEGER_CASE(name, arity, typing, on_floats, on_integers, ...)                             \
  case PRIMITIVE_##name:                                                                           \
    for (int64_t i = 0; i < count; i++) {                                                          \
      __attribute__((unused)) int64_t x = xs[i], y = ys[i], z = zs[i];                             \
      out[i] = on_integers;                                                                        \
    }                                                                                              \
    return defined;

bool integer_step(const program_step *step, int64_t *out, const void *const *arguments,
                  int64_t count) {
  const int64_t *xs = arguments[0], *ys = arguments[1], *zs = arguments[2];
  int64_t a = saturated(step->constants[0]), b = saturated(step->constants[1]);
  bool defined = true;
  switch (step->does) {
    FORMULAS(INTEGER_CASE)
  default:
    return false;
  }
}
