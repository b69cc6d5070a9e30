#include "ops/builder.h"

#include "ops/eager.h"
#include "ops/quantized.h"

#include <pthread.h>

/* A plan computes small constants once. Larger ones would sit outside its arena. */
enum { FOLDED_ELEMENTS = 1024 };

static const op op_failed = {.name = "failed", .outputs = OP_MAX_OUTPUTS};
static _Alignas(node) char failed_room[sizeof(node) + OP_MAX_OUTPUTS * sizeof(value)];
static pthread_once_t failed_setup = PTHREAD_ONCE_INIT;

static void make_failed_node(void) {
  static double blank_settings[128];
  node *n = (node *)failed_room;
  *n = (node){.references = 1,
              .op = &op_failed,
              .settings = blank_settings,
              .output_count = OP_MAX_OUTPUTS};
  for (int slot = 0; slot < OP_MAX_OUTPUTS; slot++)
    n->out[slot] = (value){.node = n, .slot = slot, .type.present = true};
}

static value *harmless(builder *b) {
  b->failed = true;
  pthread_once(&failed_setup, make_failed_node);
  return ((node *)failed_room)->out;
}

builder builder_open(moonlet_error *error) {
  return (builder){.error = error};
}

moonlet_status builder_close(builder *b) {
  for (int i = b->nodes.count - 1; i >= 0; i--)
    node_release(b->nodes.items[i]);
  free(b->nodes.items);
  free(b->effects.items);
  free(b->terms.items);
  pointer_map_clear(&b->parameter_nodes);
  return b->failed ? b->error->status : MOONLET_OK;
}

value *builder_fail(builder *b, const char *format, ...) {
  if (!b->failed) {
    va_list args;
    va_start(args, format);
    error_set_list(b->error, MOONLET_INVALID, format, args);
    va_end(args);
  }
  return harmless(b);
}

bool builder_check(builder *b, moonlet_status status) {
  b->failed |= status != MOONLET_OK;
  return !b->failed;
}

static value *ran_out(builder *b) {
  if (!b->failed)
    (void)out_of_memory(b->error);
  return harmless(b);
}

value *builder_adopt(builder *b, node *n) {
  if (n && !b->failed && LIST_PUSH(b->nodes, n)) {
    n->phase = b->phase;
    n->position = -1;
    return n->out;
  }
  node_release(n);
  return ran_out(b);
}

static node *leaf_new(builder *b, const op *which, moonlet_dtype dtype,
                      const moonlet_shape *shape) {
  node *n =
      b->failed ? NULL : node_new(which, NULL, NULL, 0, which == &op_constant ? NULL : b->scope);
  if (n)
    n->out->type = n->out->second_probe =
        (operand){.present = true, .dtype = dtype, .shape = *shape};
  return n;
}

value *emit_input(builder *b, moonlet_dtype dtype, const moonlet_shape *shape) {
  enum { MOST_OPEN_AXES = 4 };
  moonlet_shape smallest = *shape;
  unsigned open = 0;
  for (int axis = 0; axis < shape->rank && axis < MOONLET_MAX_RANK; axis++)
    if (shape->dims[axis] == MOONLET_OPEN) {
      smallest.dims[axis] = 1;
      open |= 1U << axis;
    }
  if (b->failed || !builder_check(b, shape_check(&smallest, b->error)))
    return harmless(b);
  if (moonlet_dtype_is_quantized(dtype))
    return builder_fail(b, "an input cannot be %s; only weights can", moonlet_dtype_names[dtype]);
  if (__builtin_popcount(open) > MOST_OPEN_AXES)
    return builder_fail(b, "at most %d axes can be open beside the batch", MOST_OPEN_AXES - 1);
  node *n = leaf_new(b, &op_input, dtype, shape);
  if (n) {
    n->out->type.open = open;
    builder_check(b, node_probe_input(n, b->error));
  }
  return builder_adopt(b, n);
}

/* Takes over the reference to `tensor`. */
static value *adopt_tensor(builder *b, moonlet_tensor *tensor) {
  node *n = leaf_new(b, &op_constant, tensor->dtype, &tensor->layout.shape);
  if (!n) {
    moonlet_tensor_release(tensor);
    return ran_out(b);
  }
  n->tensor = tensor;
  n->out->type.group = n->out->second_probe.group = tensor->stored.group;
  if (tensor->layout.shape.rank == 0 && !moonlet_dtype_is_quantized(tensor->dtype)) {
    n->out->type.known = true;
    n->out->type.number = element_number(tensor->dtype, moonlet_tensor_data(tensor), 0);
    n->out->second_probe = n->out->type;
  }
  return builder_adopt(b, n);
}

value *emit_constant(builder *b, moonlet_tensor *tensor) {
  if (!b->planning || moonlet_tensor_is_contiguous(tensor))
    return adopt_tensor(b, moonlet_tensor_retain(tensor));
  moonlet_tensor *packed;
  if (b->failed ||
      !builder_check(b, moonlet_tensor_clone(tensor, tensor->dtype, &packed, b->error)))
    return harmless(b);
  return adopt_tensor(b, packed);
}

static value *emit_scalar(builder *b, moonlet_dtype dtype, const void *bytes) {
  moonlet_tensor *tensor;
  if (b->failed ||
      !builder_check(b, moonlet_tensor_new(dtype, &(moonlet_shape){0}, &tensor, b->error)))
    return harmless(b);
  memcpy(moonlet_tensor_data(tensor), bytes, moonlet_dtype_size(dtype));
  return adopt_tensor(b, tensor);
}

value *emit_number(builder *b, double number) {
  return emit_scalar(b, MOONLET_F32, &(float){(float)number});
}

value *emit_integer(builder *b, int64_t number) {
  return emit_scalar(b, MOONLET_I64, &number);
}

