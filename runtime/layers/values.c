#include "layers/values.h"

#include "layers/layer.h"
#include "ops/quantized.h"

value *values_snapshot(builder *b, value *v) {
  moonlet_tensor *copy;
  if (!made_by(v, &op_constant) || b->failed ||
      !builder_check(b, moonlet_tensor_clone(v->node->tensor, v->type.dtype, &copy, b->error)))
    return v;
  v = emit_constant(b, copy);
  moonlet_tensor_release(copy);
  return v;
}

void values_build(builder *b, const layer_kind *kind, const void *settings, moonlet_layer *layer,
                  value *const *inputs, int count, moonlet_values *outputs) {
  value *few[OP_MAX_INPUTS] = {0},
        **taken = count <= OP_MAX_INPUTS ? few : NEW_ARRAY(value *, count);
  outputs->count = 0;
  if (!taken) {
    builder_check(b, out_of_memory(b->error));
    return;
  }
  bool makes_graph = layer != NULL;
  for (int i = 0; i < count; i++)
    makes_graph |= inputs[i] && !made_by(inputs[i], &op_constant);
  for (int i = 0; i < count; i++) {
    taken[i] = inputs[i];
    if (inputs[i] && moonlet_dtype_is_quantized(inputs[i]->type.dtype) &&
        !(i < OP_MAX_INPUTS && kind->takes_quantized >> i & 1))
      taken[i] = emit_unquantized(b, inputs[i]);
    else if (makes_graph)
      taken[i] = values_snapshot(b, inputs[i]);
    else if (inputs[i] && inputs[i]->type.known) /* it may have been written since */
      taken[i] = emit_constant(b, inputs[i]->node->tensor);
  }
  kind_build(b, kind, settings, layer, taken, count, outputs);
  if (taken != few)
    free(taken);
}

moonlet_status values_hand_over(builder *b, moonlet_values *outputs) {
  if (b->failed)
    outputs->count = 0;
  for (int i = 0; i < outputs->count; i++)
    moonlet_value_retain(outputs->items[i]);
  return builder_close(b);
}

moonlet_status value_hand_over(builder *b, value *made, value **result) {
  *result = b->failed ? NULL : moonlet_value_retain(made);
  return builder_close(b);
}

moonlet_status moonlet_input(moonlet_dtype dtype, const moonlet_shape *sample,
                             moonlet_value **value, moonlet_error *error) {
  *value = NULL;
  if (sample->rank < 0 || sample->rank >= MOONLET_MAX_RANK)
    return invalid(error, "a sample has at most %d axes, got %d", MOONLET_MAX_RANK - 1,
                   sample->rank);
  moonlet_shape shape = {sample->rank + 1, {MOONLET_OPEN}};
  for (int axis = 0; axis < sample->rank; axis++) {
    if (sample->dims[axis] < 1 && sample->dims[axis] != MOONLET_OPEN)
      return invalid(error, "an input's sizes must be positive, or -1 for an open axis; got %lld",
                     (long long)sample->dims[axis]);
    shape.dims[axis + 1] = sample->dims[axis];
  }
  builder b = builder_open(error);
  return value_hand_over(&b, emit_input(&b, dtype, &shape), value);
}

moonlet_status moonlet_value_of(moonlet_tensor *tensor, moonlet_value **value,
                                moonlet_error *error) {
  builder b = builder_open(error);
  return value_hand_over(&b, emit_constant(&b, tensor), value);
}

moonlet_value *moonlet_value_retain(moonlet_value *value) {
  node_retain(value->node);
  return value;
}

void moonlet_value_release(moonlet_value *value) {
  if (value)
    node_release(value->node);
}

moonlet_tensor *moonlet_value_tensor(const moonlet_value *value) {
  return value->node->tensor;
}

moonlet_dtype moonlet_value_dtype(const moonlet_value *value) {
  return value->type.dtype;
}

moonlet_shape moonlet_value_shape(const moonlet_value *value) {
  return operand_public_shape(&value->type);
}

moonlet_status moonlet_apply(const moonlet_kind *function, moonlet_value *const *inputs, int count,
                             const moonlet_option *options, moonlet_values *outputs,
                             moonlet_error *error) {
  const layer_kind *kind = (const layer_kind *)function;
  void *settings;
  builder b = builder_open(error);
  b.scope = scope_being_traced();
  if (builder_check(&b, kind_settings(kind, options, NULL, &settings, error)))
    values_build(&b, kind, settings, NULL, inputs, count, outputs);
  free(settings);
  return values_hand_over(&b, outputs) ? error_within(error, "%s", function->name) : MOONLET_OK;
}
