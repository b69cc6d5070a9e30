/* Functions and layers that rearrange a whole tensor. */
#include "layers/families.h"
#include "ops/arrange_parts.h"

typedef struct {
  int_list shape;
} shape_settings;

#define SHAPE_OPTIONS(text)                                                                        \
  (const option_spec[]) {                                                                          \
    {OPTION(INTS, shape_settings, shape), .required = true, .doc = (text)}, {                      \
      0                                                                                            \
    }                                                                                              \
  }

static moonlet_shape given_shape(const layer_call *call) {
  moonlet_shape shape;
  shape_from_list(call->b, &((const shape_settings *)call->settings)->shape, &shape);
  return shape;
}

static value *build_reshape(const layer_call *call) {
  return emit_reshape_open(call->b, call->in[0], given_shape(call), call->in + 1);
}

static value *build_reshape_samples(const layer_call *call) {
  return emit_regroup(call->b, call->in[0], 1, -1, given_shape(call));
}

static value *build_expand(const layer_call *call) {
  return emit_expand_open(call->b, call->in[0], given_shape(call), call->in + 1);
}

static value *build_parameter(const layer_call *call) {
  weight_request request = {"weight", given_shape(call), .use = USE_MATRIX};
  if (!call->b->failed && builder_check(call->b, shape_check(&request.shape, call->b->error)))
    request.init =
        uniform_by_fan(request.shape.rank ? request.shape.dims[request.shape.rank - 1] : 1);
  return layer_weight(call, &request);
}

static const option_spec permute_options[] = {
    {OPTION(POSITIONS, permute_settings, axes), .required = true,
     .doc = "For each axis of the result, the axis that it comes from."},
    {0}};

static value *build_permute(const layer_call *call) {
  return EMIT(call->b, &op_permute, call->settings, call->in[0]);
}

typedef struct {
  int64_t a, b;
} transpose_settings;

static const option_spec transpose_options[] = {
    {OPTION(POSITION, transpose_settings, a), .fallback = "-2", .doc = "One axis."},
    {OPTION(POSITION, transpose_settings, b), .fallback = "-1", .doc = "The other."},
    {0}};

static value *build_transpose(const layer_call *call) {
  const transpose_settings *s = call->settings;
  int rank = value_rank(call->in[0]), axes[MOONLET_MAX_RANK];
  int one = builder_axis(call->b, s->a, rank), other = builder_axis(call->b, s->b, rank);
  for (int a = 0; a < rank; a++)
    axes[a] = a == one ? other : a == other ? one : a;
  return emit_permute(call->b, call->in[0], axes);
}

typedef struct {
  int64_t first, last;
} flatten_settings;

#define FLATTEN_OPTIONS(from)                                                                      \
  (const option_spec[]) {                                                                          \
    {OPTION(POSITION, flatten_settings, first), .fallback = (from),                                \
     .doc = "The first axis to merge."},                                                           \
        {OPTION(POSITION, flatten_settings, last), .fallback = "-1", .doc = "The last."}, {        \
      0                                                                                            \
    }                                                                                              \
  }

static value *build_flatten(const layer_call *call) {
  const flatten_settings *s = call->settings;
  value *x = call->in[0];
  if (s->first == value_rank(x) && s->last == -1)
    return emit_unsqueeze(call->b, x, -1);
  int first = builder_axis(call->b, s->first, value_rank(x));
  int last = builder_axis(call->b, s->last, value_rank(x));
  if (first > last)
    return builder_fail(call->b, "the first axis, %d, is after the last, %d", first + 1, last + 1);
  return emit_regroup(call->b, x, first, last, MOONLET_SHAPE(-1));
}

#define AXIS_OPTIONS(text)                                                                         \
  (const option_spec[]) {                                                                          \
    {OPTION(POSITION, axis_settings, axis), .required = true, .doc = (text)}, {                    \
      0                                                                                            \
    }                                                                                              \
  }

typedef struct {
  value *(*emit)(builder *b, value *x, int axis);
  int new_axes;
} axis_function;

static value *build_along_axis(const layer_call *call) {
  const axis_function *function = call->kind->variant;
  int axis = builder_axis(call->b, ((const axis_settings *)call->settings)->axis,
                          value_rank(call->in[0]) + function->new_axes);
  return function->emit(call->b, call->in[0], axis);
}

static value *emit_squeeze(builder *b, value *x, int axis) {
  if (value_dim(x, axis) != 1)
    return builder_fail(b, "axis %d of %s does not have size 1", axis + 1, OPERAND_TEXT(&x->type));
  return emit_regroup(b, x, axis, axis, (moonlet_shape){0});
}

