#include "graph/flow.h"

#include "ops/arrange.h"

static void mark_paths(node *n) {
  bool wanted = false;
  for (int i = 0; i < n->input_count; i++)
    wanted |= n->in[i] && n->in[i]->wants_gradient && !(n->op->shape_only >> i & 1);
  for (int slot = 0; slot < n->output_count; slot++)
    n->out[slot].wants_gradient =
        wanted && n->op->grad && moonlet_dtype_is_float(n->out[slot].type.dtype);
}

static void add_gradient(builder *b, const node *n, value *x, value *dx) {
  if (!b->failed && !moonlet_shape_equal(&dx->type.shape, &x->type.shape))
    builder_fail(b, "the gradient rule of %s gave %s for an input of %s", n->op->name,
                 OPERAND_TEXT(&dx->type), OPERAND_TEXT(&x->type));
  x->gradient = x->gradient ? emit_add_gradients(b, x->gradient, dx) : dx;
}

static void pass_back(builder *b, node *n) {
  value *dy[OP_MAX_OUTPUTS] = {0}, *dx[OP_MAX_INPUTS] = {0};
  bool reached = false;
  for (int slot = 0; slot < n->output_count; slot++) {
    dy[slot] = n->out[slot].wants_gradient ? n->out[slot].gradient : NULL;
    reached |= dy[slot] != NULL;
    n->out[slot].gradient = NULL;
  }
  if (!reached)
    return;
  b->scope = n->scope;
  n->op->grad(b, n, dy, dx);
  for (int i = 0; i < n->input_count; i++)
    if (dx[i] && n->in[i] && n->in[i]->wants_gradient)
      add_gradient(b, n, n->in[i], dx[i]);
}

void differentiate(builder *b, int forward_count) {
  for (int i = 0; i < forward_count; i++)
    if (!node_is_leaf(b->nodes.items[i]))
      mark_paths(b->nodes.items[i]);
  for (int i = forward_count - 1; i >= 0 && !b->failed; i--)
    if (!node_is_leaf(b->nodes.items[i]))
      pass_back(b, b->nodes.items[i]);
  b->scope = NULL;
}
