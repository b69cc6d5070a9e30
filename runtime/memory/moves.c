#include "memory/moves.h"

enum { SMALLEST_SHARE = 2000 };

typedef struct {
  moves *found;
  move_kinds kinds;
  int64_t smallest;
  double *remake; /* for each value that the forward pass lets go, the time to make it again */
} finder;

bool is_recomputable(const lifetimes *all, const lifetime *life) {
  const node *maker = life->value->node;
  return !node_is_leaf(maker) && !life->is_result && maker->position < all->forward_length &&
         life->wait_ends != NEVER && life->wait_ends >= all->forward_length &&
         life->wait_begins < all->forward_length;
}

static bool offer(finder *f, move m) {
  return LIST_PUSH(f->found->list, m);
}

static bool add_parameter_move(finder *f, lifetime *life) {
  const parameter *p = life->value->node->parameter;
  bool can_go = f->kinds.swaps || (p->source && !life->is_changed);
  if (!f->kinds.sends_parameters || !can_go || life->waiting != WAIT_IN_PLACE || life->is_result ||
      life->last_use == NEVER || !parameter_may_leave(p) || life->value->type.paged ||
      life->bytes < f->smallest)
    return true;
  /* It helps at every position, which breaks ties with an activation of its size. */
  double transfers = 0.95 * (1 + (life->wait_ends != NEVER) + life->is_changed);
  double seconds = transfers * TRANSFER_EXPOSED * estimate_transfer_seconds(life->bytes);
  f->found->sendable += life->bytes;
  return offer(f, (move){MOVE_SWAP, life, {0, NEVER}, life->bytes, seconds});
}

/* A transfer that runs alongside holds its tensor at both ends of the wait. */
static interval between_transfers(const lifetimes *all, interval wait, double seconds) {
  for (double left = seconds; left > 0 && wait.from <= wait.to;)
    left -= all->nodes[wait.from++].seconds;
  for (double left = seconds; left > 0 && wait.from <= wait.to;)
    left -= all->nodes[wait.to--].seconds;
  return wait;
}

static bool add_swap_move(finder *f, lifetime *life, interval wait, int64_t bytes) {
  double seconds = estimate_transfer_seconds(bytes);
  if (!f->kinds.swaps || bytes < SWAP_BLOCK)
    return true;
  if (f->kinds.look_ahead)
    wait = between_transfers(f->found->all, wait, seconds);
  return offer(f, (move){MOVE_SWAP, life, wait, bytes, 2 * TRANSFER_EXPOSED * seconds});
}

static bool add_value_moves(finder *f, lifetime *life) {
  const lifetimes *all = f->found->all;
  const node *maker = life->value->node;
  double seconds = all->nodes[maker->position].seconds;
  EACH_READ (i, all->nodes[maker->position].reads)
    seconds += f->remake[maker->in[i]->lifetime];
  if (life->last_use < all->forward_length && !life->is_result)
    f->remake[life->value->lifetime] = seconds;
  if (life->is_result || life->wait_ends == NEVER || life->bytes < f->smallest)
    return true;
  int64_t bytes = life->narrowed ? life->bytes / 2 : life->bytes;
  interval wait = {life->wait_begins + 1, life->wait_ends - 1};
  if (f->kinds.recomputes && is_recomputable(all, life) &&
      !(offer(f, (move){MOVE_RECOMPUTE, life, wait, bytes, seconds}) &&
        offer(f, (move){MOVE_FORGET, life, wait, life->bytes, 3 * seconds})))
    return false;
  return add_swap_move(f, life, wait, bytes);
}

static bool add_lean_move(finder *f, int at) {
  const node_cost *cost = &f->found->all->nodes[at];
  int64_t freed = cost->scratch - cost->lean_scratch;
  return freed < f->smallest ||
         offer(f, (move){MOVE_LEAN, NULL, {at, NEVER}, freed, cost->seconds * (LEAN_SLOWDOWN - 1)});
}

/* Orders by the lowest bit first. Of a long run of like values, every other one is then recomputed
 * before any two neighbours are, which would have to be made again together. */
static int scattered(int first, int second) {
  int lowest = (first ^ second) & -(first ^ second);
  return (first & lowest) - (second & lowest);
}

static int by_price(const void *a, const void *b) {
  const move *first = a, *second = b;
  double difference =
      first->seconds / (double)first->bytes - second->seconds / (double)second->bytes;
  if (difference != 0)
    return difference > 0 ? 1 : -1;
  if (first->kind != second->kind)
    return (int)first->kind - (int)second->kind;
  return first->kind == MOVE_RECOMPUTE || first->kind == MOVE_FORGET
             ? scattered(first->reach.from, second->reach.from)
             : first->reach.from - second->reach.from;
}

