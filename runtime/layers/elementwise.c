/* The elementwise functions, activations, and layers that add noise. */
#include "ops/elementwise.h"
#include "layers/families.h"
#include "ops/arrange.h"
#include "ops/dropout.h"
#include "ops/reduce.h"
#include "tensor/quantized.h"

static value *build_op(const layer_call *call) {
  return emit(call->b, call->kind->variant, call->settings, call->in, call->input_count);
}

static value *build_chain(const layer_call *call) {
  value *result = call->in[0];
  for (int i = 1; i < call->input_count; i++)
    result = EMIT(call->b, call->kind->variant, NULL, result, call->in[i]);
  return result;
}

static value *build_by_name(const layer_call *call) {
  return emit_unary(call->b, call->kind->about.name, call->in[0]);
}

static value *build_where(const layer_call *call) {
  return emit_where(call->b, call->in[0], call->in[1], call->in[2]);
}

typedef struct {
  int dtype;
  scale_settings scales;
} conversion_settings;

static const option_spec conversion_options[] = {
    {OPTION(CHOICE, conversion_settings, dtype), .required = true, .choices = moonlet_dtype_names,
     .doc = "Of the result."},
    SCALE_OPTIONS(offsetof(conversion_settings, scales)),
    {0},
};

static value *build_cast(const layer_call *call) {
  const conversion_settings *s = call->settings;
  builder *b = call->b;
  value *x = call->in[0];
  moonlet_tensor *from = x->node->tensor, *converted;
  int64_t group;
  if (!builder_check(b, scale_group(s->scales, s->dtype, &x->type.shape, &group, b->error)))
    return x;
  bool asks_for_scales = s->scales.scheme || s->scales.group;
  if (!from || !moonlet_dtype_is_quantized(s->dtype) ||
      ((int)from->dtype == s->dtype && !asks_for_scales))
    return emit_cast(b, x, s->dtype);
  if (builder_check(b, tensor_convert(from, s->dtype, group, &converted, b->error)))
    x = emit_constant(b, converted);
  moonlet_tensor_release(converted);
  return x;
}

