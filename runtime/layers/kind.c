#include "layers/kind.h"

#include <math.h>

static void check_input_count(builder *b, const moonlet_kind *kind, value *const *inputs,
                              int count) {
  int least = kind->min_inputs, most = kind->max_inputs;
  if (count < least || count > most) {
    if (least == most)
      builder_fail(b, "takes %d input%s, got %d", least, least == 1 ? "" : "s", count);
    else
      builder_fail(b, "takes %d to %d inputs, got %d", least, most, count);
  }
  /* A kind that takes a list has no optional inputs. */
  for (int i = 0; i < (most > OP_MAX_INPUTS ? count : least) && !b->failed; i++)
    if (!inputs[i])
      builder_fail(b, "input %d is missing", i + 1);
}

void kind_build(builder *b, const layer_kind *kind, const void *settings, moonlet_layer *layer,
                value *const *inputs, int count, moonlet_values *out) {
  out->count = 0;
  check_input_count(b, &kind->about, inputs, count);
  if (b->failed)
    return;
  value *padded[OP_MAX_INPUTS] = {0};
  if (count < OP_MAX_INPUTS) {
    for (int i = 0; i < count; i++)
      padded[i] = inputs[i];
    inputs = padded;
  }
  out->count = 1;
  out->items[0] = kind->build(&(layer_call){b, kind, settings, inputs, count, out, layer});
}

moonlet_status kind_settings(const layer_kind *kind, const moonlet_option *options,
                             const option_target *extra, void **settings, moonlet_error *error) {
  if (!(*settings = calloc(1, kind->settings_size + 1)))
    return out_of_memory(error);
  option_target targets[] = {{kind->about.options, *settings}, extra ? *extra : (option_target){0}};
  moonlet_status status = options_parse_into(targets, extra ? 2 : 1, options, error);
  if (status == MOONLET_OK && kind->check)
    status = kind->check(*settings, error);
  if (status != MOONLET_OK) {
    free(*settings);
    *settings = NULL;
  }
  return status;
}

void layer_also_gives(const layer_call *call, value *output) {
  if (call->out->count == MOONLET_MAX_VALUES)
    builder_fail(call->b, "gives more than %d outputs", MOONLET_MAX_VALUES);
  else
    call->out->items[call->out->count++] = output;
}

initializer uniform_by_fan(int64_t fan_in) {
  return (initializer){FILL_UNIFORM, fan_in > 0 ? 1 / sqrt((double)fan_in) : 0};
}

bool layer_expect_rank(const layer_call *call, const value *x, int rank, const char *layout) {
  if (value_rank(x) != rank)
    builder_fail(call->b, "the input must be %s, got %s", layout, OPERAND_TEXT(&x->type));
  return !call->b->failed;
}

int64_t layer_fixed_dim(const layer_call *call, const value *x, int axis) {
  int at = axis < 0 ? axis + value_rank(x) : axis;
  if (at < 0 || at >= value_rank(x))
    builder_fail(call->b, "the input %s has too few axes", OPERAND_TEXT(&x->type));
  else if (value_is_open(x, at))
    builder_fail(call->b, "axis %d of the input %s must have a fixed size", at + 1,
                 OPERAND_TEXT(&x->type));
  return call->b->failed ? 1 : value_dim(x, at);
}
