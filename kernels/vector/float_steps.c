#include "kernels/vector/float_steps.h"

#include "kernels/vector/vec_math.h"

#define SELU_SCALE 1.05070099F
#define SELU_ALPHA vec_splat(1.67326324F)

INLINE vec truth(ivec mask) {
  return vec_keep(mask, vec_splat(1));
}

INLINE vec signum(vec x) {
  return vec_select(vec_is_nan(x), x, truth(x > 0) - truth(x < 0));
}

/* An infinite bound is no bound. */
INLINE ivec beyond(vec x, vec bound) {
  return x >= vec_select(bound == INFINITY, vec_splat(NAN), bound);
}

INLINE vec round_to_even(vec x) {
  vec size = vec_abs(x);
  return vec_select(size < 0x1p23F, vec_flip_sign(size + 0x1p23F - 0x1p23F, x), x);
}

INLINE vec round_down(vec x) {
  vec nearest = round_to_even(x);
  return nearest - truth(nearest > x);
}

static vec each_lane(float (*function)(float, float), vec x, vec y) {
  for (int i = 0; i < LANES; i++)
    x[i] = function(x[i], y[i]);
  return x;
}

static float modulo(float x, float y) {
  float rest = fmodf(x, y);
  return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

/* Not floor(x / y), since that quotient may have been rounded up to an integer. */
static float floor_quotient(float x, float y) {
  if (y == 0)
    return x / y;
  float rest = fmodf(x, y);
  return roundf((x - rest) / y) - (rest != 0 && (rest < 0) != (y < 0));
}

INLINE vec power(vec x, vec y) {
  float exponent = vec_any(y != y[0]) ? NAN : y[0];
  return exponent == 2       ? x * x
         : exponent == 1     ? x
         : exponent == 3     ? x * x * x
         : exponent == 0.5F  ? vec_sqrt(x)
         : exponent == -0.5F ? 1 / vec_sqrt(x)
         : exponent == -1    ? 1 / x
         : exponent == -2    ? 1 / (x * x)
                             : each_lane(powf, x, y);
}

/* x * sigmoid(gate) */
INLINE vec gated(vec x, vec gate) {
  return x / (1 + vec_exp(-gate));
}

/* Its slope, where `growth` is x times the slope of the gate. */
INLINE vec gated_slope(vec gate, vec growth) {
  vec open = vec_sigmoid(gate);
  return vec_fma(open * (1 - open), growth, open);
}

/* sqrt(8 / pi) * (1 + weight * 0.044715 x²) */
INLINE vec cubic_gate(vec x, float weight) {
  return vec_fma(x * x, vec_splat(weight * 0.0713548163F), vec_splat(1.59576912F));
}

INLINE vec gelu_slope(vec x) {
  normal_curve normal = vec_normal_curve(x);
  return vec_fma(x, normal.density, normal.cumulative);
}

INLINE vec softplus(vec x) {
  return vec_max(vec_zero(), x) + vec_log1p(vec_exp(-vec_abs(x)));
}

INLINE vec tanh_of_softplus(vec x) {
  vec e = vec_exp(vec_min(vec_splat(20), x)), n = e * (e + 2);
  return n / (n + 2);
}

INLINE vec mish_slope(vec x) {
  vec t = tanh_of_softplus(x);
  return t + x * vec_sigmoid(x) * (1 - t * t);
}

INLINE vec elu(vec x, vec alpha) {
  return vec_select(x > 0, x, alpha * vec_expm1(x));
}

INLINE vec elu_slope(vec x, vec alpha) {
  return vec_select(x > 0, vec_splat(1), alpha * vec_exp(x));
}

INLINE vec ramp(vec x) {
  return vec_clamp(x + 3, vec_zero(), vec_splat(6)) * (1.0F / 6);
}

INLINE vec hardswish_slope(vec x) {
  return vec_select(x >= 3, vec_splat(1), vec_keep(~(x <= -3), x * (1.0F / 3) + 0.5F));
}

/* `count` is a multiple of LANES. */
typedef void step_loop(float *out, const float *xs, const float *ys, const float *zs,
                       const double *constants, int64_t count);

#define MAYBE_UNUSED __attribute__((unused))
#define DEFINE_LOOP(name, formula)                                                                 \
  static void name(float *out, const float *xs, const float *ys, const float *zs,                  \
                   const double *constants, int64_t count) {                                       \
    MAYBE_UNUSED vec a = vec_splat((float)constants[0]), b = vec_splat((float)constants[1]);       \
    for (int64_t i = 0; i < count; i += LANES) {                                                   \
      MAYBE_UNUSED vec x = vec_load(xs + i), y = vec_load(ys + i), z = vec_load(zs + i);           \
      fetch_onward(out + i);                                                                       \
      vec_store(out + i, formula);                                                                 \
    }                                                                                              \
  }

#define FORMULA_LOOP(name, arity, typing, on_floats, ...) DEFINE_LOOP(name##_loop, on_floats)
#define CURVE_LOOPS(name, value, reads, slope, doc)                                                \
  DEFINE_LOOP(name##_loop, value)                                                                  \
  INLINE vec name##_slope_at(MAYBE_UNUSED vec x, MAYBE_UNUSED vec y, MAYBE_UNUSED vec a) {         \
    return slope;                                                                                  \
  }                                                                                                \
  DEFINE_LOOP(name##_grad_loop, name##_slope_at(x, x, a) * y)
FORMULAS(FORMULA_LOOP)
CURVES(CURVE_LOOPS)

#define LIST_FORMULA(name, ...) name##_loop,
#define LIST_CURVE(name, ...) name##_loop, name##_grad_loop,
static step_loop *const loops[PRIMITIVE_COUNT] = {FORMULAS(LIST_FORMULA) CURVES(LIST_CURVE)};

void float_step(const program_step *step, float *out, const void *const *arguments, int64_t count) {
  step_loop *loop = loops[step->does];
  int left = (int)(count % LANES);
  int64_t whole = count - left;
  loop(out, arguments[0], arguments[1], arguments[2], step->constants, whole);
  if (!left)
    return;
  float tails[STEP_MAX_ARGUMENTS][LANES];
  for (int i = 0; i < STEP_MAX_ARGUMENTS; i++) {
    const float *tail = (const float *)arguments[i] + whole;
    /* Padded with a real element, so that a broadcast scalar is still the same in every lane. */
    vec_store(tails[i], vec_select(vec_lane_numbers() < left, vec_load_first(tail, left),
                                   vec_splat(tail[0])));
  }
  loop(tails[0], tails[0], tails[1], tails[2], step->constants, LANES);
  vec_store_first(out + whole, vec_load(tails[0]), left);
}
