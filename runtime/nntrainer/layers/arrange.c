/* Layers that move, cut, join or reduce their inputs. */
#include "nntrainer/layers/families.h"

#include <inttypes.h>

static moonlet_value *give_all(nn_call *call, const moonlet_values *values) {
  for (int i = 1; i < values->count && !call->status; i++)
    nn_also_gives(call, values->items[i]);
  return values->items[0];
}

static moonlet_value *compose_identity(nn_call *call) {
  return give_all(call, &call->in);
}

static moonlet_value *compose_multiout(nn_call *call) {
  while (call->out.count < call->wanted_outputs && !call->status)
    nn_also_gives(call, call->in.items[0]);
  return call->in.items[0];
}

static moonlet_value *flatten(nn_call *call, int64_t first, int64_t last) {
  if (first > last)
    return nn_refuse(call, "start_dimension is after end_dimension");
  moonlet_shape s = moonlet_value_shape(call->in.items[0]);
  for (int64_t axis = first; axis < last; axis++) {
    s.dims[last] *= s.dims[axis];
    s.dims[axis] = 1;
  }
  return nn_reshape(call, call->in.items[0], s.dims[CHANNELS], s.dims[HEIGHT], s.dims[WIDTH]);
}

static moonlet_value *compose_reshape(nn_call *call) {
  moonlet_value *x = call->in.items[0];
  nn_shape s;
  if (!nn_shapes(call->properties, "target_shape", &s, 1))
    return flatten(call, CHANNELS, WIDTH);
  if ((double)s.channels * (double)s.height * (double)s.width !=
      (double)(nn_dim(x, CHANNELS) * nn_dim(x, HEIGHT) * nn_dim(x, WIDTH)))
    return nn_refuse(call, "the input, %s, does not have the size of the target_shape, %s",
                     NN_SAMPLE_TEXT(x), nn_text(call->properties, "target_shape"));
  return nn_reshape(call, x, s.channels, s.height, s.width);
}

/* NNTrainer saves this layer with the shape that it came to, in place of its axes. */
static moonlet_value *compose_flatten(nn_call *call) {
  const nn_properties *p = call->properties;
  if (!nn_text(p, "start_dimension") && !nn_text(p, "end_dimension"))
    return compose_reshape(call);
  return flatten(call, nn_int(p, "start_dimension", CHANNELS), nn_int(p, "end_dimension", WIDTH));
}

static moonlet_value *compose_permute(nn_call *call) {
  int64_t axes[] = {HEIGHT, CHANNELS, WIDTH}; /* transpose's */
  nn_ints(call->properties, "direction", axes, COUNT_OF(axes));
  return nn_permute(call, call->in.items[0], axes);
}

static moonlet_value *compose_concat(nn_call *call) {
  int64_t usual = nn_dim(call->in.items[0], CHANNELS) > 1 ? WIDTH : CHANNELS;
  int64_t axis = nn_int(call->properties, "axis", usual);
  for (int i = 1; i < call->in.count; i++)
    for (int other = CHANNELS; other <= WIDTH; other++)
      if (other != axis && nn_dim(call->in.items[i], other) != nn_dim(call->in.items[0], other))
        return nn_refuse(call, "inputs of %s and %s cannot be joined on axis %" PRId64,
                         NN_SAMPLE_TEXT(call->in.items[0]), NN_SAMPLE_TEXT(call->in.items[i]),
                         axis);
  return nn_apply_all(call, "concat", MOONLET_OPTIONS(NN_AXIS(axis)), call->in.items,
                      call->in.count);
}

static int axis_of(const nn_call *call) {
  return (int)nn_int(call->properties, "axis", 0);
}

