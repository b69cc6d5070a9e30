/* The op of each row of kernels/primitives.h, and the gradient rules that the rows name. */
#include "ops/elementwise_parts.h"
#include "ops/families.h"
#include "ops/reduce.h"

#include <math.h>

#define CALL(name, ...) EMIT(b, &op_##name, NULL, __VA_ARGS__)
#define RULE(name)                                                                                 \
  static value *name(__attribute__((unused)) builder *b, __attribute__((unused)) const node *n,    \
                     value *dy, __attribute__((unused)) int i)

static value *zero(builder *b) {
  return emit_integer(b, 0);
}

RULE(pass_on) {
  return dy;
}

RULE(neg_rule) {
  return CALL(neg, dy);
}

RULE(sub_rule) {
  return i ? CALL(neg, dy) : dy;
}

RULE(mul_rule) {
  return CALL(mul, dy, n->in[1 - i]);
}

RULE(div_rule) {
  value *share = CALL(div, dy, n->in[1]);
  return i ? CALL(neg, CALL(mul, share, output_of(n, 0))) : share;
}

RULE(square_rule) {
  return CALL(mul, dy, emit_scale(b, n->in[0], 2));
}

RULE(abs_rule) {
  return CALL(mul, dy, CALL(sign, n->in[0]));
}

RULE(mod_rule) {
  return i ? CALL(neg, CALL(mul, dy, CALL(floor_div, n->in[0], n->in[1]))) : dy;
}

/* Where a formula would give 0 times infinity, the slope is 0. */
RULE(pow_rule) {
  value *x = n->in[0], *y = n->in[1];
  if (i == 0) {
    value *lowered = CALL(where, CALL(eq, y, zero(b)), y, CALL(sub, y, emit_number(b, 1)));
    return CALL(mul, dy, CALL(mul, y, CALL(pow, x, lowered)));
  }
  value *flat = CALL(mul, CALL(eq, x, zero(b)), CALL(ge, y, zero(b)));
  return CALL(mul, dy, CALL(where, flat, zero(b), CALL(mul, output_of(n, 0), CALL(log, x))));
}

/* A tie shares the gradient. */
RULE(extreme_rule) {
  value *x = n->in[i], *other = n->in[1 - i];
  value *loses = EMIT(b, n->op == &op_maximum ? &op_lt : &op_gt, NULL, x, other);
  return CALL(where, loses, zero(b), CALL(where, CALL(eq, x, other), emit_scale(b, dy, 0.5), dy));
}

RULE(where_rule) {
  return i == 1 ? CALL(where, n->in[0], dy, zero(b)) : CALL(where, n->in[0], zero(b), dy);
}

RULE(prelu_rule) {
  value *x = n->in[0];
  return i ? CALL(mul, dy, emit_clamp(b, x, -INFINITY, 0))
           : CALL(where, CALL(gt, x, zero(b)), dy, CALL(mul, dy, n->in[1]));
}

RULE(clamp_rule) {
  return EMIT(b, &op_clamp_grad, n->settings, dy, output_of(n, 0));
}

RULE(clip_rule) {
  return CALL(where, CALL(eq, n->in[0], output_of(n, 0)), dy, zero(b));
}

static const op *backward_of(const op *curve) {
  return ((const primitive_traits *)curve->variant)->backward;
}

RULE(swiglu_rule) {
  return i ? CALL(swiglu, n->in[0], dy)
           : EMIT(b, backward_of(&op_silu), NULL, n->in[0], CALL(mul, dy, n->in[1]));
}

RULE(slope_of_INPUT) {
  return EMIT(b, backward_of(n->op), n->settings, n->in[0], dy);
}

RULE(slope_of_OUTPUT) {
  return EMIT(b, backward_of(n->op), n->settings, output_of(n, 0), dy);
}

static void grad(builder *b, const node *n, value *const *dy, value **dx) {
  gradient_rule *rule = ((const primitive_traits *)n->op->variant)->rule;
  for (int i = 0; rule && i < n->input_count; i++) {
    const operand *x = &n->in[i]->type;
    if (n->in[i]->wants_gradient)
      dx[i] = emit_cast(b, emit_sum_to(b, rule(b, n, dy[0], i), x->shape), x->dtype);
  }
}

const option_spec clamp_options[] = {
    {"min", MOONLET_OPTION_NUMBER, offsetof(clamp_settings, low), .fallback = "-inf",
     .doc = "The lowest result."},
    {"max", MOONLET_OPTION_NUMBER, offsetof(clamp_settings, high), .fallback = "inf",
     .doc = "The highest result."},
    {0},
};

static const option_spec cast_options[] = {
    {OPTION(CHOICE, cast_settings, dtype), .required = true, .choices = moonlet_dtype_names,
     .doc = "Of the result."},
    {0},
};

const option_spec leaky_relu_options[] = {
    {"slope", MOONLET_OPTION_NUMBER, .fallback = "0.01", .doc = "Below zero."},
    {0},
};

