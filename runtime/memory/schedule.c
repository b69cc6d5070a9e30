#include "memory/schedule.h"

#include "kernels/narrow.h"

/* A longer chain comes back all at once, as a peak that no single move can lower. */
enum { LONGEST_RECOMPUTED_CHAIN = 64 };
enum { MOST_TASKS_FOR_A_NODE = 8, SHORTEST_WAIT_OF_A_PARAMETER = 8 };

/* Where a value is, at this point of the schedule. */
typedef struct {
  int tensor;   /* ready for use */
  int packed;   /* in 16 bits */
  int written;  /* the transfer that put it in the swap file */
  bool changed; /* a parameter that has been updated */
} holding;

static const holding nowhere = {NO_TENSOR, NO_TENSOR, NOT_FOUND};

typedef struct {
  schedule *s;
  const lifetimes *all;
  holding *held;    /* by lifetime */
  lifetime *reason; /* the value whose recomputation is under way */
  int position, depth;
} scheduler;

static void run_node(scheduler *w, const node *n, phase when);

static int now(const scheduler *w) {
  return w->s->tasks.count;
}

static bool stopped(const scheduler *w) {
  return w->s->obstacle || w->s->pool.failed;
}

static void add_task(scheduler *w, task t) {
  t.position = w->position;
  w->s->seconds += t.seconds;
  w->s->pool.failed |= !LIST_PUSH(w->s->tasks, t);
}

static void add_transfer(scheduler *w, plan_transfer transfer) {
  transfer.start = transfer.finish = now(w);
  w->s->pool.failed |= !LIST_PUSH(w->s->transfers, transfer);
}

static int64_t packed_bytes(const lifetime *life) {
  return narrow_bytes(operand_count(&life->value->type));
}

static int convert(scheduler *w, task_kind kind, const lifetime *life, int from) {
  pool *p = &w->s->pool;
  task t = {kind,
            life->value->node,
            life->value->slot,
            .scratch = NO_TENSOR,
            .phase = w->all->flow->order.items[w->position]->phase,
            .seconds = estimate_seconds(0, life->bytes + packed_bytes(life))};
  pool_extend(p, t.in[0] = from, now(w));
  t.out[0] = pool_request(p, kind == TASK_NARROW ? packed_bytes(life) : life->bytes, now(w),
                          ROLE_ACTIVATION);
  add_task(w, t);
  return t.out[0];
}

static void recompute(scheduler *w, lifetime *life) {
  lifetime *outer = w->reason;
  if (life->waiting == WAIT_RECOMPUTED)
    w->reason = life;
  if (++w->depth > LONGEST_RECOMPUTED_CHAIN ||
      now(w) > MOST_TASKS_FOR_A_NODE * w->all->flow->order.count)
    w->s->obstacle = w->reason;
  else
    run_node(w, life->value->node, PHASE_RECOMPUTE);
  w->depth--;
  w->reason = outer;
}

static int bring_leaf(scheduler *w, const lifetime *life) {
  schedule *s = w->s;
  const node *leaf = life->value->node;
  if (life->waiting == WAIT_SWAPPED) {
    int tensor = pool_request(&s->pool, life->bytes, now(w), ROLE_WEIGHT);
    add_transfer(w, (plan_transfer){false, tensor, leaf->parameter, .bytes = life->bytes});
    return tensor;
  }
  int tensor = pool_placeholder(&s->pool, life->bytes);
  s->pool.failed |= !LIST_PUSH(s->outside, (outside_tensor){tensor, leaf});
  return tensor;
}

static void bring_back(scheduler *w, lifetime *life, holding *held) {
  if (held->written != NOT_FOUND) {
    plan_transfer read = w->s->transfers.items[held->written];
    read.writes = false;
    read.earliest = read.start;
    read.tensor = pool_request(&w->s->pool, read.bytes, now(w), ROLE_ACTIVATION);
    add_transfer(w, read);
    *(life->narrowed ? &held->packed : &held->tensor) = read.tensor;
  }
  if (held->packed != NO_TENSOR)
    held->tensor = convert(w, TASK_WIDEN, life, held->packed);
  else if (node_is_leaf(life->value->node))
    held->tensor = bring_leaf(w, life);
  else if (held->written == NOT_FOUND)
    recompute(w, life);
}

static int fetch(scheduler *w, const value *v) {
  lifetime *life = lifetime_of(w->all, v);
  holding *held = &w->held[v->lifetime];
  if (held->changed && w->reason)
    w->s->obstacle = w->reason;
  if (held->tensor == NO_TENSOR && !stopped(w))
    bring_back(w, life, held);
  if (stopped(w))
    return NO_TENSOR;
  int64_t bytes = v == life->value ? life->bytes : operand_bytes(&v->type);
  if (bytes == life->bytes)
    return held->tensor;
  return pool_view(&w->s->pool, held->tensor, w->all->nodes[v->node->position].offset, bytes);
}

