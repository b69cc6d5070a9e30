/* Layers that slide a window over images: convolution, pooling and upsampling. */
#include "nntrainer/layers/families.h"

#include <inttypes.h>
#include <math.h>

/* For the height, then the width. */
typedef struct {
  int64_t size[2], stride[2], dilation[2], before[2], after[2];
} window;

/* A single number is conv1d's, and so the width's. */
static void read_pair(const nn_call *call, const char *key, int64_t pair[2]) {
  pair[0] = pair[1] = 1;
  if (nn_ints(call->properties, key, pair, 2) == 1) {
    pair[1] = pair[0];
    pair[0] = 1;
  }
}

static void pad_axis(const nn_call *call, window *w, int axis, int axes) {
  int64_t given[4];
  int count = nn_ints(call->properties, "padding", given, COUNT_OF(given));
  if (count) {
    int place = axes == 2 ? axis : 0;
    bool sides = count == 2 * axes;
    w->before[axis] = given[sides ? 2 * place : count == 1 ? 0 : place];
    w->after[axis] = sides ? given[2 * place + 1] : w->before[axis];
  } else if (strcmp(nn_word(call, "padding", "valid"), "valid") != 0) {
    int64_t length = nn_dim(call->in.items[0], HEIGHT + axis);
    int64_t last_start = (ceil_div(length, w->stride[axis]) - 1) * w->stride[axis];
    int64_t total = max64(0, last_start + (w->size[axis] - 1) * w->dilation[axis] + 1 - length);
    w->before[axis] = nn_is(call->properties, "padding", "causal") ? total : total / 2;
    w->after[axis] = total - w->before[axis];
  }
}

static window window_of(const nn_call *call, const char *size_key, int axes) {
  window w = {0};
  read_pair(call, size_key, w.size);
  read_pair(call, "stride", w.stride);
  read_pair(call, "dilation", w.dilation);
  for (int axis = 2 - axes; axis < 2; axis++)
    pad_axis(call, &w, axis, axes);
  return w;
}

#define PAIR(name, pair) MOONLET_LIST(name, (pair)[0], (pair)[1])

static moonlet_value *convolve(nn_call *call, int axes) {
  window w = window_of(call, "kernel_size", axes);
  int64_t filters = nn_int(call->properties, "filters", 0);
  bool transposed = strcmp(call->type->variant, "conv2d_transpose") == 0;
  nn_note_weight(call, (nn_weight_note){"filter", "weight", NN_MATRIX, .swapped = transposed});
  if (nn_has_bias(call))
    nn_note_weight(
        call, (nn_weight_note){"bias", "bias", NN_BIAS, .shape = MOONLET_SHAPE(1, filters, 1, 1)});
  return nn_main(
      call, call->type->variant,
      MOONLET_OPTIONS(MOONLET_NUMBER("filters", filters), PAIR("kernel", w.size),
                      PAIR("stride", w.stride), PAIR("dilation", w.dilation),
                      MOONLET_LIST("padding", w.before[0], w.after[0], w.before[1], w.after[1]),
                      MOONLET_BOOL("bias", nn_has_bias(call))),
      call->in.items[0]);
}

static moonlet_value *build_conv1d(nn_call *call) {
  nn_expect(call, call->in.items[0], "the input", "channels:1:steps", (nn_shape){.height = 1});
  return convolve(call, 1);
}

static moonlet_value *build_conv2d(nn_call *call) {
  return convolve(call, 2);
}

static moonlet_value *pool(nn_call *call, const window *w, bool average, moonlet_option padding,
                           moonlet_value *x) {
  return nn_apply(call, average ? "avg_pool2d" : "max_pool2d",
                  MOONLET_OPTIONS(PAIR("size", w->size), PAIR("stride", w->stride), padding,
                                  MOONLET_BOOL(average ? "count_include_pad" : NULL, false)),
                  x);
}

static moonlet_value *pad_then_pool(nn_call *call, const window *w, bool average,
                                    moonlet_value *x) {
  for (int axis = 0; axis < 2; axis++)
    x = nn_apply(call, "pad",
                 MOONLET_OPTIONS(NN_AXIS(HEIGHT + axis), MOONLET_NUMBER("before", w->before[axis]),
                                 MOONLET_NUMBER("after", w->after[axis]),
                                 MOONLET_NUMBER("fill", average ? 0 : -INFINITY)),
                 x);
  return pool(call, w, average, (moonlet_option)MOONLET_NUMBER("padding", 0), x);
}

