/* Functions that cut, join and pick. */
#include "layers/families.h"
#include "ops/arrange_parts.h"

#define AXIS_OPTION(settings) OPTION(POSITION, settings, axis), .required = true

static int given_axis(const layer_call *call) {
  return builder_axis(call->b, *(const int64_t *)call->settings, value_rank(call->in[0]));
}

typedef struct {
  int64_t axis, first, last;
} slice_settings;

static const option_spec slice_options[] = {
    {AXIS_OPTION(slice_settings), .doc = "The axis to cut."},
    {OPTION(POSITION, slice_settings, first), .fallback = "1",
     .doc = "The first position kept. It may be a symbol made from sizes."},
    {OPTION(POSITION, slice_settings, last), .fallback = "-1",
     .doc = "The last position kept; likewise."},
    {0}};

static value *bound(const layer_call *call, int input, int64_t position) {
  return call->in[input] ? call->in[input] : emit_integer(call->b, position + (position >= 0));
}

static value *build_slice(const layer_call *call) {
  const slice_settings *s = call->settings;
  int axis = given_axis(call);
  if (!call->in[1] && !call->in[2])
    return emit_slice(call->b, call->in[0], axis, s->first, s->last);
  value *first = bound(call, 1, s->first);
  return emit_slice_open(call->b, call->in[0], axis, first, bound(call, 2, s->last));
}

typedef struct {
  int64_t axis, position;
} select_settings;

static const option_spec select_options[] = {
    {AXIS_OPTION(select_settings), .doc = "The axis to drop."},
    {OPTION(POSITION, select_settings, position), .required = true, .doc = "The entry to keep."},
    {0}};

static value *build_select(const layer_call *call) {
  return emit_select(call->b, call->in[0], given_axis(call),
                     ((const select_settings *)call->settings)->position);
}

typedef struct {
  int64_t axis, parts;
  int_list sizes;
} split_settings;

static const option_spec split_options[] = {
    {AXIS_OPTION(split_settings), .doc = "The axis to cut."},
    {OPTION(INT, split_settings, parts), .min = 1, .max = MOONLET_MAX_VALUES,
     .doc = "How many equal parts to make."},
    {OPTION(INTS, split_settings, sizes), .min = 1, .max = SHAPE_MAX_COUNT,
     .doc = "Or the size of each part."},
    {0}};

static moonlet_status check_split(const void *settings, moonlet_error *error) {
  const split_settings *s = settings;
  if ((s->parts > 0) == (s->sizes.count > 0))
    return invalid(error, "give either 'parts' or 'sizes'");
  return MOONLET_OK;
}

static value *build_split(const layer_call *call) {
  const split_settings *s = call->settings;
  value *x = call->in[0], *first = x;
  int axis = given_axis(call);
  int64_t size = layer_fixed_dim(call, x, axis), total = 0;
  if (s->parts && (size % s->parts != 0 || size == 0))
    return builder_fail(call->b, "axis %d of %s does not divide into %lld equal parts", axis + 1,
                        OPERAND_TEXT(&x->type), (long long)s->parts);
  for (int i = 0; i < s->sizes.count; i++)
    total += s->sizes.items[i];
  if (!s->parts && total != size)
    return builder_fail(call->b, "the sizes add up to %lld, but axis %d of %s has %lld",
                        (long long)total, axis + 1, OPERAND_TEXT(&x->type), (long long)size);
  for (int64_t i = 0, done = 0; done < size; i++) {
    int64_t end = done + (s->parts ? size / s->parts : s->sizes.items[i]);
    value *part = emit_slice(call->b, x, axis, done, end - 1);
    if (i == 0)
      first = part;
    else
      layer_also_gives(call, part);
    done = end;
  }
  return first;
}

#define JOIN_OPTIONS(text)                                                                         \
  (const option_spec[]) {                                                                          \
    {OPTION(POSITION, axis_settings, axis), .fallback = "1", .doc = (text)}, {                     \
      0                                                                                            \
    }                                                                                              \
  }

