/* The functions that work along whole axes. */
#include "ops/reduce.h"
#include "layers/families.h"
#include "ops/arrange.h"
#include "ops/elementwise.h"

#include <float.h>
#include <math.h>

typedef struct {
  int_list axis;
  bool keep, largest;
  int64_t correction, k;
  double p;
} settings;

#define AXES_OPTION OPTION(POSITIONS, settings, axis), .doc = "One axis or a list; by default, all."
#define KEEP_OPTION                                                                                \
  OPTION(BOOL, settings, keep), .fallback = "false", .doc = "Reduced axes stay, with size 1."
#define LAST_AXIS_OPTION                                                                           \
  OPTION(POSITIONS, settings, axis), .fallback = "-1", .doc = "The axis to work along."

static const option_spec axes_options[] = {{AXES_OPTION}, {KEEP_OPTION}, {0}};
static const option_spec line_options[] = {{LAST_AXIS_OPTION}, {0}};
static const option_spec logsumexp_options[] = {{LAST_AXIS_OPTION}, {KEEP_OPTION}, {0}};

static const option_spec arg_options[] = {
    {OPTION(POSITIONS, settings, axis), .doc = "One axis; by default, x is taken as flat."},
    {KEEP_OPTION},
    {0},
};

static const option_spec spread_options[] = {
    {AXES_OPTION},
    {KEEP_OPTION},
    {OPTION(INT, settings, correction), .fallback = "1", .max = INT32_MAX,
     .doc = "Taken off the number of elements before dividing by it."},
    {0},
};

static const option_spec norm_options[] = {
    {OPTION(NUMBER, settings, p), .fallback = "2", .min = 1e-30, .max = INFINITY,
     .doc = "The order; math.huge gives the largest magnitude."},
    {AXES_OPTION},
    {KEEP_OPTION},
    {0},
};

static const option_spec topk_options[] = {
    {OPTION(INT, settings, k), .required = true, .min = 1, .doc = "How many to pick."},
    {LAST_AXIS_OPTION},
    {OPTION(BOOL, settings, largest), .fallback = "true", .doc = "If false, picks the smallest."},
    {0},
};

static const settings *settings_of(const layer_call *call) {
  return call->settings;
}

static unsigned chosen_axes(const layer_call *call) {
  const int_list *given = &settings_of(call)->axis;
  builder *b = call->b;
  unsigned axes = 0;
  for (int i = 0; i < given->count; i++) {
    int axis = builder_axis(b, given->items[i], value_rank(*call->in));
    if (axes >> axis & 1)
      builder_fail(b, "axis %d is given twice", axis + 1);
    axes |= 1U << axis;
  }
  return given->count ? axes : all_axes(*call->in);
}

static int chosen_axis(const layer_call *call) {
  if (settings_of(call)->axis.count != 1)
    builder_fail(call->b, "it works along one axis, got %d", settings_of(call)->axis.count);
  unsigned axes = chosen_axes(call);
  return axes ? __builtin_ctz(axes) : 0;
}

typedef struct {
  value *(*over_axes)(builder *b, value *x, unsigned axes, bool keep);
  value *(*along_axis)(builder *b, value *x, int axis);
  bool largest, takes_root;
} variant;

static const variant *variant_of(const layer_call *call) {
  return call->kind->variant;
}

static value *build_over_axes(const layer_call *call) {
  unsigned axes = chosen_axes(call);
  return variant_of(call)->over_axes(call->b, *call->in, axes, settings_of(call)->keep);
}

static value *build_along_axis(const layer_call *call) {
  return variant_of(call)->along_axis(call->b, *call->in, chosen_axis(call));
}

static value *build_arg_extreme(const layer_call *call) {
  builder *b = call->b;
  value *x = *call->in;
  bool flat = settings_of(call)->axis.count == 0;
  int axis = flat ? 0 : chosen_axis(call);
  value *ids = emit_arg_extreme(b, flat ? emit_reshape(b, x, MOONLET_SHAPE(-1)) : x, axis,
                                variant_of(call)->largest);
  moonlet_shape ones = {.rank = !settings_of(call)->keep ? 0 : flat ? value_rank(x) : 1};
  for (int i = 0; i < ones.rank; i++)
    ones.dims[i] = 1;
  return emit_regroup(b, ids, axis, axis, ones);
}

static value *build_topk(const layer_call *call) {
  const settings *s = call->settings;
  value *ids, *best = emit_topk(call->b, *call->in, s->k, chosen_axis(call), s->largest, &ids);
  layer_also_gives(call, ids);
  return best;
}