static void run_node(scheduler *w, const node *n, phase when) {
  pool *p = &w->s->pool;
  const node_cost *cost = &w->all->nodes[n->position];
  task t = {TASK_NODE, n, .phase = when, .lean = cost->lean,
            .seconds = cost->seconds * (cost->lean ? LEAN_SLOWDOWN : 1)};
  memset(t.in, NO_TENSOR, sizeof t.in);
  EACH_READ (i, cost->reads)
    t.in[i] = fetch(w, n->in[i]);
  if (stopped(w))
    return;
  EACH_READ (i, cost->reads)
    pool_extend(p, t.in[i], now(w));
  tensor_role role = n->phase == PHASE_FORWARD ? ROLE_ACTIVATION : ROLE_GRADIENT;
  for (int slot = 0; slot < n->output_count; slot++) {
    const value *v = &n->out[slot];
    bool skipped = n->op->optional_outputs >> slot & 1 && !v->readers;
    t.out[slot] =
        skipped ? NO_TENSOR : pool_request(p, lifetime_of(w->all, v)->bytes, now(w), role);
    if (w->held[v->lifetime].tensor == NO_TENSOR)
      w->held[v->lifetime].tensor = t.out[slot];
  }
  int64_t scratch = cost->lean ? cost->lean_scratch : cost->scratch;
  t.scratch = scratch ? pool_request(p, scratch, now(w), ROLE_SCRATCH) : NO_TENSOR;
  add_task(w, t);
}

static void park(scheduler *w, const lifetime *life, holding *held) {
  schedule *s = w->s;
  int tensor = held->tensor;
  *held = nowhere;
  if (life->waiting == WAIT_RECOMPUTED)
    return;
  if (life->narrowed)
    tensor = convert(w, TASK_NARROW, life, tensor);
  if (life->waiting == WAIT_IN_PLACE) {
    held->packed = tensor;
    return;
  }
  int64_t bytes = life->narrowed ? packed_bytes(life) : life->bytes;
  held->written = s->transfers.count;
  add_transfer(w, (plan_transfer){true, tensor, NULL, s->swap_bytes, bytes});
  s->swap_bytes += round_up(bytes, SWAP_BLOCK);
}

static void after_using_parameter(scheduler *w, const lifetime *life, holding *held, bool changed) {
  held->changed |= changed;
  if (life->waiting != WAIT_SWAPPED)
    return;
  if (changed)
    add_transfer(
        w, (plan_transfer){true, held->tensor, life->value->node->parameter, .bytes = life->bytes});
  if (w->position == life->last_use ||
      (w->position == life->wait_begins &&
       life->wait_ends - life->wait_begins >= SHORTEST_WAIT_OF_A_PARAMETER))
    held->tensor = NO_TENSOR;
}

/* Lets go of a value if its wait begins here, or if only recomputation could want it again. */
static void after_using(scheduler *w, const value *v, bool changed) {
  const lifetime *life = lifetime_of(w->all, v);
  holding *held = &w->held[v->lifetime];
  if (held->tensor == NO_TENSOR || life->is_result || stopped(w))
    return;
  if (node_is_leaf(life->value->node))
    after_using_parameter(w, life, held, changed);
  else if (life->last_use == w->position && w->position < w->all->forward_length)
    *held = nowhere;
  else if (life->wait_begins == w->position && (life->waiting != WAIT_IN_PLACE || life->narrowed))
    park(w, life, held);
}

static void forget_stepping_stones(scheduler *w, int first_task) {
  for (const task *t = w->s->tasks.items + first_task; t < w->s->tasks.items + now(w); t++)
    for (int slot = 0; t->phase == PHASE_RECOMPUTE && slot < t->node->output_count; slot++) {
      const value *v = &t->node->out[slot];
      const lifetime *life = lifetime_of(w->all, v);
      if (life->forgotten && life->waiting == WAIT_RECOMPUTED && life->wait_ends > w->position)
        w->held[v->lifetime] = nowhere;
    }
}

static void add_tasks(scheduler *w) {
  const flow *f = w->all->flow;
  schedule *s = w->s;
  for (int at = 0; at < f->order.count && !stopped(w); at++) {
    if (!w->all->nodes[at].runs)
      continue;
    const node *n = f->order.items[w->position = at];
    int first_task = now(w);
    run_node(w, n, n->phase);
    forget_stepping_stones(w, first_task);
    if (at < w->all->forward_length)
      s->forward_tasks = now(w);
    EACH_READ (i, w->all->nodes[at].reads)
      after_using(w, n->in[i], n->op->mutates >> i & 1);
    for (int slot = 0; slot < n->output_count; slot++)
      after_using(w, &n->out[slot], false);
  }
  for (int i = 0; i < f->results.count && !stopped(w); i++) {
    int tensor = fetch(w, f->results.items[i]);
    pool_extend(&s->pool, tensor, now(w));
    s->pool.failed |= !LIST_PUSH(s->results, tensor);
  }
}

moonlet_status schedule_build(schedule *s, const lifetimes *all, schedule_rules rules,
                              moonlet_error *error) {
  s->pool.tensors.count = s->tasks.count = s->outside.count = s->results.count =
      s->transfers.count = 0;
  s->pool.granule = rules.swaps ? SWAP_BLOCK : CACHE_LINE;
  s->swap_bytes = s->forward_tasks = 0;
  s->seconds = 0;
  s->obstacle = NULL;
  scheduler w = {s, all, NEW_ARRAY(holding, all->values.count)};
  if (!w.held)
    return out_of_memory(error);
  for (int i = 0; i < all->values.count; i++)
    w.held[i] = nowhere;
  add_tasks(&w);
  if (!stopped(&w))
    schedule_time_transfers(s, rules.look_ahead);
  if (!stopped(&w) && rules.reuse)
    schedule_work_in_place(s);
  free(w.held);
  return s->pool.failed ? out_of_memory(error) : MOONLET_OK;
}

void schedule_clear(schedule *s) {
  free(s->pool.tensors.items);
  free(s->tasks.items);
  free(s->outside.items);
  free(s->results.items);
  free(s->transfers.items);
}
