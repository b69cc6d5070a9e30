#include "ops/conv.h"

#include "layers/families.h"
#include "ops/arrange.h"
#include "ops/elementwise.h"

#include <inttypes.h>

typedef struct {
  int axes;
  bool transposed, depthwise;
} conv_form;

static const conv_form SEQUENCE = {1}, IMAGE = {2}, TRANSPOSED = {2, .transposed = true},
                       DEPTHWISE = {2, .depthwise = true};

/* From PyTorch's order of a weight's axes to the ops', by the number of axes in the kernel. */
static const int WEIGHT_ORDERS[][4] = {[1] = {2, 1, 0}, [2] = {2, 3, 1, 0}};

static bool expect_input(const layer_call *call) {
  const conv_form *form = call->kind->variant;
  return layer_expect_rank(call, call->in[0], form->axes + 2,
                           form->axes == 1 ? "N x T x F" : "N x C x H x W");
}

static value *convolve(const layer_call *call, const conv_settings *settings, value *weight,
                       value *bias) {
  const conv_form *form = call->kind->variant;
  builder *b = call->b;
  value *x = form->axes == 1 ? call->in[0] : emit_move_axis(b, call->in[0], 1, -1);
  value *y = emit_conv(b, x, emit_permute(b, weight, WEIGHT_ORDERS[form->axes]), settings,
                       form->transposed);
  if (bias)
    y = emit_add(b, y, bias);
  return form->axes == 1 ? y : emit_move_axis(b, y, -1, 1);
}

static value *build_function(const layer_call *call) {
  value *weight = call->in[1], *bias = call->in[2];
  if (!expect_input(call))
    return call->in[0];
  if (value_rank(weight) != 4)
    return builder_fail(call->b, "the weight must be filters x channels x height x width, not %s",
                        OPERAND_TEXT(&weight->type));
  if (bias && (value_rank(bias) != 1 || value_dim(bias, 0) != value_dim(weight, 0)))
    return builder_fail(call->b, "the bias is %s, but there are %" PRId64 " filters",
                        OPERAND_TEXT(&bias->type), value_dim(weight, 0));
  return convolve(call, call->settings, weight, bias);
}

const layer_kind conv_functions[] = {
    {.about = {"conv2d",
               "Convolves N x C x H x W images with a filters x C / groups x height x width "
               "weight, and adds any bias.",
               conv_options, 2, 3},
     .settings_size = sizeof(conv_settings),
     .variant = &IMAGE,
     .build = build_function},
    {{0}},
};

typedef struct {
  conv_settings conv;
  int64_t filters, multiplier;
  int_list kernel;
  bool bias;
  int activation;
} layer_settings;

#define FILTERS_OPTION                                                                             \
  OPTION(INT, layer_settings, filters), .required = true, .min = 1, .doc = "Output channels."
#define KERNEL_OPTION                                                                              \
  OPTION(INTS, layer_settings, kernel),                                                            \
      .required = true, .min = 1, .max = CONV_LARGEST_OPTION,                                      \
      .doc = "The window's size: a number, or one for each axis."
#define BIAS_OPTION                                                                                \
  OPTION(BOOL, layer_settings, bias), .fallback = "true", .doc = "Adds a learned offset."

static const option_spec options[] = {
    {FILTERS_OPTION},
    {KERNEL_OPTION},
    {CONV_STRIDE_OPTION},
    {CONV_PADDING_OPTION},
    {CONV_DILATION_OPTION},
    {CONV_GROUPS_OPTION},
    {BIAS_OPTION},
    {ACTIVATION_OPTION(layer_settings)},
    {0},
};

static const option_spec transposed_options[] = {
    {FILTERS_OPTION},
    {KERNEL_OPTION},
    {CONV_STRIDE_OPTION},
    {CONV_PADDING_OPTION},
    {CONV_OUTPUT_PADDING_OPTION},
    {CONV_DILATION_OPTION},
    {CONV_GROUPS_OPTION},
    {BIAS_OPTION},
    {ACTIVATION_OPTION(layer_settings)},
    {0},
};