const option_spec elu_options[] = {
    {"alpha", MOONLET_OPTION_NUMBER, .fallback = "1", .doc = "Minus the lowest result."},
    {0},
};

#define RECORD(label, fewest, most, table, size, ...)                                              \
  {                                                                                                \
    .name = label, .options = table, .settings_size = size, .min_inputs = fewest,                  \
    .max_inputs = most, .flags = OP_ELEMENTWISE | OP_CHEAP, .overwrites = (1U << most) - 1,        \
    .variant = &(const primitive_traits){__VA_ARGS__}, .infer = elementwise_infer,                 \
    .run = elementwise_run, .grad = grad, .simplify = elementwise_simplify                         \
  }

#define FORMULA_OP(table, size, name, arity, typing, on_floats, on_integers, rule, doc)            \
  const op op_##name =                                                                             \
      RECORD(#name, arity, arity, table, size, PRIMITIVE_##name, TYPE_##typing, rule);
#define CURVE_OPS(table, size, name, formula, reads, ...)                                          \
  static const op op_##name##_grad =                                                               \
      RECORD(#name "_grad", 2, 2, NULL, size, PRIMITIVE_##name##_grad, TYPE_FLOAT);                \
  const op op_##name = RECORD(#name, 1, 1, table, size, PRIMITIVE_##name, TYPE_FLOAT,              \
                              slope_of_##reads, &op_##name##_grad);

#define PLAIN_FORMULA_OP(...) FORMULA_OP(NULL, 0, __VA_ARGS__)
#define BOUNDED_FORMULA_OP(...) FORMULA_OP(clamp_options, sizeof(clamp_settings), __VA_ARGS__)
#define CAST_OP(...) FORMULA_OP(cast_options, sizeof(cast_settings), __VA_ARGS__)
#define PLAIN_CURVE_OPS(...) CURVE_OPS(NULL, 0, __VA_ARGS__)
#define TUNABLE_CURVE_OPS(name, ...) CURVE_OPS(name##_options, sizeof(double), name, __VA_ARGS__)

ASSOCIATIVE_FORMULAS(PLAIN_FORMULA_OP)
PLAIN_FORMULAS(PLAIN_FORMULA_OP)
INNER_FORMULAS(PLAIN_FORMULA_OP)
BOUNDED_FORMULAS(BOUNDED_FORMULA_OP)
CAST_FORMULA(CAST_OP)
MATH_CURVES(PLAIN_CURVE_OPS)
ACTIVATION_CURVES(PLAIN_CURVE_OPS)
INNER_CURVES(PLAIN_CURVE_OPS)
TUNABLE_CURVES(TUNABLE_CURVE_OPS)

const op op_fused = RECORD("fused", 1, PROGRAM_MAX_INPUTS, NULL, sizeof(fused_program),
                           PRIMITIVE_COUNT, TYPE_REQUESTED);

#define LIST_OP(name, ...) &op_##name,
const op *const elementwise_ops[] = {FORMULAS(LIST_OP) CURVES(LIST_OP) NULL};

static value *emit_named(builder *b, const char *name, value *const *inputs, int count) {
  const op *which = op_find(name);
  if (!which || which->run != elementwise_run)
    return builder_fail(b, "no elementwise function '%s'", name);
  clamp_settings room;
  if (which->options && !b->failed)
    builder_check(b, options_parse(which->options, NULL, &room, b->error));
  return emit(b, which, &room, inputs, count);
}

value *emit_unary(builder *b, const char *name, value *x) {
  if (strcmp(name, "relu") == 0)
    return emit_clamp(b, x, 0, INFINITY);
  if (strcmp(name, "relu6") == 0)
    return emit_clamp(b, x, 0, 6);
  return emit_named(b, strcmp(name, "swish") == 0 ? "silu" : name, &x, 1);
}

value *emit_binary(builder *b, const char *name, value *x, value *y) {
  return emit_named(b, name, (value *[]){x, y}, 2);
}

value *emit_add(builder *b, value *x, value *y) {
  return CALL(add, x, y);
}

value *emit_sub(builder *b, value *x, value *y) {
  return CALL(sub, x, y);
}

value *emit_mul(builder *b, value *x, value *y) {
  return CALL(mul, x, y);
}

value *emit_div(builder *b, value *x, value *y) {
  return CALL(div, x, y);
}

value *emit_scale(builder *b, value *x, double factor) {
  return CALL(mul, x, emit_number(b, factor));
}

value *emit_clamp(builder *b, value *x, double low, double high) {
  return EMIT(b, &op_clamp, (&(clamp_settings){low, high}), x);
}

value *emit_where(builder *b, value *condition, value *yes, value *no) {
  if (moonlet_dtype_is_float(condition->type.dtype))
    condition = CALL(ne, condition, zero(b));
  return CALL(where, condition, yes, no);
}

value *emit_cast(builder *b, value *x, moonlet_dtype dtype) {
  return x->type.dtype == dtype ? x : EMIT(b, &op_cast, &(cast_settings){dtype}, x);
}
