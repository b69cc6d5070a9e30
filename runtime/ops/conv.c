#include "ops/conv.h"

#include "ops/arrange.h"
#include "ops/conv_pass.h"
#include "ops/families.h"
#include "ops/product.h"

#include <inttypes.h>

enum { PADDING_VALID, PADDING_SAME, PADDING_CAUSAL };
const char *const conv_paddings[] = {"valid", "same", "causal", NULL};

const option_spec conv_options[] = {
    {CONV_STRIDE_OPTION}, {CONV_PADDING_OPTION}, {CONV_DILATION_OPTION}, {CONV_GROUPS_OPTION}, {0},
};

static const option_spec transposed_options[] = {
    {CONV_STRIDE_OPTION}, {CONV_PADDING_OPTION},        {CONV_DILATION_OPTION},
    {CONV_GROUPS_OPTION}, {CONV_OUTPUT_PADDING_OPTION}, {0},
};

static const op op_conv, op_conv_transpose;

moonlet_status conv_check_list(const int_list *list, const char *name, int axes,
                               moonlet_error *error) {
  if (list->count == 1 || list->count == axes)
    return MOONLET_OK;
  return invalid(error, "option '%s' takes %s, got %d", name,
                 axes == 1 ? "1 number" : "1 or 2 numbers", list->count);
}

static moonlet_status check_padding(const int_list *padding, int axes, moonlet_error *error) {
  int count = padding->count;
  if (count == 0 && padding->choice == PADDING_CAUSAL && axes > 1)
    return invalid(error, "padding 'causal' is for conv1d alone");
  if (count == 0 ? padding->choice != OPTION_NO_CHOICE
                 : count == 1 || count == axes || count == 2 * axes)
    return MOONLET_OK;
  return invalid(error, "option 'padding' takes %s numbers, got %d",
                 axes == 1 ? "1 or 2" : "1, 2 or 4", count);
}

moonlet_status conv_check_settings(const conv_settings *s, int axes, bool transposed,
                                   moonlet_error *error) {
  TRY(conv_check_list(&s->stride, "stride", axes, error));
  TRY(conv_check_list(&s->dilation, "dilation", axes, error));
  TRY(check_padding(&s->padding, axes, error));
  if (!transposed)
    return MOONLET_OK;
  TRY(conv_check_list(&s->output_padding, "output_padding", axes, error));
  for (int i = 0; i < axes; i++)
    if (conv_list_item(&s->output_padding, i) >=
        max64(conv_list_item(&s->stride, i), conv_list_item(&s->dilation, i)))
      return invalid(error, "output_padding must be less than the stride or the dilation");
  return MOONLET_OK;
}

typedef struct {
  int64_t before, after;
} margins;

/* `spare` is what 'same' has to add, and `extent` is the dilated kernel's size. */
static margins margins_of(const int_list *padding, int axes, int index, int64_t extent,
                          int64_t spare) {
  if (padding->count == 2 * axes)
    return (margins){padding->items[2 * index], padding->items[2 * index + 1]};
  if (padding->count > 0)
    return (margins){conv_list_item(padding, index), conv_list_item(padding, index)};
  if (padding->choice == PADDING_SAME)
    return (margins){max64(spare, 0) / 2, spare - max64(spare, 0) / 2};
  return (margins){padding->choice == PADDING_CAUSAL ? extent - 1 : 0, 0};
}

static moonlet_status resolve_spatial_axis(const op_call *call, int index, conv_axis *axis,
                                           moonlet_error *error) {
  const conv_settings *s = call->settings;
  int axes = call->in[0].shape.rank - 2;
  const char *name = axes == 1 ? "length" : index == 0 ? "height" : "width";
  int64_t size = operand_dim(&call->in[0], 1 + index), kernel = operand_dim(&call->in[1], index);
  int64_t stride = conv_list_item(&s->stride, index),
          dilation = conv_list_item(&s->dilation, index);
  int64_t extent = (kernel - 1) * dilation + 1;
  if (size == 0)
    return invalid(error, "the input's %s is 0", name);
  if (call->op == &op_conv_transpose) {
    margins cut = margins_of(&s->padding, axes, index, extent, extent - stride);
    int64_t full = (size - 1) * stride + extent + conv_list_item(&s->output_padding, index);
    *axis = (conv_axis){full - cut.before - cut.after, size, kernel, stride, dilation, cut.before};
    if (axis->in < 1)
      return invalid(error, "the padding removes all of the output's %s of %" PRId64, name, full);
    return MOONLET_OK;
  }
  margins pad = margins_of(&s->padding, axes, index, extent, extent - 1 - (size - 1) % stride);
  int64_t padded = pad.before + size + pad.after;
  if (padded < extent)
    return invalid(error,
                   "the kernel spans %" PRId64 ", but the input's %s with padding is %" PRId64,
                   extent, name, padded);
  *axis = (conv_axis){size, (padded - extent) / stride + 1, kernel, stride, dilation, pad.before};
  return MOONLET_OK;
}

