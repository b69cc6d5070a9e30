#include "memory/lifetimes.h"

#include "kernels/threads.h"

op_call *planned_call(const node *n, call_frame *frame) {
  static const float unbound;
  node_call(n, frame);
  for (int slot = 0; slot < n->output_count; slot++)
    if (n->op->optional_outputs >> slot & 1 && !n->out[slot].readers)
      frame->out[slot].present = false;
  /* So that `scratch` sees which parts there will be. */
  frame->call.finish.scale = n->in[FINISH_SCALE] ? &unbound : NULL;
  frame->call.finish.bias = n->in[FINISH_BIAS] ? &unbound : NULL;
  frame->call.finish.residual = n->in[FINISH_RESIDUAL] ? &unbound : NULL;
  return &frame->call;
}

layout view_layout(const op_call *call) {
  layout where = layout_contiguous(&call->in[0].shape);
  call->op->view(call, &where);
  return where;
}

double call_flops(const op_call *call) {
  if (call->op->flops)
    return call->op->flops(call);
  return call->op->view ? 0 : (double)operand_count(call->out);
}

int64_t call_bytes(const op_call *call) {
  if (call->op->view)
    return 2 * operand_bytes(call->out);
  int64_t bytes = call->finish.residual ? operand_bytes(call->out) : 0;
  for (int i = 0; i < call->input_count; i++)
    if (call->in[i].present && !call->in[i].paged && !(call->op->shape_only >> i & 1))
      bytes += operand_bytes(&call->in[i]) << (call->op->mutates >> i & 1);
  for (int slot = 0; slot < max64(call->op->outputs, 1); slot++)
    bytes += call->out[slot].present ? operand_bytes(&call->out[slot]) : 0;
  return bytes;
}

double estimate_seconds(double flops, int64_t bytes) {
  const double flops_per_second = 200e9, bytes_per_second = 50e9, seconds_per_call = 0.3e-6;
  return flops / flops_per_second + (double)bytes / bytes_per_second + seconds_per_call;
}

static node_cost cost_of(const lifetimes *all, const node *n) {
  node_cost cost = {0};
  if (node_is_leaf(n))
    return cost;
  call_frame frame;
  op_call *call = planned_call(n, &frame);
  if (n->op->view) {
    layout where = view_layout(call);
    cost.aliases = layout_is_contiguous(&where);
    if (cost.aliases) {
      cost.offset = all->nodes[n->in[0]->node->position].offset +
                    where.offset * (int64_t)moonlet_dtype_size(call->out->dtype);
      return cost;
    }
  }
  cost.runs = true;
  for (int i = 0; i < NODE_INPUTS; i++)
    cost.reads |= (uint32_t)node_reads(n, i) << i;
  cost.seconds = estimate_seconds(call_flops(call), call_bytes(call));
  if (n->op->scratch) {
    cost.scratch = (int64_t)n->op->scratch(call, threads_count(), false);
    call->lean = true;
    cost.lean_scratch = (int64_t)n->op->scratch(call, threads_count(), true);
  }
  return cost;
}

static void note_use(lifetime *life, int at) {
  if (at - life->last_use > life->wait_ends - life->wait_begins) {
    life->wait_begins = life->last_use;
    life->wait_ends = at;
  }
  life->last_use = at;
}

static bool add_node(lifetimes *all, node *n, int at) {
  all->nodes[at] = cost_of(all, n);
  if (all->nodes[at].aliases) {
    n->out->lifetime = n->in[0]->lifetime;
    return true;
  }
  for (int i = 0; i < NODE_INPUTS; i++)
    if (node_reads(n, i)) {
      lifetime *life = lifetime_of(all, n->in[i]);
      if (node_is_leaf(life->value->node) && life->last_use == NEVER)
        life->last_use = at;
      note_use(life, at);
      life->is_changed |= n->op->mutates >> i & 1;
    }
  for (int slot = 0; slot < n->output_count; slot++) {
    value *v = &n->out[slot];
    v->lifetime = all->values.count;
    lifetime life = {v, operand_bytes(&v->type), node_is_leaf(n) ? NEVER : at, NEVER, NEVER};
    life.is_result = n->op->flags & OP_COLLECTIVE; /* kept, since one rank cannot make it again */
    life.waiting =
        n->parameter && n->parameter->away && !v->type.paged ? WAIT_SWAPPED : WAIT_IN_PLACE;
    if (!LIST_PUSH(all->values, life))
      return false;
  }
  return true;
}

moonlet_status lifetimes_find(const flow *f, lifetimes *found, moonlet_error *error) {
  *found = (lifetimes){f, flow_forward_length(f), .nodes = NEW_ARRAY(node_cost, f->order.count)};
  if (!found->nodes)
    return out_of_memory(error);
  for (int at = 0; at < f->order.count; at++)
    if (!add_node(found, f->order.items[at], at))
      return out_of_memory(error);
  for (int i = 0; i < f->results.count; i++)
    lifetime_of(found, f->results.items[i])->is_result = true;
  return MOONLET_OK;
}

void lifetimes_clear(lifetimes *all) {
  free(all->values.items);
  free(all->nodes);
}
