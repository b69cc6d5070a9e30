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
    free(n->long_probes);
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