static moonlet_status resolve_channels(const op_call *call, convolution *conv,
                                       moonlet_error *error) {
  const operand *weight = &call->in[1];
  int64_t channels = operand_dim(&call->in[0], -1), filters = operand_dim(weight, -1);
  if (operand_count(weight) == 0 || weight->open)
    return invalid(error, "the weight's sizes must be fixed and above 0");
  if (filters % conv->groups != 0)
    return invalid(error, "groups (%" PRId64 ") must divide the weight's first size (%" PRId64 ")",
                   conv->groups, filters);
  conv->in_channels = operand_dim(weight, -2) * conv->groups;
  conv->out_channels = filters;
  int64_t wanted = conv->pass == CONV_FORWARD ? conv->in_channels : filters;
  if (channels != wanted)
    return invalid(error, "the input has %" PRId64 " channels, but the weight takes %" PRId64,
                   channels, wanted);
  return MOONLET_OK;
}

/* A transposed convolution is the input's gradient in the one that it undoes. */
static moonlet_status resolve(const op_call *call, convolution *conv, moonlet_error *error) {
  const conv_settings *s = call->settings;
  const operand *x = &call->in[0];
  bool transposed = call->op == &op_conv_transpose;
  int axes = x->shape.rank == 3 ? 1 : 2;
  TRY(expect_f32(x, axes + 2, "the input", error));
  TRY(expect_f32(&call->in[1], axes + 2, "the weight", error));
  TRY(conv_check_settings(s, axes, transposed, error));
  *conv = (convolution){transposed ? CONV_INPUT_GRAD : CONV_FORWARD, operand_dim(x, 0),
                        .groups = s->groups, .rows = {1, 1, 1, 1, 1, 0}};
  TRY(resolve_channels(call, conv, error));
  if (axes == 2)
    TRY(resolve_spatial_axis(call, 0, &conv->rows, error));
  return resolve_spatial_axis(call, axes - 1, &conv->cols, error);
}

static moonlet_status infer(const op_call *call, moonlet_error *error) {
  convolution conv;
  TRY(resolve(call, &conv, error));
  call->out[0].shape = conv_result_shape(&conv, call->in[0].shape.rank);
  return MOONLET_OK;
}

static bool is_pointwise(const conv_axis *axis) {
  return axis->kernel == 1 && axis->stride == 1 && axis->in == axis->out && axis->pad == 0;
}

static value *repeat_channels(builder *b, value *x, int64_t times) {
  int last = value_rank(x) - 1;
  value *column = emit_regroup(b, x, last, last, MOONLET_SHAPE(-1, 1));
  moonlet_shape repeated = column->type.shape;
  repeated.dims[repeated.rank - 1] = times;
  return emit_regroup(b, emit_expand(b, column, repeated), last, last + 1, MOONLET_SHAPE(-1));
}

static value *emit_resolved(builder *b, convolution conv, value *x, value *weight) {
  if (conv.groups == 1 && is_pointwise(&conv.rows) && is_pointwise(&conv.cols)) {
    weight = emit_reshape(b, weight, MOONLET_SHAPE(conv.in_channels, conv.out_channels));
    return conv.pass == CONV_FORWARD ? emit_matmul(b, x, weight) : emit_linear(b, x, weight, NULL);
  }
  /* Groups of one channel and a few filters would leave most of each vector empty. */
  enum { FEW_FILTERS = 8 };
  int64_t multiplier = conv.out_channels / conv.groups;
  if (conv.pass == CONV_FORWARD && conv.groups > 1 && conv.groups == conv.in_channels &&
      multiplier > 1 && multiplier <= FEW_FILTERS) {
    x = repeat_channels(b, x, multiplier);
    conv.groups = conv.in_channels = conv.out_channels;
  }
  return emit_conv_pass(b, conv.pass, &conv, x, weight);
}

static value *lower_as(const op *which, builder *b, const void *settings, value *const *in) {
  const operand operands[] = {in[0]->type, in[1]->type};
  convolution conv;
  moonlet_status status = resolve(&(op_call){which, settings, 2, operands}, &conv, b->error);
  builder_check(b, status);
  return status == MOONLET_OK ? emit_resolved(b, conv, in[0], in[1]) : in[0];
}

static void lower(builder *b, const void *settings, value *const *in, value **out) {
  out[0] = lower_as(&op_conv, b, settings, in);
}

static void lower_transposed(builder *b, const void *settings, value *const *in, value **out) {
  out[0] = lower_as(&op_conv_transpose, b, settings, in);
}

static const op op_conv = {"conv", conv_options,   sizeof(conv_settings), 2,
                           2,      .infer = infer, .lower = lower};
static const op op_conv_transpose = {
    "conv_transpose", transposed_options,       sizeof(conv_settings), 2, 2,
    .infer = infer,   .lower = lower_transposed};

const op *const conv_ops[] = {&op_conv, &op_conv_transpose, NULL};

value *emit_conv(builder *b, value *x, value *weight, const conv_settings *settings,
                 bool transposed) {
  return EMIT(b, transposed ? &op_conv_transpose : &op_conv, settings, x, weight);
}
