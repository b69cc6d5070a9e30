/* Elementary functions on vectors, good to a few units in the last place. NaN gives NaN.
 * The polynomials are minimax fits, highest power first. */
#ifndef KERNELS_VECTOR_VEC_MATH_H
#define KERNELS_VECTOR_VEC_MATH_H

#include "kernels/vector/vec.h"

#include <float.h>

/* Adding it to a small float rounds that to an integer, which lands in the sum's low bits. */
#define ROUNDING_SHIFT 0x1.8p23F

INLINE vec vec_polynomial(vec x, const float *coefficients, int count) {
  vec sum = vec_splat(coefficients[0]);
  UNROLL for (int i = 1; i < count; i++) sum = vec_fma(sum, x, vec_splat(coefficients[i]));
  return sum;
}

/* Negates `v` in the lanes where the sign bit of `sign` is set. */
INLINE vec vec_flip_sign(vec v, vec sign) {
  return (vec)((ivec)v ^ ((ivec)sign & INT32_MIN));
}

INLINE ivec vec_is_nan(vec v) {
  return v != v; /* NOLINT(misc-redundant-expression) */
}

/* Unlike vec_max and vec_min, these give NaN where either argument is. */
INLINE vec vec_larger(vec a, vec b) {
  return (vec)((ivec)vec_max(a, b) | vec_is_nan(a));
}

INLINE vec vec_smaller(vec a, vec b) {
  return (vec)((ivec)vec_min(a, b) | vec_is_nan(a));
}

/* e^x = 2 * half_power * (1 + excess). Halved, the power of two is finite wherever e^x is. */
typedef struct {
  vec half_power, excess;
} exp_parts;

/* For x from -87.3, where half_power is 0, to 88.8. */
INLINE exp_parts vec_exp_parts(vec x) {
  static const float fit[] = {0.00138825085F, 0.00836658012F, 0.0416672006F, 0.166665435F,
                              0.49999997F};
  const vec shift = vec_splat(ROUNDING_SHIFT + 126);
  vec shifted = vec_fma(x, vec_splat((float)M_LOG2E), shift), n = shifted - shift;
  vec r = vec_fma(n, vec_splat(-0.693359375F), x); /* ln 2 in two parts: this product is exact */
  r = vec_fma(n, vec_splat(2.12194440e-4F), r);
  return (exp_parts){(vec)((uvec)shifted << 23),
                     vec_fma(r * r, vec_polynomial(r, fit, COUNT_OF(fit)), r)};
}

/* Exactly 0 below -87. */
INLINE vec vec_exp(vec x) {
  exp_parts e = vec_exp_parts(vec_clamp(x, vec_splat(-87.3F), vec_splat(88.8F)));
  return e.half_power * vec_fma(e.excess, vec_splat(2), vec_splat(2));
}

INLINE vec vec_expm1(vec x) {
  exp_parts e = vec_exp_parts(vec_clamp(x, vec_splat(-87.3F), vec_splat(88.8F)));
  return vec_fma(e.half_power, e.excess, e.half_power - 0.5F) * 2;
}

INLINE vec vec_log(vec x) {
  static const float fit[] = {-0.12948893F,  0.14004761F,   -0.121671714F,
                              0.140011594F,  -0.166823044F, 0.20010747F,
                              -0.249997169F, 0.333332092F,  -0.5F};
  const uint32_t two_thirds = 0x3f2aaaab;
  ivec denormal = x < FLT_MIN;
  uvec bits = (uvec)vec_select(denormal, x * 0x1p23F, x);
  /* x = 2^exponent * (1 + f), with |f| up to a third. */
  ivec exponent = (ivec)(bits - two_thirds) >> 23;
  vec f = (vec)(bits - ((uvec)exponent << 23)) - 1;
  vec result =
      vec_fma(__builtin_convertvector(exponent - (denormal & 23), vec), vec_splat((float)M_LN2),
              vec_fma(f * f, vec_polynomial(f, fit, COUNT_OF(fit)), f));
  vec outside = vec_select(x == 0, vec_splat(-INFINITY), vec_splat(NAN));
  return vec_select(x > 0, vec_select(x == INFINITY, x, result), outside);
}