static const option_spec depthwise_options[] = {
    {KERNEL_OPTION},
    {OPTION(INT, layer_settings, multiplier), .fallback = "1", .min = 1, .max = CONV_LARGEST_OPTION,
     .doc = "Filters for each input channel."},
    {CONV_STRIDE_OPTION},
    {CONV_PADDING_OPTION},
    {CONV_DILATION_OPTION},
    {BIAS_OPTION},
    {ACTIVATION_OPTION(layer_settings)},
    {0},
};

static moonlet_status check(const layer_settings *s, const conv_form *form, moonlet_error *error) {
  TRY(conv_check_list(&s->kernel, "kernel", form->axes, error));
  if (!form->depthwise && s->filters % s->conv.groups != 0)
    return invalid(error, "groups (%" PRId64 ") must divide filters (%" PRId64 ")", s->conv.groups,
                   s->filters);
  return conv_check_settings(&s->conv, form->axes, form->transposed, error);
}

static moonlet_status check_sequence(const void *settings, moonlet_error *error) {
  return check(settings, &SEQUENCE, error);
}

static moonlet_status check_image(const void *settings, moonlet_error *error) {
  return check(settings, &IMAGE, error);
}

static moonlet_status check_transposed(const void *settings, moonlet_error *error) {
  return check(settings, &TRANSPOSED, error);
}

static moonlet_status check_depthwise(const void *settings, moonlet_error *error) {
  return check(settings, &DEPTHWISE, error);
}

static value *build_layer(const layer_call *call) {
  const conv_form *form = call->kind->variant;
  layer_settings s = *(const layer_settings *)call->settings;
  if (!expect_input(call))
    return call->in[0];
  int64_t channels = layer_fixed_dim(call, call->in[0], form->axes == 1 ? -1 : 1);
  if (channels == 0)
    return builder_fail(call->b, "the input has no channels");
  if (form->depthwise) {
    s.conv.groups = channels;
    s.filters = channels * s.multiplier;
  }
  if (channels % s.conv.groups != 0)
    return builder_fail(call->b,
                        "groups (%" PRId64 ") must divide the input's channels (%" PRId64 ")",
                        s.conv.groups, channels);
  moonlet_shape shape = form->transposed ? MOONLET_SHAPE(channels, s.filters / s.conv.groups)
                                         : MOONLET_SHAPE(s.filters, channels / s.conv.groups);
  for (int axis = 0; axis < form->axes; axis++)
    shape.dims[shape.rank++] = conv_list_item(&s.kernel, axis);
  if (!builder_check(call->b, shape_check(&shape, call->b->error)))
    return call->in[0];
  initializer init = uniform_by_fan(moonlet_shape_count(&shape) / shape.dims[0]);
  value *weight =
      layer_weight(call, &(weight_request){"weight", shape, WEIGHT_ORDERS[form->axes], init});
  value *bias = NULL;
  if (s.bias)
    bias = layer_weight(
        call, &(weight_request){"bias", MOONLET_SHAPE(s.filters), .init = init, .use = USE_BIAS});
  return emit_activation(call->b, convolve(call, &s.conv, weight, bias), s.activation);
}

const layer_kind conv_layers[] = {
    {{"conv1d", "Convolution along the time axis of N x T x F sequences.", options, 1, 1},
     sizeof(layer_settings),
     &SEQUENCE,
     check_sequence,
     build_layer},
    {{"conv2d", "Convolution of N x C x H x W images.", options, 1, 1},
     sizeof(layer_settings),
     &IMAGE,
     check_image,
     build_layer},
    {{"conv2d_transpose",
      "Transposed convolution: the stride enlarges the images, and the padding crops them.",
      transposed_options, 1, 1},
     sizeof(layer_settings),
     &TRANSPOSED,
     check_transposed,
     build_layer},
    {{"depthwise_conv2d", "Convolves each channel of N x C x H x W images by itself.",
      depthwise_options, 1, 1},
     sizeof(layer_settings),
     &DEPTHWISE,
     check_depthwise,
     build_layer},
    {{0}},
};