static moonlet_value *pool_windows(nn_call *call, bool average, moonlet_value *x) {
  if (!nn_text(call->properties, "pool_size"))
    return nn_refuse(call, "the property 'pool_size' is required, unless the pooling is global");
  window w = window_of(call, "pool_size", 2);
  if (nn_is(call->properties, "padding", "same"))
    return pool(call, &w, average, (moonlet_option)MOONLET_TEXT("padding", "same"), x);
  bool usual = true;
  for (int axis = 0; axis < 2; axis++) {
    int64_t widest = max64(w.before[axis], w.after[axis]);
    if (widest >= w.size[axis])
      return nn_refuse(call, "a padding of %" PRId64 " would fill a whole window of %" PRId64,
                       widest, w.size[axis]);
    usual &= w.before[axis] == w.after[axis] && widest <= w.size[axis] / 2;
  }
  if (usual)
    return pool(call, &w, average, (moonlet_option)PAIR("padding", w.before), x);
  moonlet_value *y = pad_then_pool(call, &w, average, x);
  if (!average)
    return y;
  moonlet_value *ones =
      nn_filled(call, MOONLET_SHAPE(1, 1, nn_dim(x, HEIGHT), nn_dim(x, WIDTH)), 1);
  return nn_apply(call, "div", NULL, y, pad_then_pool(call, &w, true, ones));
}

static moonlet_value *compose_pooling(nn_call *call) {
  const char *how = nn_text(call->properties, "pooling");
  bool average = strstr(how, "average");
  moonlet_value *x = call->in.items[0];
  if (!strstr(how, "global"))
    return pool_windows(call, average, x);
  moonlet_value *y = nn_apply(call, average ? "mean" : "max",
                              MOONLET_OPTIONS(MOONLET_LIST("axis", HEIGHT + 1, WIDTH + 1)), x);
  return nn_reshape(call, y, nn_dim(x, CHANNELS), 1, 1);
}

static moonlet_value *build_upsample(nn_call *call) {
  int64_t scale[2];
  read_pair(call, "kernel_size", scale);
  return nn_main(call, "upsample2d",
                 MOONLET_OPTIONS(PAIR("scale", scale),
                                 MOONLET_TEXT("mode", nn_text(call->properties, "upsample"))),
                 call->in.items[0]);
}

static moonlet_status check_padding_1d(const int64_t *items, int count, moonlet_error *error) {
  (void)items;
  return count <= 2 ? MOONLET_OK : invalid(error, "takes 1 or 2 numbers, got %d", count);
}

static moonlet_status check_padding_2d(const int64_t *items, int count, moonlet_error *error) {
  (void)items;
  return count <= 2 || count == 4 ? MOONLET_OK
                                  : invalid(error, "takes 1, 2 or 4 numbers, got %d", count);
}

#define SIZES(key, axes) key, NN_INTS, .min = 1, .max = INT32_MAX, .count = (axes)
#define CONV_RULES(axes)                                                                           \
  {NN_SIZE("filters"), .required = true}, {SIZES("kernel_size", axes), .required = true},          \
      {SIZES("stride", axes)}, {                                                                   \
    SIZES("dilation", axes)                                                                        \
  }
#define PADDING(checker, ...)                                                                      \
  "padding", NN_INTS, .max = INT32_MAX, .choices = NN_WORDS(__VA_ARGS__), .check = (checker)

static const nn_rule conv1d_rules[] = {
    CONV_RULES(1), {PADDING(check_padding_1d, "valid", "same", "causal")}, {0}};
static const nn_rule conv2d_rules[] = {
    CONV_RULES(2), {PADDING(check_padding_2d, "valid", "same")}, {0}};

static const nn_rule pooling_rules[] = {
    {NN_ONE_OF("pooling", NN_WORDS("max", "average", "global_max", "global_average")),
     .required = true},
    {SIZES("pool_size", 2)},
    {SIZES("stride", 2)},
    {PADDING(check_padding_2d, "valid", "same")},
    {0},
};

static const nn_rule upsample_rules[] = {
    {NN_ONE_OF("upsample", NN_WORDS("nearest", "bilinear")), .required = true},
    {SIZES("kernel_size", 2), .required = true},
    {0},
};

const nn_layer_type nn_window_layers[] = {
    {NN_KIND("conv1d", conv1d_rules, nn_weight_rules), 1, 1, build_conv1d, .variant = "conv2d"},
    {NN_KIND("conv2d", conv2d_rules, nn_weight_rules), 1, 1, build_conv2d, .variant = "conv2d"},
    {NN_KIND("conv2dtranspose", conv2d_rules, nn_weight_rules), 1, 1, build_conv2d,
     .variant = "conv2d_transpose"},
    {NN_KIND("pooling2d", pooling_rules), 1, 1, .compose = compose_pooling},
    {NN_KIND("upsample2d", upsample_rules), 1, 1, build_upsample},
    {{0}},
};