value *emit_parameter_leaf(builder *b, parameter *p, moonlet_shape shape) {
  node *n = leaf_new(b, &op_parameter, b->planning ? p->dtype : MOONLET_F32, &shape);
  if (n) {
    n->parameter = parameter_retain(p);
    n->out->type.group = n->out->second_probe.group = p->group;
  }
  return builder_adopt(b, n);
}

static value *emit_stored(builder *b, parameter *p) {
  int earlier = pointer_map_get(&b->parameter_nodes, p);
  if (earlier != NOT_FOUND)
    return b->nodes.items[earlier]->out;
  value *leaf = emit_parameter_leaf(b, p, parameter_stored_shape(p));
  if (b->planning && !b->failed && !pointer_map_set(&b->parameter_nodes, p, b->nodes.count - 1))
    return ran_out(b);
  return leaf;
}

value *emit_parameter(builder *b, parameter *p) {
  value *stored = emit_stored(b, p);
  return stored->type.dtype == MOONLET_F32 ? stored : EMIT(b, &op_dequantize, NULL, stored);
}

value *emit_state(builder *b, value *state, moonlet_shape shape) {
  parameter *p = value_parameter(state);
  if (!p || p->role != PARAMETER_STATE || shape.rank == 0 ||
      moonlet_shape_count(&shape) != shape.dims[0] * moonlet_shape_count(&p->shape))
    return builder_fail(b, "its state does not fit %s", SHAPE_TEXT(&shape));
  if (b->failed || !builder_check(b, parameter_grow(p, shape.dims[0], b->error)))
    return harmless(b);
  return emit_parameter_leaf(b, p, shape);
}

static void add_effect(builder *b, value *target, value *source, double keep, double take) {
  parameter *p = value_parameter(target);
  if (!p || p->role == PARAMETER_WEIGHT || source->type.dtype != MOONLET_F32 ||
      operand_bytes(&source->type) > parameter_bytes(p))
    builder_fail(b, "what it records does not fit its statistic");
  else if (!b->failed && !(p->frozen && p->role == PARAMETER_STATISTIC) &&
           !LIST_PUSH(b->effects, (effect){p, source, (float)keep, (float)take}))
    ran_out(b);
}

void emit_blend(builder *b, value *target, value *source, double share) {
  add_effect(b, target, source, 1 - share, share);
}

void emit_increment(builder *b, value *target, value *source) {
  add_effect(b, target, source, 1, 1);
}

static bool reads_only_constants(const node *n) {
  for (int i = 0; i < n->input_count; i++)
    if (n->in[i] && !made_by(n->in[i], &op_constant))
      return false;
  return true;
}

/* Other ops may draw random numbers, and a broadcast is better left for its reader to absorb. */
static bool folds_in_a_plan(const node *n) {
  int64_t count = operand_count(&n->out->type);
  if (n->op->view)
    return count <= min64(operand_count(&n->in[0]->type), FOLDED_ELEMENTS);
  return n->op->flags & OP_ELEMENTWISE && count <= FOLDED_ELEMENTS;
}

static void compute_now(builder *b, const node *n, value **outputs) {
  moonlet_tensor *results[OP_MAX_OUTPUTS] = {0};
  bool computed = builder_check(b, eager_compute(n, results, b->error));
  for (int slot = 0; slot < n->output_count; slot++) {
    if (computed)
      outputs[slot] = emit_constant(b, results[slot]);
    moonlet_tensor_release(results[slot]);
  }
}

/* Whether `n` has been dealt with, and needs no place in the graph. */
static bool replace(builder *b, const node *n, value **outputs) {
  bool constant = reads_only_constants(n);
  if (n->op->lower) {
    b->lowering = n->op;
    if (constant || b->planning)
      n->op->lower(b, n->settings, n->in, outputs);
    return constant || b->planning;
  }
  if (constant && (!b->planning || folds_in_a_plan(n))) {
    compute_now(b, n, outputs);
    return true;
  }
  return b->planning && n->op->simplify && n->op->simplify(b, n, outputs);
}

static void check_inputs(builder *b, const op *which, value *const *inputs, int count) {
  if (count < which->min_inputs || count > which->max_inputs)
    builder_fail(b, "%s takes %d to %d inputs, got %d", which->name, which->min_inputs,
                 which->max_inputs, count);
  for (int i = 0; i < which->min_inputs && i < count && !b->failed; i++)
    if (!inputs[i])
      builder_fail(b, "%s lacks input %d", which->name, i + 1);
}

void emit_all(builder *b, const op *which, const void *settings, value *const *inputs, int count,
              value **outputs) {
  int output_count = which->outputs ? which->outputs : 1;
  check_inputs(b, which, inputs, count);
  value *readable[OP_MAX_INPUTS] = {0};
  for (int i = 0; i < count && !b->failed; i++)
    readable[i] = which->flags & OP_QUANTIZED ? inputs[i] : emit_unquantized(b, inputs[i]);
  node *n = b->failed ? NULL : node_new(which, settings, readable, count, b->scope);
  if (!n) {
    ran_out(b);
  } else if (!builder_check(b, node_infer(n, b->error)) || replace(b, n, outputs)) {
    node_release(n);
  } else {
    value *first = builder_adopt(b, n);
    for (int slot = 0; slot < output_count; slot++)
      outputs[slot] = sibling(first, slot);
  }
  for (int slot = 0; b->failed && slot < output_count; slot++)
    outputs[slot] = harmless(b);
}

value *emit(builder *b, const op *which, const void *settings, value *const *inputs, int count) {
  value *outputs[OP_MAX_OUTPUTS] = {0};
  emit_all(b, which, settings, inputs, count, outputs);
  return outputs[0];
}