static value *build_spread(const layer_call *call) {
  const settings *s = call->settings;
  builder *b = call->b;
  unsigned axes = chosen_axes(call);
  value *x = emit_cast(b, *call->in, MOONLET_F32);
  /* The deviations sum to zero, so no gradient would come through the mean. */
  value *deviations = emit_sub(b, x, emit_detach(b, emit_mean(b, x, axes, true)));
  value *y = emit_mean_square(b, deviations, axes, s->keep, s->correction);
  if (variant_of(call)->takes_root)
    y = EMIT(b, &op_root, NULL, y);
  return emit_narrowed(b, y, call->in[0]->type.dtype);
}

static value *norm_of_floats(builder *b, value *x, double p, unsigned axes, bool keep) {
  if (p == 2)
    return EMIT(b, &op_root, NULL, emit_sum_of_squares(b, x, axes, keep));
  value *sizes = emit_unary(b, "abs", x);
  if (p == 1 || isinf(p))
    return (p == 1 ? emit_sum : emit_max)(b, sizes, axes, keep);
  /* The clamps change no value, but stop an infinite slope at 0. */
  value *powers = emit_binary(b, "pow", emit_clamp(b, sizes, 0, INFINITY), emit_number(b, p));
  value *total = emit_clamp(b, emit_sum(b, powers, axes, keep), 0, INFINITY);
  return emit_binary(b, "pow", total, emit_number(b, 1 / p));
}

static value *build_norm(const layer_call *call) {
  const settings *s = call->settings;
  unsigned axes = chosen_axes(call);
  value *x = emit_cast(call->b, *call->in, MOONLET_F32);
  return emit_narrowed(call->b, norm_of_floats(call->b, x, s->p, axes, s->keep),
                       call->in[0]->type.dtype);
}

static value *emit_logsumexp(builder *b, value *input, unsigned axes, bool keep) {
  value *x = emit_cast(b, input, MOONLET_F32);
  /* Finite, so that a line of infinities does not give infinity minus infinity. */
  value *shift = emit_detach(b, emit_clamp(b, emit_max(b, x, axes, true), -FLT_MAX, FLT_MAX));
  value *total = emit_sum(b, emit_unary(b, "exp", emit_sub(b, x, shift)), axes, true);
  value *y = emit_add(b, emit_unary(b, "log", total), shift);
  return emit_narrowed(b, keep ? y : emit_sum(b, y, axes, false), input->type.dtype);
}

#define KIND(name, doc, options, builder, ...)                                                     \
  {                                                                                                \
    .about = {name, doc, options, 1, 1}, .settings_size = sizeof(settings),                        \
    .variant = &(const variant){__VA_ARGS__}, .build = builder                                     \
  }

const layer_kind reduce_functions[] = {
    KIND("sum", "The sum; integers give i64.", axes_options, build_over_axes, emit_sum),
    KIND("mean", "The mean; integers give f32.", axes_options, build_over_axes, emit_mean),
    KIND("max", "The largest element; ties share the gradient.", axes_options, build_over_axes,
         emit_max),
    KIND("min", "The smallest element; ties share the gradient.", axes_options, build_over_axes,
         emit_min),
    KIND("argmax", "The id, from 0, of the first largest element.", arg_options, build_arg_extreme,
         .largest = true),
    KIND("argmin", "The id, from 0, of the first smallest element.", arg_options, build_arg_extreme,
         .largest = false),
    KIND("var", "The variance.", spread_options, build_spread, .takes_root = false),
    KIND("std", "The standard deviation.", spread_options, build_spread, .takes_root = true),
    KIND("norm", "The p-norm of the elements.", norm_options, build_norm, NULL),
    KIND("logsumexp", "log(sum(exp(x))), without overflow.", logsumexp_options, build_over_axes,
         emit_logsumexp),
    KIND("softmax", "exp(x), scaled to sum to 1.", line_options, build_along_axis,
         .along_axis = emit_softmax),
    KIND("log_softmax", "log(softmax(x)), without underflow.", line_options, build_along_axis,
         .along_axis = emit_log_softmax),
    KIND("cumsum", "Each element plus those before it.", line_options, build_along_axis,
         .along_axis = emit_cumsum),
    KIND("topk", "The k largest elements in order, and their ids from 0.", topk_options, build_topk,
         NULL),
    {{0}},
};