bool moves_find(moves *found, lifetimes *all, move_kinds kinds, int64_t peak) {
  int values = all->values.count, positions = all->flow->order.count;
  *found = (moves){all, .chosen = NEW_ARRAY(uint8_t, values), .borrowed_at = NEW_ARRAY(int, values),
                   .fullest_run = NEW_ARRAY(int, positions)};
  finder f = {found, kinds, max64(peak / max64(SMALLEST_SHARE, 4 * (int64_t)values), CACHE_LINE),
              NEW_ARRAY(double, values)};
  bool good = found->chosen && found->borrowed_at && found->fullest_run && f.remake;
  for (lifetime *life = all->values.items; good && life < all->values.items + values; life++)
    if (life->value->node->parameter)
      good = add_parameter_move(&f, life);
    else if (!node_is_leaf(life->value->node))
      good = add_value_moves(&f, life);
  free(f.remake);
  for (int at = 0; good && at < positions; at++)
    good = add_lean_move(&f, at);
  if (found->list.count)
    qsort(found->list.items, (size_t)found->list.count, sizeof(move), by_price);
  return good;
}

void moves_clear(moves *ms) {
  for (int i = 0; i < ms->list.count; i++)
    move_set(ms, &ms->list.items[i], false);
  free(ms->list.items);
  free(ms->chosen);
  free(ms->borrowed_at);
  free(ms->fullest_run);
}

void move_set(moves *ms, move *m, bool taken) {
  if (m->taken == taken)
    return;
  m->taken = taken;
  if (m->kind == MOVE_LEAN) {
    ms->all->nodes[m->reach.from].lean = taken;
    return;
  }
  int chosen = ms->chosen[m->life - ms->all->values.items] ^= 1 << m->kind;
  m->life->waiting = chosen & 1 << MOVE_SWAP ? WAIT_SWAPPED
                     : chosen                ? WAIT_RECOMPUTED
                                             : WAIT_IN_PLACE;
  m->life->forgotten = chosen & 1 << MOVE_FORGET;
  if (m->life->value->node->parameter)
    ms->sent += taken ? m->bytes : -m->bytes;
}

void moves_take_back(moves *ms, const lifetime *life) {
  for (int i = 0; i < ms->list.count; i++)
    if (ms->list.items[i].life == life)
      move_set(ms, &ms->list.items[i], false);
}

bool move_is_open(const move *m) {
  return !m->taken && (!m->life || m->life->waiting == WAIT_IN_PLACE ||
                       (m->kind == MOVE_FORGET && m->life->waiting == WAIT_RECOMPUTED));
}

static void note_borrowed(moves *ms, const value *v, int at) {
  const lifetime *life = lifetime_of(ms->all, v);
  if (at > life->wait_begins && at < ms->borrowed_at[v->lifetime] && !life->value->node->parameter)
    ms->borrowed_at[v->lifetime] = at;
}

void moves_survey(moves *ms, const schedule *s, const int64_t *live) {
  for (int i = 0; i < ms->all->values.count; i++)
    ms->borrowed_at[i] = NEVER;
  for (int at = 0; at < ms->all->flow->order.count; at++)
    ms->fullest_run[at] = at;
  for (const task *t = s->tasks.items; t < s->tasks.items + s->tasks.count; t++) {
    if (t->phase != PHASE_RECOMPUTE)
      continue;
    const node *n = t->node;
    EACH_READ (i, ms->all->nodes[n->position].reads)
      note_borrowed(ms, n->in[i], t->position);
    for (int slot = 0; slot < n->output_count; slot++)
      note_borrowed(ms, &n->out[slot], t->position);
    if (live[t->position] > live[ms->fullest_run[n->position]])
      ms->fullest_run[n->position] = t->position;
  }
}

static int borrowed_at(const moves *ms, const move *m) {
  return ms->borrowed_at[m->life - ms->all->values.items];
}

static bool has_recompute_move(const moves *ms, const move *m) {
  return ms->chosen[m->life - ms->all->values.items] & 1 << MOVE_RECOMPUTE;
}

interval move_relief(const moves *ms, const move *m) {
  if (m->kind == MOVE_LEAN)
    return (interval){ms->fullest_run[m->reach.from], ms->fullest_run[m->reach.from]};
  int borrowed = borrowed_at(ms, m);
  if (m->kind != MOVE_FORGET)
    return (interval){m->reach.from, (int)min64(m->reach.to, borrowed - 1)};
  /* If nothing borrows the value, it does no more than the cheaper move. */
  return has_recompute_move(ms, m) || borrowed > m->reach.to ? (interval){borrowed, m->reach.to}
                                                             : m->reach;
}

bool move_has_remade(const moves *ms, const move *m, int at) {
  bool recomputes =
      m->kind == MOVE_RECOMPUTE || (m->kind == MOVE_FORGET && !has_recompute_move(ms, m));
  return m->taken && recomputes && at <= m->life->wait_ends &&
         at >= min64(borrowed_at(ms, m), m->life->wait_ends);
}
