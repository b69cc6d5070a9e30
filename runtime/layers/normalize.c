/* The normalisation layers. */
#include "ops/normalize.h"

#include "layers/families.h"
#include "ops/arrange.h"

typedef struct {
  norm_settings norm;
  int64_t axes;
  bool affine, bias;
  int activation;
} settings;

#define AFFINE_OPTION(usual, what)                                                                 \
  OPTION(BOOL, settings, affine), .fallback = usual, .doc = "Learn " what "."
#define PER_CHANNEL "a scale and an offset for each channel"
#define AXES_OPTION                                                                                \
  OPTION(INT, settings, axes), .fallback = "1", .min = 1, .max = MOONLET_MAX_RANK - 1,             \
                               .doc = "How many of the last axes are normalised together."

static const option_spec batch_options[] = {
    {EPS_OPTION("1e-5")},
    {MOMENTUM_OPTION},
    {UNBIASED_OPTION},
    {AFFINE_OPTION("true", PER_CHANNEL)},
    {ACTIVATION_OPTION(settings)},
    {0},
};

static const option_spec group_options[] = {
    {GROUPS_OPTION},
    {EPS_OPTION("1e-5")},
    {AFFINE_OPTION("true", PER_CHANNEL)},
    {ACTIVATION_OPTION(settings)},
    {0},
};

static const option_spec instance_options[] = {
    {EPS_OPTION("1e-5")},
    {AFFINE_OPTION("false", PER_CHANNEL)},
    {ACTIVATION_OPTION(settings)},
    {0},
};

static const option_spec layer_options[] = {
    {AXES_OPTION},
    {EPS_OPTION("1e-5")},
    {AFFINE_OPTION("true", "a scale for each feature")},
    {OPTION(BOOL, settings, bias), .fallback = "true",
     .doc = "With `affine`, learn an offset too."},
    {0},
};

static const option_spec rms_options[] = {
    {AXES_OPTION},
    {EPS_OPTION("1.1920929e-7")},
    {AFFINE_OPTION("true", "a scale for each feature")},
    {0},
};

/* As a vector, whatever shape users see. */
static value *constant_weight(const layer_call *call, const char *name, moonlet_shape shape,
                              double start, parameter_role role) {
  weight_request request = {
      .name = name, .shape = shape, .init = {FILL_CONSTANT, start}, .use = USE_OTHER, .role = role};
  value *weight = layer_weight(call, &request);
  return shape.rank == 1 ? weight : emit_reshape(call->b, weight, MOONLET_SHAPE(-1));
}

static void add_affine(const layer_call *call, moonlet_shape shape, bool bias, value **in) {
  const settings *s = call->settings;
  if (s->affine)
    in[NORM_WEIGHT] = constant_weight(call, "weight", shape, 1, PARAMETER_WEIGHT);
  if (s->affine && bias)
    in[NORM_BIAS] = constant_weight(call, "bias", shape, 0, PARAMETER_WEIGHT);
}

/* Images have their channels second, and vectors and sequences have them last. */
static int channel_axis(const value *x) {
  return value_rank(x) > 3 ? 1 : -1;
}

static value *build_by_channel(const layer_call *call, const op *which, norm_settings norm) {
  const settings *s = call->settings;
  builder *b = call->b;
  value *x = call->in[0];
  if (value_rank(x) < 2)
    return builder_fail(b, "the input must be N x C, N x T x F or N x C x H x W, but it is %s",
                        OPERAND_TEXT(&x->type));
  bool image = channel_axis(x) == 1;
  moonlet_shape channels = MOONLET_SHAPE(layer_fixed_dim(call, x, channel_axis(x)));
  value *in[] = {image ? emit_move_axis(b, x, 1, -1) : x, NULL, NULL, NULL, NULL};
  add_affine(call, channels, true, in);
  if (which == &op_batch_norm) {
    in[3] = constant_weight(call, "running_mean", channels, 0, PARAMETER_STATISTIC);
    in[4] = constant_weight(call, "running_var", channels, 1, PARAMETER_STATISTIC);
  }
  value *y = emit(b, which, &norm, in, which->max_inputs);
  return emit_activation(b, image ? emit_move_axis(b, y, -1, 1) : y, s->activation);
}

static value *build_batch_or_group(const layer_call *call) {
  const settings *s = call->settings;
  return build_by_channel(call, call->kind->variant, s->norm);
}

static value *build_instance(const layer_call *call) {
  const settings *s = call->settings;
  value *x = call->in[0];
  if (value_rank(x) < 3)
    return builder_fail(call->b, "the input must be N x T x F or N x C x H x W, but it is %s",
                        OPERAND_TEXT(&x->type));
  norm_settings norm = {.eps = s->norm.eps, .groups = value_dim(x, channel_axis(x))};
  return build_by_channel(call, &op_group_norm, norm);
}

static value *build_by_row(const layer_call *call) {
  const settings *s = call->settings;
  builder *b = call->b;
  value *x = call->in[0];
  moonlet_shape features = {.rank = (int)s->axes};
  int first = value_rank(x) - features.rank, last = value_rank(x) - 1;
  if (first < 1)
    return builder_fail(b, "the input (%s) must have a batch before its %d normalised %s",
                        OPERAND_TEXT(&x->type), features.rank, s->axes == 1 ? "axis" : "axes");
  for (int i = 0; i < features.rank; i++)
    features.dims[i] = layer_fixed_dim(call, x, first + i);
  moonlet_shape flat = MOONLET_SHAPE(moonlet_shape_count(&features));
  value *in[] = {first == last ? x : emit_regroup(b, x, first, last, flat), NULL, NULL};
  add_affine(call, features, s->bias, in);
  value *y = emit(b, call->kind->variant, &s->norm, in, COUNT_OF(in));
  return first == last ? y : emit_regroup(b, y, first, first, features);
}

const layer_kind normalize_layers[] = {
    {{"batch_norm",
      "Normalises each channel of N x C, N x T x C or N x C x H x W over the batch. It uses its "
      "running statistics when inferring, when frozen, or on a single value for each channel.",
      batch_options, 1, 1},
     sizeof(settings),
     &op_batch_norm,
     .build = build_batch_or_group},
    {{"group_norm",
      "Normalises each group of channels within each sample of N x C, N x T x C or N x C x H x W.",
      group_options, 1, 1},
     sizeof(settings),
     &op_group_norm,
     .build = build_batch_or_group},
    {{"instance_norm", "Normalises each channel within each sample of N x T x C or N x C x H x W.",
      instance_options, 1, 1},
     sizeof(settings),
     .build = build_instance},
    {{"layer_norm", "Normalises the last axes to a mean of 0 and a variance of 1.", layer_options,
      1, 1},
     sizeof(settings),
     &op_layer_norm,
     .build = build_by_row},
    {{"rms_norm", "Divides the last axes by their root mean square.", rms_options, 1, 1},
     sizeof(settings),
     &op_rms_norm,
     .build = build_by_row},
    {{0}},
};