static value *build_concat(const layer_call *call) {
  return emit_concat(call->b, call->in, call->input_count, given_axis(call));
}

static value *build_stack(const layer_call *call) {
  value *parts[MOONLET_MAX_VALUES], *first = call->in[0];
  int axis =
      builder_axis(call->b, ((const axis_settings *)call->settings)->axis, value_rank(first) + 1);
  for (int i = 0; i < call->input_count; i++) {
    if (!moonlet_shape_equal(&first->type.shape, &call->in[i]->type.shape))
      return builder_fail(call->b, "input %d is %s, but the first is %s", i + 1,
                          OPERAND_TEXT(&call->in[i]->type), OPERAND_TEXT(&first->type));
    parts[i] = emit_unsqueeze(call->b, call->in[i], axis);
  }
  return emit_concat(call->b, parts, call->input_count, axis);
}

static const option_spec pad_options[] = {
    {AXIS_OPTION(pad_settings), .doc = "The axis to lengthen."},
    {OPTION(INT, pad_settings, before), .max = SHAPE_MAX_COUNT,
     .doc = "Entries added at the start."},
    {OPTION(INT, pad_settings, after), .max = SHAPE_MAX_COUNT, .doc = "Entries added at the end."},
    {OPTION(NUMBER, pad_settings, fill), .doc = "Their value."},
    {0}};

static value *build_pad(const layer_call *call) {
  return EMIT(call->b, &op_pad, call->settings, call->in[0]);
}

static const option_spec gather_options[] = {
    {AXIS_OPTION(axis_settings), .doc = "The axis that the ids point along."}, {0}};

static value *build_gather(const layer_call *call) {
  return emit_gather(call->b, call->in[0], given_axis(call), call->in[1]);
}

static value *build_lookup(const layer_call *call) {
  return emit_lookup(call->b, call->in[0], call->in[1]);
}

typedef struct {
  int64_t classes;
} one_hot_settings;

static const option_spec one_hot_options[] = {{OPTION(INT, one_hot_settings, classes),
                                               .required = true, .min = 1,
                                               .doc = "The size of the new axis."},
                                              {0}};

static value *build_one_hot(const layer_call *call) {
  return emit_one_hot(call->b, call->in[0], ((const one_hot_settings *)call->settings)->classes);
}

const layer_kind piece_functions[] = {
    {{"slice", "A range of positions along an axis.", slice_options, 1, 3},
     sizeof(slice_settings),
     .build = build_slice},
    {{"select", "One entry of an axis, without that axis.", select_options, 1, 1},
     sizeof(select_settings),
     .build = build_select},
    {{"split", "Cuts an axis into parts, and gives each.", split_options, 1, 1},
     sizeof(split_settings),
     .check = check_split,
     .build = build_split},
    {{"concat", "Joins its inputs along an axis.", JOIN_OPTIONS("The axis to join along."), 1,
      MOONLET_MAX_VALUES},
     sizeof(axis_settings),
     .build = build_concat},
    {{"stack", "Joins inputs of one shape along a new axis.",
      JOIN_OPTIONS("Its place in the result."), 1, MOONLET_MAX_VALUES},
     sizeof(axis_settings),
     .build = build_stack},
    {{"pad", "Lengthens an axis with a constant.", pad_options, 1, 1},
     sizeof(pad_settings),
     .build = build_pad},
    {{"gather",
      "For each id in the second input, the element with that id along an axis and the same place "
      "on the others.",
      gather_options, 2, 2},
     sizeof(axis_settings),
     .build = build_gather},
    {{"lookup", "For each id in the second input, that entry of the first axis.", NULL, 2, 2},
     .build = build_lookup,
     .takes_quantized = 1 << 0},
    {{"one_hot", "For each id, a row of zeros with a 1 at that id.", one_hot_options, 1, 1},
     sizeof(one_hot_settings),
     .build = build_one_hot},
    {{0}}};
