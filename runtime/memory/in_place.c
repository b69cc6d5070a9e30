/* Lets ops write their output over an input that dies with them. */
#include "memory/schedule.h"

static bool may_overwrite(const pool *p, const task *t, int input, int step) {
  const node *n = t->node;
  if (!(n->op->overwrites >> input & 1) || t->in[input] == NO_TENSOR)
    return false;
  const operand *in = &n->in[input]->type, *out = &n->out->type;
  int root = pool_root(p, t->in[input], NULL);
  const pool_tensor *memory = &p->tensors.items[root];
  if (!pool_in_arena(memory) || memory->pinned || memory->last != step ||
      memory->bytes != operand_bytes(out) || in->dtype != out->dtype ||
      !moonlet_shape_equal(&in->shape, &out->shape))
    return false;
  for (int other = 0; other < NODE_INPUTS; other++)
    if (t->in[other] != NO_TENSOR && pool_root(p, t->in[other], NULL) == root && other != input &&
        !(n->op->flags & OP_ELEMENTWISE && n->in[other] == n->in[input]))
      return false;
  return true;
}

void schedule_work_in_place(schedule *s) {
  for (int step = 0; step < s->tasks.count; step++) {
    const task *t = &s->tasks.items[step];
    if (t->kind != TASK_NODE || t->out[0] == NO_TENSOR)
      continue;
    int input = 0;
    while (input < t->node->input_count && !may_overwrite(&s->pool, t, input, step))
      input++;
    if (input < t->node->input_count)
      pool_take_over(&s->pool, t->out[0], t->in[input]);
  }
}