#define CHAIN_KIND(name, arity, typing, on_floats, on_integers, rule, doc)                         \
  {.about = {#name, doc, NULL, arity, MOONLET_MAX_VALUES},                                         \
   .variant = &op_##name,                                                                          \
   .build = build_chain},
#define FORMULA_KIND(name, arity, typing, on_floats, on_integers, rule, doc)                       \
  {.about = {#name, doc, NULL, arity, arity}, .variant = &op_##name, .build = build_op},
#define CURVE_KIND(name, formula, reads, slope, doc)                                               \
  {.about = {#name, doc, NULL, 1, 1}, .variant = &op_##name, .build = build_op},
#define TUNABLE_KIND(name, formula, reads, slope, doc)                                             \
  {.about = {#name, doc, name##_options, 1, 1},                                                    \
   .settings_size = sizeof(double),                                                                \
   .variant = &op_##name,                                                                          \
   .build = build_op},

/* clang-format off */
const layer_kind elementwise_functions[] = {
    ASSOCIATIVE_FORMULAS(CHAIN_KIND)
    PLAIN_FORMULAS(FORMULA_KIND)
    MATH_CURVES(CURVE_KIND)
    {.about = {"clamp", "x, limited to the range from min to max.", clamp_options, 1, 1},
     .settings_size = sizeof(clamp_settings), .variant = &op_clip, .build = build_op},
    {.about = {"where", "The second input where the first is not 0, else the third.", NULL, 3, 3},
     .build = build_where},
    {.about = {"to", "Converts x; integer dtypes truncate and saturate.", conversion_options, 1, 1},
     .settings_size = sizeof(conversion_settings), .build = build_cast, .takes_quantized = 1},
    {.about = {"cast", "The same as `to`.", conversion_options, 1, 1},
     .settings_size = sizeof(conversion_settings), .build = build_cast, .takes_quantized = 1},
    {.about = {"relu", "max(x, 0).", NULL, 1, 1}, .build = build_by_name},
    {.about = {"relu6", "x, limited to the range from 0 to 6.", NULL, 1, 1}, .build = build_by_name},
    TUNABLE_CURVES(TUNABLE_KIND)
    ACTIVATION_CURVES(CURVE_KIND)
    {.about = {"swish", "The same as `silu`.", NULL, 1, 1}, .build = build_by_name},
    {{0}},
};

#define NAME_OF(name, ...) #name,
const char *const activation_names[] = {
    "none", "softmax", "log_softmax", "relu", "relu6",
    TUNABLE_CURVES(NAME_OF) ACTIVATION_CURVES(NAME_OF) "swish", NULL};
/* clang-format on */

value *emit_activation(builder *b, value *x, int activation) {
  enum { NONE, SOFTMAX, LOG_SOFTMAX };
  return activation == NONE          ? x
         : activation == SOFTMAX     ? emit_softmax(b, x, -1)
         : activation == LOG_SOFTMAX ? emit_log_softmax(b, x, -1)
                                     : emit_unary(b, activation_names[activation], x);
}

static const option_spec activation_options[] = {
    {"kind", MOONLET_OPTION_CHOICE, .required = true, .choices = activation_names,
     .doc = "The function; the softmaxes work along the last axis."},
    {0},
};

static value *build_activation(const layer_call *call) {
  return emit_activation(call->b, call->in[0], *(const int *)call->settings);
}

static value *build_identity(const layer_call *call) {
  return call->in[0];
}

typedef struct {
  bool per_channel;
  int64_t axis;
  double slope;
} prelu_settings;

static const option_spec prelu_options[] = {
    {OPTION(BOOL, prelu_settings, per_channel), .fallback = "false",
     .doc = "Learns a slope for each entry along `axis`, rather than one in all."},
    {OPTION(POSITION, prelu_settings, axis), .fallback = "2", .doc = "Of the channels."},
    {OPTION(NUMBER, prelu_settings, slope), .fallback = "0.25", .doc = "Before training."},
    {0},
};

static value *build_prelu(const layer_call *call) {
  const prelu_settings *s = call->settings;
  builder *b = call->b;
  value *x = call->in[0];
  moonlet_shape spread = {0};
  if (s->per_channel) {
    int axis = builder_axis(b, s->axis, value_rank(x));
    spread.rank = value_rank(x) - axis;
    for (int i = 0; i < spread.rank; i++)
      spread.dims[i] = i ? 1 : layer_fixed_dim(call, x, axis);
  }
  value *slopes =
      layer_weight(call, &(weight_request){"weight", MOONLET_SHAPE(moonlet_shape_count(&spread)),
                                           .init = {FILL_CONSTANT, s->slope}, .use = USE_OTHER});
  return EMIT(b, &op_prelu, NULL, x, emit_reshape(b, slopes, spread));
}

static const option_spec dropout_options[] = {
    {"rate", MOONLET_OPTION_NUMBER, .fallback = "0.5", .min = 0, .max = 1,
     .doc = "The chance that an element is zeroed."},
    {0},
};

static value *build_dropout(const layer_call *call) {
  return emit_dropout(call->b, call->in[0], *(const double *)call->settings);
}

static const option_spec noise_options[] = {
    {"deviation", MOONLET_OPTION_NUMBER, .fallback = "1", .min = 0, .max = -1,
     .doc = "The standard deviation of the noise."},
    {0},
};

static value *build_noise(const layer_call *call) {
  return emit_gaussian_noise(call->b, call->in[0], *(const double *)call->settings);
}

const layer_kind elementwise_layers[] = {
    {.about = {"activation", "An activation function chosen by name.", activation_options, 1, 1},
     .settings_size = sizeof(int),
     .build = build_activation},
    {.about = {"identity", "Gives its input.", NULL, 1, 1}, .build = build_identity},
    {.about = {"prelu", "A leaky ReLU that learns its slope.", prelu_options, 1, 1},
     .settings_size = sizeof(prelu_settings),
     .build = build_prelu},
    {.about = {"dropout",
               "In training, zeroes elements at random and scales the rest to keep the mean.",
               dropout_options, 1, 1},
     .settings_size = sizeof(double),
     .build = build_dropout},
    {.about = {"gaussian_noise", "In training, adds normally distributed noise.", noise_options, 1,
               1},
     .settings_size = sizeof(double),
     .build = build_noise},
    {{0}},
};
