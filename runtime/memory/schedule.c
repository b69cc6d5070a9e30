#include "memory/schedule.h"

enum { LONGEST_RECOMPUTED_CHAIN = 512 };

/* Where a value is, at this point of the schedule. */
typedef struct {
  int tensor;
  bool changed; /* a parameter that has been updated */
} holding;

typedef struct {
  schedule *s;
  const lifetimes *all;
  holding *held;    /* by lifetime */
  lifetime *reason; /* the value whose recomputation is under way */
  int depth;
} scheduler;

static void run_node(scheduler *w, const node *n, phase when);

static int now(const scheduler *w) {
  return w->s->tasks.count;
}

static void recompute(scheduler *w, lifetime *life) {
  lifetime *outer = w->reason;
  if (life->waiting == WAIT_RECOMPUTED)
    w->reason = life;
  if (++w->depth > LONGEST_RECOMPUTED_CHAIN)
    w->s->obstacle = w->reason;
  else
    run_node(w, life->value->node, PHASE_RECOMPUTE);
  w->depth--;
  w->reason = outer;
}

static bool stopped(const scheduler *w) {
  return w->s->obstacle || w->s->pool.failed;
}

static int fetch(scheduler *w, const value *v) {
  schedule *s = w->s;
  lifetime *life = lifetime_of(w->all, v);
  holding *held = &w->held[v->lifetime];
  const node *maker = life->value->node;
  if (held->changed && w->reason)
    s->obstacle = w->reason;
  if (held->tensor == NO_TENSOR && !stopped(w)) {
    if (node_is_leaf(maker)) {
      held->tensor = pool_placeholder(&s->pool, life->bytes);
      s->pool.failed |= !LIST_PUSH(s->outside, (outside_tensor){held->tensor, maker});
    } else {
      recompute(w, life);
    }
  }
  if (stopped(w))
    return NO_TENSOR;
  int64_t bytes = operand_bytes(&v->type);
  if (bytes == life->bytes)
    return held->tensor;
  return pool_view(&s->pool, held->tensor, w->all->nodes[v->node->position].offset, bytes);
}

static void run_node(scheduler *w, const node *n, phase when) {
  pool *p = &w->s->pool;
  const node_cost *cost = &w->all->nodes[n->position];
  const double lean_slowdown = 1.5;
  task t = {n, when, cost->lean, cost->seconds * (cost->lean ? lean_slowdown : 1)};
  for (int i = 0; i < NODE_INPUTS; i++)
    t.in[i] = node_reads(n, i) ? fetch(w, n->in[i]) : NO_TENSOR;
  if (stopped(w))
    return;
  for (int i = 0; i < NODE_INPUTS; i++)
    if (t.in[i] != NO_TENSOR) {
      pool_extend(p, t.in[i], now(w));
      w->held[n->in[i]->lifetime].changed |= n->op->mutates >> i & 1;
    }
  tensor_role role = n->phase == PHASE_FORWARD ? ROLE_ACTIVATION : ROLE_GRADIENT;
  for (int slot = 0; slot < n->output_count; slot++) {
    const value *v = &n->out[slot];
    bool skipped = n->op->optional_outputs >> slot & 1 && !v->readers;
    t.out[slot] = skipped ? NO_TENSOR : pool_request(p, operand_bytes(&v->type), now(w), role);
    if (w->held[v->lifetime].tensor == NO_TENSOR)
      w->held[v->lifetime].tensor = t.out[slot];
  }
  int64_t scratch = cost->lean ? cost->lean_scratch : cost->scratch;
  t.scratch = scratch ? pool_request(p, scratch, now(w), ROLE_SCRATCH) : NO_TENSOR;
  w->s->seconds += t.seconds;
  p->failed |= !LIST_PUSH(w->s->tasks, t);
}

/* Lets go of a value that has just been used, if its wait begins here or only recomputation could
 * want it again. */
static void set_aside(scheduler *w, const value *v, int at) {
  const lifetime *life = lifetime_of(w->all, v);
  bool passing = life->last_use == at && at < w->all->forward_length;
  if (life->is_result || node_is_leaf(life->value->node))
    return;
  if (passing || (life->wait_begins == at && life->waiting == WAIT_RECOMPUTED))
    w->held[v->lifetime].tensor = NO_TENSOR;
}

static void add_tasks(scheduler *w) {
  const flow *f = w->all->flow;
  schedule *s = w->s;
  for (int at = 0; at < f->order.count && !stopped(w); at++) {
    const node *n = f->order.items[at];
    if (node_is_leaf(n) || w->all->nodes[at].aliases)
      continue;
    run_node(w, n, n->phase);
    if (at < w->all->forward_length)
      s->forward_tasks = now(w);
    for (int i = 0; i < NODE_INPUTS; i++)
      if (node_reads(n, i))
        set_aside(w, n->in[i], at);
    for (int slot = 0; slot < n->output_count; slot++)
      set_aside(w, &n->out[slot], at);
  }
  for (int i = 0; i < f->results.count && !stopped(w); i++) {
    int tensor = fetch(w, f->results.items[i]);
    pool_extend(&s->pool, tensor, now(w));
    s->pool.failed |= !LIST_PUSH(s->results, tensor);
  }
}

static bool may_overwrite(const pool *p, const task *t, int input, int step) {
  const node *n = t->node;
  if (!(n->op->overwrites >> input & 1) || t->in[input] == NO_TENSOR)
    return false;
  const operand *in = &n->in[input]->type, *out = &n->out->type;
  int root = pool_root(p, t->in[input], NULL);
  const pool_tensor *memory = &p->tensors.items[root];
  if (!pool_in_arena(memory) || memory->last != step || memory->bytes != operand_bytes(out) ||
      in->dtype != out->dtype || !moonlet_shape_equal(&in->shape, &out->shape))
    return false;
  for (int other = 0; other < NODE_INPUTS; other++)
    if (t->in[other] != NO_TENSOR && pool_root(p, t->in[other], NULL) == root && other != input &&
        !(n->op->flags & OP_ELEMENTWISE && n->in[other] == n->in[input]))
      return false;
  return true;
}

static void work_in_place(schedule *s) {
  for (int step = 0; step < s->tasks.count; step++) {
    const task *t = &s->tasks.items[step];
    for (int input = 0; input < t->node->input_count && t->out[0] != NO_TENSOR; input++)
      if (may_overwrite(&s->pool, t, input, step)) {
        pool_take_over(&s->pool, t->out[0], t->in[input]);
        break;
      }
  }
}

moonlet_status schedule_build(schedule *s, const lifetimes *all, bool reuse, moonlet_error *error) {
  s->pool.tensors.count = s->tasks.count = s->outside.count = s->results.count = 0;
  s->forward_tasks = 0;
  s->seconds = 0;
  s->obstacle = NULL;
  scheduler w = {s, all, NEW_ARRAY(holding, all->values.count)};
  if (!w.held)
    return out_of_memory(error);
  for (int i = 0; i < all->values.count; i++)
    w.held[i].tensor = NO_TENSOR;
  add_tasks(&w);
  if (reuse && !stopped(&w))
    work_in_place(s);
  free(w.held);
  return s->pool.failed ? out_of_memory(error) : MOONLET_OK;
}

void schedule_clear(schedule *s) {
  free(s->pool.tensors.items);
  free(s->tasks.items);
  free(s->outside.items);
  free(s->results.items);
}