INLINE vec vec_log1p(vec x) {
  /* The second term puts back what rounding 1 + x lost. */
  vec sum = x + 1;
  return vec_log(sum) + vec_keep((sum > 0) & (sum < 4), (x - (sum - 1)) / sum);
}

INLINE vec vec_sigmoid(vec x) {
  return 1 / (1 + vec_exp(-x));
}

INLINE vec vec_tanh(vec x) {
  exp_parts e = vec_exp_parts(vec_min(vec_splat(10), vec_abs(x)) * 2);
  vec half_expm1 = vec_fma(e.half_power, e.excess, e.half_power - 0.5F);
  return vec_flip_sign(half_expm1 / (half_expm1 + 1), x);
}

INLINE vec vec_erf(vec x) {
  static const float near_fit[] = {7.88912148e-05F, -0.000802084163F, 0.00518953521F,
                                   -0.0268544443F,  0.112836003F,     -0.37612626F,
                                   0.128379166F};
  static const float log_erfc_fit[] = {0.000133162408F, -0.00240182178F, 0.0195787288F,
                                       -0.0982640684F,  -0.643826544F,   -1.12362242F,
                                       -0.00120267749F};
  vec a = vec_min(vec_splat(4), vec_abs(x));
  vec near = vec_fma(a, vec_polynomial(a * a, near_fit, COUNT_OF(near_fit)), a);
  vec far = 1 - vec_exp(vec_polynomial(a, log_erfc_fit, COUNT_OF(log_erfc_fit)));
  return vec_flip_sign(vec_select(a < 1, near, far), x);
}

typedef struct {
  vec cumulative, density;
} normal_curve;

/* The standard normal distribution at x, to 2e-7 absolute, from one exponential. */
INLINE normal_curve vec_normal_curve(vec x) {
  static const float tail_fit[] = {-0.201826170F, 0.739428758F, -0.407996416F,
                                   0.484180182F,  0.156641126F, 0.229572550F};
  exp_parts e = vec_exp_parts(vec_max(vec_splat(-87.3F), x * x * -0.5F));
  vec half_bell = vec_fma(e.half_power, e.excess, e.half_power);
  vec t = 1 / vec_fma(vec_abs(x), vec_splat(0.28F), vec_splat(1));
  vec tail = t * vec_polynomial(t, tail_fit, COUNT_OF(tail_fit)) * half_bell;
  return (normal_curve){vec_select(x < 0, tail, 1 - tail), half_bell * 0.797884561F};
}

/* sin(x + quarter_turns * pi / 2), for quarter_turns of 0 or 1. */
INLINE vec vec_shifted_sin(vec x, int quarter_turns) {
  static const float half_pi[] = {1.5703125F, 4.83751297e-4F, 7.54953362e-8F, 2.56334407e-12F};
  static const float sin_fit[] = {-0.000195108383F, 0.00833213143F, -0.166666538F};
  static const float cos_fit[] = {2.43822506e-05F, -0.00138866785F, 0.0416666195F, -0.5F, 1};
  if (vec_any(vec_abs(x) > 4096)) { /* beyond it, the products with half_pi are not exact */
    for (int i = 0; i < LANES; i++)
      x[i] = quarter_turns ? cosf(x[i]) : sinf(x[i]);
    return x;
  }
  vec shifted = vec_fma(x, vec_splat((float)M_2_PI), vec_splat(ROUNDING_SHIFT));
  vec n = shifted - ROUNDING_SHIFT, r = x;
  UNROLL for (int i = 0; i < COUNT_OF(half_pi); i++) r = vec_fma(n, vec_splat(-half_pi[i]), r);
  uvec quadrant = (uvec)shifted + (uint32_t)quarter_turns;
  vec sine = vec_fma(r * r * r, vec_polynomial(r * r, sin_fit, COUNT_OF(sin_fit)), r);
  vec cosine = vec_polynomial(r * r, cos_fit, COUNT_OF(cos_fit));
  return vec_flip_sign(vec_select((quadrant & 1) == 0, sine, cosine), (vec)(quadrant << 30));
}

INLINE vec vec_sin(vec x) {
  return vec_shifted_sin(x, 0);
}

INLINE vec vec_cos(vec x) {
  return vec_shifted_sin(x, 1);
}

#endif
