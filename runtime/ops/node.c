#include "ops/node.h"

#include <stdlib.h>
#include <string.h>

const op op_input = {.name = "input"};
const op op_constant = {.name = "constant"};
const op op_parameter = {.name = "parameter"};

moonlet_status scope_new(const char *kind, const char *name, scope *parent, scope **made,
                         moonlet_error *error) {
  size_t kind_size = strlen(kind) + 1, name_size = name ? strlen(name) + 1 : 0;
  scope *s = *made = malloc(sizeof *s + kind_size + name_size);
  if (!s)
    return out_of_memory(error);
  *s = (scope){
      .references = 1, .kind = memcpy(s + 1, kind, kind_size), .parent = scope_retain(parent)};
  s->name = name ? memcpy(s->kind + kind_size, name, name_size) : NULL;
  return MOONLET_OK;
}

scope *scope_retain(scope *s) {
  if (s)
    reference_add(&s->references);
  return s;
}

void scope_release(scope *s) {
  while (s && reference_drop(&s->references)) {
    scope *parent = s->parent;
    free(s);
    s = parent;
  }
}

node *node_new(const op *which, const void *settings, value *const *inputs, int count,
               scope *within) {
  static atomic_uint_fast64_t made;
  int outputs = which->outputs ? which->outputs : 1;
  size_t size = sizeof(node) + (size_t)outputs * sizeof(value);
  node *n = malloc(size + which->settings_size);
  if (!n)
    return NULL;
  *n = (node){.references = 1,
              .op = which,
              .settings = (char *)n + size,
              .scope = scope_retain(within),
              .serial = atomic_fetch_add_explicit(&made, 1, memory_order_relaxed),
              .input_count = count,
              .output_count = outputs};
  if (settings)
    memcpy(n->settings, settings, which->settings_size);
  else
    memset(n->settings, 0, which->settings_size);
  for (int i = 0; i < count; i++)
    node_set_input(n, i, inputs[i]);
  for (int slot = 0; slot < outputs; slot++)
    n->out[slot] =
        (value){.node = n, .slot = slot, .type.present = true, .second_probe.present = true};
  return n;
}

void node_set_input(node *n, int index, value *input) {
  value *old = n->in[index];
  n->in[index] = input;
  if (input)
    node_retain(input->node);
  if (old)
    node_release(old->node);
}

node *node_retain(node *n) {
  reference_add(&n->references);
  return n;
}

/* Through a list, since a chain of nodes may be deeper than the stack. */
void node_release(node *n) {
  node *doomed = n && reference_drop(&n->references) ? n : NULL;
  while (doomed) {
    n = doomed;
    doomed = n->next_to_free;
    for (int i = 0; i < NODE_INPUTS; i++)
      if (n->in[i] && reference_drop(&n->in[i]->node->references)) {
        n->in[i]->node->next_to_free = doomed;
        doomed = n->in[i]->node;
      }
    scope_release(n->scope);
    moonlet_tensor_release(n->tensor);
    parameter_release(n->parameter);
    free(n);
  }
}

bool value_axis_has_batch(const value *v, int axis) {
  static const int64_t batch[PROBES] = BATCH_PROBES;
  return value_is_open(v, axis) && v->type.shape.dims[axis] % batch[0] == 0 &&
         v->second_probe.shape.dims[axis] % batch[1] == 0;
}

parameter *value_parameter(const value *v) {
  while (v->node->op->view)
    v = v->node->in[0];
  return v->node->parameter;
}

static op_call *fill_frame(const node *n, int probe, call_frame *frame) {
  static const run_state idle;
  static const operand absent; /* copying it is faster than zeroing in place */
  for (int i = 0; i < n->op->max_inputs; i++)
    frame->in[i] = *(!n->in[i] ? &absent : probe ? &n->in[i]->second_probe : &n->in[i]->type);
  for (int slot = 0; slot < n->output_count; slot++)
    frame->out[slot] = probe ? n->out[slot].second_probe : n->out[slot].type;
  frame->call = (op_call){.op = n->op,
                          .settings = n->settings,
                          .input_count = n->input_count,
                          .in = frame->in,
                          .out = frame->out,
                          .finish = n->finish,

                          .state = &idle};
  return &frame->call;
}

const op_call *node_call(const node *n, call_frame *frame) {
  return fill_frame(n, 0, frame);
}

static bool varies(const value *v) {
  return v->type.open || (v->type.known && v->type.number != v->second_probe.number);
}

static moonlet_status mark_open_axes(value *v, moonlet_error *error) {
  const moonlet_shape *first = &v->type.shape, *second = &v->second_probe.shape;
  if (first->rank != second->rank)
    return invalid(error, "the number of axes would depend on an open size");
  unsigned open = 0;
  for (int axis = 0; axis < first->rank && axis < MOONLET_MAX_RANK; axis++)
    open |= (unsigned)(first->dims[axis] != second->dims[axis]) << axis;
  v->type.open = v->second_probe.open = open;
  if (!open)
    return shape_check(first, error);
  double most = 1;
  for (int axis = 0; axis < first->rank; axis++)
    most *= (double)max64(first->dims[axis], second->dims[axis]);
  return most < 0x1p62 ? MOONLET_OK : invalid(error, "the result has too many open axes");
}

moonlet_status node_infer(node *n, moonlet_error *error) {
  bool probes_differ = false;
  for (int i = 0; i < n->input_count; i++)
    probes_differ |= n->in[i] && varies(n->in[i]);
  call_frame frame;
  TRY(n->op->infer(fill_frame(n, 0, &frame), error));
  for (int slot = 0; slot < n->output_count; slot++)
    n->out[slot].type = frame.out[slot];
  if (probes_differ)
    TRY(n->op->infer(fill_frame(n, 1, &frame), error));
  for (int slot = 0; slot < n->output_count; slot++) {
    value *v = &n->out[slot];
    v->second_probe = frame.out[slot];
    TRY(mark_open_axes(v, error));
  }
  return MOONLET_OK;
}
