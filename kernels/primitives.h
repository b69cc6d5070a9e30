/* Every elementwise primitive, stated once. Its kernels, op, gradient and function come from its
 * row. Formulas read the arguments x, y and z and the constants a and b. */
#ifndef KERNELS_PRIMITIVES_H
#define KERNELS_PRIMITIVES_H

/* clang-format off */

/* X(name, arguments, type of the result, on floats, on integers, gradient rule, doc) */
#define ASSOCIATIVE_FORMULAS(X) \
  X(add, 2, PROMOTED, x + y, wrapping_add(x, y), pass_on, "The sum of two or more inputs.") \
  X(mul, 2, PROMOTED, x * y, wrapping_mul(x, y), mul_rule, "The product of two or more inputs.")

#define PLAIN_FORMULAS(X) \
  X(sub, 2, PROMOTED, x - y, wrapping_sub(x, y), sub_rule, "x - y.") \
  X(div, 2, FLOAT, x / y, 0, div_rule, "x / y, as floats.") \
  X(pow, 2, PROMOTED, power(x, y), power(x, y, &defined), pow_rule, "x to the power y.") \
  X(mod, 2, PROMOTED, each_lane(modulo, x, y), modulo(x, y, &defined), mod_rule, \
    "The remainder of x / y, with the sign of y.") \
  X(floor_div, 2, PROMOTED, each_lane(floor_quotient, x, y), floor_quotient(x, y, &defined), NULL, \
    "x / y, rounded down.") \
  X(maximum, 2, PROMOTED, vec_larger(x, y), max64(x, y), extreme_rule, "The larger of x and y.") \
  X(minimum, 2, PROMOTED, vec_smaller(x, y), min64(x, y), extreme_rule, "The smaller of x and y.") \
  X(neg, 1, PROMOTED, -x, wrapping_sub(0, x), neg_rule, "-x.") \
  X(abs, 1, PROMOTED, vec_abs(x), x < 0 ? wrapping_sub(0, x) : x, abs_rule, "The magnitude of x.") \
  X(sign, 1, PROMOTED, signum(x), (x > 0) - (x < 0), NULL, "-1, 0 or 1, by the sign of x.") \
  X(floor, 1, PROMOTED, round_down(x), x, NULL, "x, rounded down.") \
  X(ceil, 1, PROMOTED, -round_down(-x), x, NULL, "x, rounded up.") \
  X(round, 1, PROMOTED, round_to_even(x), x, NULL, "The nearest integer; ties go to the even one.") \
  X(square, 1, PROMOTED, x * x, wrapping_mul(x, x), square_rule, "x * x.") \
  X(eq, 2, TRUTH, truth(x == y), x == y, NULL, "1 where x equals y, else 0, as u8.") \
  X(ne, 2, TRUTH, truth(x != y), x != y, NULL, "1 where x differs from y, else 0, as u8.") \
  X(gt, 2, TRUTH, truth(x > y), x > y, NULL, "1 where x > y, else 0, as u8.") \
  X(ge, 2, TRUTH, truth(x >= y), x >= y, NULL, "1 where x >= y, else 0, as u8.") \
  X(lt, 2, TRUTH, truth(x < y), x < y, NULL, "1 where x < y, else 0, as u8.") \
  X(le, 2, TRUTH, truth(x <= y), x <= y, NULL, "1 where x <= y, else 0, as u8.") \
  X(isnan, 1, TRUTH, truth(vec_is_nan(x)), 0, NULL, "1 where x is NaN, else 0, as u8.") \
  X(swiglu, 2, FLOAT, gated(x, x) * y, 0, swiglu_rule, "silu(x) * y.")

/* Functions reach these through code of their own. */
#define INNER_FORMULAS(X) \
  X(where, 3, CHOSEN, vec_select(x != 0, y, z), x ? y : z, where_rule, "") \
  X(prelu, 2, FLOAT, vec_select(x > 0, x, x * y), 0, prelu_rule, "")

/* Their settings are a and b. `clip` differs from `clamp` in passing gradient at the bounds. */
#define BOUNDED_FORMULAS(X) \
  X(clamp, 1, BOUNDED, vec_clamp(x, a, b), min64(max64(x, a), b), clamp_rule, "") \
  X(clip, 1, BOUNDED, vec_clamp(x, a, b), min64(max64(x, a), b), clip_rule, "") \
  X(clamp_grad, 2, FLOAT, vec_keep(~(beyond(-y, -a) | beyond(y, b)), x), 0, NULL, "")

#define CAST_FORMULA(X) X(cast, 1, REQUESTED, x, x, pass_on, "")