static value *build_arange(const layer_call *call) {
  return emit_arange(call->b, call->in[0]);
}

static value *build_detach(const layer_call *call) {
  return emit_detach(call->b, call->in[0]);
}

typedef struct {
  int64_t groups;
} shuffle_settings;

static const option_spec shuffle_options[] = {{OPTION(INT, shuffle_settings, groups),
                                               .required = true, .min = 1,
                                               .doc = "How many groups the channels are in."},
                                              {0}};

static value *build_channel_shuffle(const layer_call *call) {
  builder *b = call->b;
  int64_t groups = ((const shuffle_settings *)call->settings)->groups;
  int axis = value_rank(call->in[0]) == 4 ? 1 : -1;
  int64_t channels = layer_fixed_dim(call, call->in[0], axis);
  if (channels % groups != 0)
    return builder_fail(b, "%lld channels do not divide into %lld groups", (long long)channels,
                        (long long)groups);
  value *x = emit_move_axis(b, call->in[0], axis, -1);
  x = emit_regroup(b, x, -1, -1, MOONLET_SHAPE(groups, channels / groups));
  x = emit_regroup(b, emit_move_axis(b, x, -2, -1), -2, -1, MOONLET_SHAPE(channels));
  return emit_move_axis(b, x, -1, axis);
}

const layer_kind arrange_functions[] = {
    {{"reshape", "The same elements, in order, in another shape.",
      SHAPE_OPTIONS("The sizes. One may be -1, and any may be the size of an open axis."), 1,
      1 + MOONLET_MAX_RANK},
     sizeof(shape_settings),
     .build = build_reshape},
    {{"expand", "Repeats along new leading axes and axes of size 1.",
      SHAPE_OPTIONS("The sizes; -1 keeps one. Any may be the size of an open axis."), 1,
      1 + MOONLET_MAX_RANK},
     sizeof(shape_settings),
     .build = build_expand},
    {{"permute", "Reorders the axes.", permute_options, 1, 1},
     sizeof(permute_settings),
     .build = build_permute},
    {{"transpose", "Swaps two axes.", transpose_options, 1, 1},
     sizeof(transpose_settings),
     .build = build_transpose},
    {{"flatten", "Merges neighbouring axes.", FLATTEN_OPTIONS("1"), 1, 1},
     sizeof(flatten_settings),
     .build = build_flatten},
    {{"squeeze", "Drops an axis of size 1.", AXIS_OPTIONS("The axis to drop."), 1, 1},
     sizeof(axis_settings),
     &(const axis_function){emit_squeeze},
     .build = build_along_axis},
    {{"unsqueeze", "Inserts an axis of size 1.", AXIS_OPTIONS("Its place in the result."), 1, 1},
     sizeof(axis_settings),
     &(const axis_function){emit_unsqueeze, 1},
     .build = build_along_axis},
    {{"flip", "Reverses an axis.", AXIS_OPTIONS("The axis to reverse."), 1, 1},
     sizeof(axis_settings),
     &(const axis_function){emit_flip},
     .build = build_along_axis},
    {{"size", "The size of an axis; a symbol if the axis is open.",
      AXIS_OPTIONS("The axis to measure."), 1, 1},
     sizeof(axis_settings),
     &(const axis_function){emit_size},
     .build = build_along_axis},
    {{"arange", "The ids from 0 up to but not including a size.", NULL, 1, 1},
     .build = build_arange},
    {{"detach", "The same values, through which no gradient passes.", NULL, 1, 1},
     .build = build_detach},
    {{0}}};

const layer_kind arrange_layers[] = {
    {{"reshape", "Gives each sample another shape.",
      SHAPE_OPTIONS("The sizes, without the batch. One may be -1."), 1, 1},
     sizeof(shape_settings),
     .build = build_reshape_samples},
    {{"flatten", "Makes each sample a vector.", FLATTEN_OPTIONS("2"), 1, 1},
     sizeof(flatten_settings),
     .build = build_flatten},
    {{"channel_shuffle", "Interleaves groups of channels: axis 2 of images, else the last axis.",
      shuffle_options, 1, 1},
     sizeof(shuffle_settings),
     .build = build_channel_shuffle},
    {{"parameter", "A free weight, named `weight`, with no batch axis. It ignores any input.",
      SHAPE_OPTIONS("The weight's sizes."), 0, 1},
     sizeof(shape_settings),
     .build = build_parameter},
    {{0}}};