static moonlet_value *compose_split(nn_call *call) {
  moonlet_value *x = call->in.items[0];
  int64_t length = nn_dim(x, axis_of(call)),
          parts = nn_int(call->properties, "split_number", length);
  if (length % parts)
    return nn_refuse(call, "axis %d of %s does not divide into %" PRId64 " parts", axis_of(call),
                     NN_SAMPLE_TEXT(x), parts);
  nn_apply(call, "split", MOONLET_OPTIONS(NN_AXIS(axis_of(call)), MOONLET_NUMBER("parts", parts)),
           x);
  return give_all(call, &call->results);
}

static moonlet_value *compose_slice(nn_call *call) {
  moonlet_value *x = call->in.items[0];
  int64_t start = nn_int(call->properties, "start_index", 0);
  int64_t end = nn_int(call->properties, "end_index", 0);
  if (start >= end || end > nn_dim(x, axis_of(call)) + 1)
    return nn_refuse(call,
                     "axis %d of %s has no range from %" PRId64 " up to %" PRId64
                     " (indices start at 1, and the end is left out)",
                     axis_of(call), NN_SAMPLE_TEXT(x), start, end);
  return nn_slice(call, x, axis_of(call), start - 1, end - start);
}

static moonlet_value *compose_reduce(nn_call *call) {
  return nn_apply(call, call->type->variant,
                  MOONLET_OPTIONS(NN_AXIS(axis_of(call)), MOONLET_BOOL("keep", true)),
                  call->in.items[0]);
}

static moonlet_value *build_channel_shuffle(nn_call *call) {
  return nn_main(
      call, "channel_shuffle",
      MOONLET_OPTIONS(MOONLET_NUMBER("groups", nn_int(call->properties, "split_number", 0))),
      call->in.items[0]);
}

static moonlet_status check_direction(const int64_t *axes, int count, moonlet_error *error) {
  for (int i = 0; i < count; i++)
    if (axes[i] == axes[(i + 1) % count])
      return invalid(error, "names axis %" PRId64 " twice", axes[i]);
  return MOONLET_OK;
}

#define TARGET_SHAPE "target_shape", NN_SHAPES, .count = 1, .choices = NN_WORDS("-1")

static const nn_rule axis_rules[] = {{NN_SAMPLE_AXIS("axis"), .required = true}, {0}};

const nn_layer_type nn_arrange_layers[] = {
    {NN_PLAIN("identity"), 1, MOONLET_MAX_VALUES, .compose = compose_identity},
    {NN_PLAIN("multiout"), 1, 1, .compose = compose_multiout},
    {NN_KIND("flatten", NN_RULES({NN_SAMPLE_AXIS("start_dimension")},
                                 {NN_SAMPLE_AXIS("end_dimension")}, {TARGET_SHAPE})),
     1, 1, .compose = compose_flatten},
    {NN_KIND("reshape", NN_RULES({TARGET_SHAPE, .required = true})), 1, 1,
     .compose = compose_reshape},
    {NN_KIND("permute", NN_RULES({"direction", NN_INTS, .min = CHANNELS, .max = WIDTH, .count = 3,
                                  .required = true, .check = check_direction})),
     1, 1, .compose = compose_permute},
    {NN_PLAIN("transpose"), 1, 1, .compose = compose_permute},
    {NN_KIND("concat", NN_RULES({NN_SAMPLE_AXIS("axis")})), 1, MOONLET_MAX_VALUES,
     .compose = compose_concat},
    {NN_KIND("split", axis_rules, NN_RULES({NN_SIZE("split_number")})), 1, 1,
     .compose = compose_split},
    {NN_KIND("slice", axis_rules,
             NN_RULES({NN_SIZE("start_index"), .required = true},
                      {NN_SIZE("end_index"), .required = true})),
     1, 1, .compose = compose_slice},
    {NN_KIND("reduce_mean", axis_rules), 1, 1, .compose = compose_reduce, .variant = "mean"},
    {NN_KIND("reduce_sum", axis_rules), 1, 1, .compose = compose_reduce, .variant = "sum"},
    {NN_KIND("channel_shuffle", NN_RULES({NN_SIZE("split_number"), .required = true})), 1, 1,
     build_channel_shuffle},
    {{0}},
};