#define FORMULAS(X) \
  ASSOCIATIVE_FORMULAS(X) PLAIN_FORMULAS(X) INNER_FORMULAS(X) BOUNDED_FORMULAS(X) CAST_FORMULA(X)

/* Functions of one float: X(name, value, what the slope reads, slope, doc). A slope reads the
 * INPUT x or the OUTPUT y. Each curve has a second primitive, NAME_grad(x or y, dy). */
#define MATH_CURVES(X) \
  X(sqrt, vec_sqrt(x), OUTPUT, 0.5F / y, "The square root.") \
  X(rsqrt, 1 / vec_sqrt(x), OUTPUT, -0.5F * y * y * y, "1 / sqrt(x).") \
  X(reciprocal, 1 / x, OUTPUT, -y * y, "1 / x.") \
  X(exp, vec_exp(x), OUTPUT, y, "e to the power x.") \
  X(log, vec_log(x), INPUT, 1 / x, "The natural logarithm.") \
  X(log1p, vec_log1p(x), INPUT, 1 / (1 + x), "log(1 + x), accurate for small x.") \
  X(sin, vec_sin(x), INPUT, vec_cos(x), "The sine of x radians.") \
  X(cos, vec_cos(x), INPUT, -vec_sin(x), "The cosine of x radians.") \
  X(tan, vec_sin(x) / vec_cos(x), OUTPUT, 1 + y * y, "The tangent of x radians.") \
  X(erf, vec_erf(x), INPUT, (float)M_2_SQRTPI * vec_exp(-x * x), "The error function.")

#define ACTIVATION_CURVES(X) \
  X(sigmoid, vec_sigmoid(x), OUTPUT, y * (1 - y), "1 / (1 + exp(-x)).") \
  X(tanh, vec_tanh(x), OUTPUT, 1 - y * y, "The hyperbolic tangent.") \
  X(gelu, x * vec_normal_curve(x).cumulative, INPUT, gelu_slope(x), \
    "x times the normal distribution function of x.") \
  X(tanh_gelu, gated(x, x * cubic_gate(x, 1)), INPUT, \
    gated_slope(x * cubic_gate(x, 1), x * cubic_gate(x, 3)), "GELU, approximated with tanh.") \
  X(sigmoid_gelu, gated(x, 1.702F * x), INPUT, gated_slope(1.702F * x, 1.702F * x), \
    "x * sigmoid(1.702 x).") \
  X(silu, gated(x, x), INPUT, gated_slope(x, x), "x * sigmoid(x).") \
  X(mish, x * tanh_of_softplus(x), INPUT, mish_slope(x), "x * tanh(softplus(x)).") \
  X(softplus, softplus(x), INPUT, vec_sigmoid(x), "log(1 + exp(x)).") \
  X(log_sigmoid, -softplus(-x), INPUT, vec_sigmoid(-x), "log(sigmoid(x)), without underflow.") \
  X(selu, SELU_SCALE * elu(x, SELU_ALPHA), INPUT, SELU_SCALE * elu_slope(x, SELU_ALPHA), \
    "ELU with the constants that keep mean and variance.") \
  X(hardsigmoid, ramp(x), INPUT, truth(vec_abs(x) < 3) * (1.0F / 6), "relu6(x + 3) / 6.") \
  X(hardswish, x * ramp(x), INPUT, hardswish_slope(x), "x * relu6(x + 3) / 6.")

/* Each has one option, which is a. */
#define TUNABLE_CURVES(X) \
  X(leaky_relu, vec_select(x > 0, x, a * x), INPUT, vec_select(x > 0, vec_splat(1), a), \
    "x where it is positive, else slope * x.") \
  X(elu, elu(x, a), INPUT, elu_slope(x, a), "x where it is positive, else alpha * (exp(x) - 1).")

/* The root in a norm or deviation, whose gradient at 0 is taken to be 0. */
#define INNER_CURVES(X) X(root, vec_sqrt(x), OUTPUT, vec_keep(y != 0, 0.5F / y), "")

#define CURVES(X) MATH_CURVES(X) ACTIVATION_CURVES(X) TUNABLE_CURVES(X) INNER_CURVES(X)

#define NUMBER_FORMULA(name, ...) PRIMITIVE_##name,
#define NUMBER_CURVE(name, ...) PRIMITIVE_##name, PRIMITIVE_##name##_grad,
typedef enum {
  FORMULAS(NUMBER_FORMULA)
  LAST_FORMULA = PRIMITIVE_cast,
  CURVES(NUMBER_CURVE)
  PRIMITIVE_COUNT
} primitive;

/* clang-format on */

#endif
