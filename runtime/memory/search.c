/* A greedy descent: at the position where the most is live, take the move that frees a byte for the
 * least time, and keep it if it helps there and makes no new peak. The path does not depend on the
 * room, only where it stops does; so its end is the smallest room that can be promised. */
#include "memory/search.h"

enum {
  UNTRIED = -1,
  MOVES_FOR_ONE_AT_A_TIME = 256,
  TRIALS_FOR_EACH_MOVE = 8,
  SMALLEST_SHARE = 2000
};

typedef enum { MOVE_LEAN, MOVE_RECOMPUTE, MOVE_FORGET, MOVE_SWAP } move_kind;

typedef struct {
  move_kind kind;
  lifetime *life; /* NULL for MOVE_LEAN, whose node is at `from` */
  int from, to;   /* the positions that it can help, inclusive */
  int64_t bytes;
  double seconds;
  bool taken, kept;
  int refused_at;
} move;

typedef struct {
  lifetimes *all;
  const budget *limits;
  search_method method;
  schedule *s;
  moonlet_error *error;
  LIST(move) moves; /* the cheapest first */
  int64_t sent;     /* bytes of parameters sent away */
  int64_t *live;    /* for each position, less `sent` */
  int64_t peak;
  int peak_at;
  int trials_left;
} search;

bool is_recomputable(const lifetimes *all, const lifetime *life) {
  const node *maker = life->value->node;
  return !node_is_leaf(maker) && !life->is_result && maker->position < all->forward_length &&
         life->wait_ends != NEVER && life->wait_ends >= all->forward_length &&
         life->wait_begins < all->forward_length;
}

static bool add_parameter_move(search *h, lifetime *life, int64_t smallest) {
  const parameter *p = life->value->node->parameter;
  bool can_go = h->method.swaps || (p->source && !life->is_changed);
  if (!h->limits->sends_parameters || !can_go || life->waiting != WAIT_IN_PLACE ||
      life->is_result || life->last_use == NEVER || !parameter_may_leave(p) ||
      life->value->type.paged || life->bytes < smallest)
    return true;
  /* It helps at every position, which breaks ties with an activation of its size. */
  double transfers = 0.95 * (1 + (life->wait_ends != NEVER) + life->is_changed);
  return LIST_PUSH(h->moves,
                   (move){MOVE_SWAP, life, 0, NEVER, life->bytes,
                          transfers * TRANSFER_EXPOSED * estimate_transfer_seconds(life->bytes)});
}

/* `remake` has, for each earlier value that the forward pass lets go, the time to make it again. */
static bool add_value_moves(search *h, lifetime *life, double *remake, int64_t smallest) {
  const node *maker = life->value->node;
  double seconds = h->all->nodes[maker->position].seconds;
  for (int i = 0; i < NODE_INPUTS; i++)
    seconds += node_reads(maker, i) ? remake[maker->in[i]->lifetime] : 0;
  if (life->last_use < h->all->forward_length && !life->is_result)
    remake[life->value->lifetime] = seconds;
  if (life->is_result || life->wait_ends == NEVER || life->bytes < smallest)
    return true;
  int64_t bytes = life->narrowed ? life->bytes / 2 : life->bytes;
  move m = {MOVE_RECOMPUTE, life, life->wait_begins + 1, life->wait_ends - 1, bytes, seconds};
  move again = {MOVE_FORGET, life,        (int)max64(m.from, h->all->forward_length),
                m.to,        life->bytes, 3 * seconds};
  if (h->method.recomputes && is_recomputable(h->all, life) &&
      !(LIST_PUSH(h->moves, m) && LIST_PUSH(h->moves, again)))
    return false;
  m.kind = MOVE_SWAP;
  m.seconds = 2 * TRANSFER_EXPOSED * estimate_transfer_seconds(bytes);
  return !h->method.swaps || bytes < SWAP_BLOCK || LIST_PUSH(h->moves, m);
}

static int by_price(const void *a, const void *b) {
  const move *first = a, *second = b;
  double difference =
      first->seconds / (double)first->bytes - second->seconds / (double)second->bytes;
  return difference != 0 ? (difference > 0) - (difference < 0) : first->from - second->from;
}

static bool list_moves(search *h) {
  lifetimes *all = h->all;
  int64_t smallest =
      max64(h->peak / max64(SMALLEST_SHARE, 4 * (int64_t)all->values.count), CACHE_LINE);
  double *remake = NEW_ARRAY(double, all->values.count);
  bool good = remake;
  for (lifetime *life = all->values.items; good && life < all->values.items + all->values.count;
       life++)
    if (life->value->node->parameter)
      good = add_parameter_move(h, life, smallest);
    else if (!node_is_leaf(life->value->node))
      good = add_value_moves(h, life, remake, smallest);
  free(remake);
  for (int at = 0; good && at < all->flow->order.count; at++) {
    node_cost *node = &all->nodes[at];
    int64_t freed = node->scratch - node->lean_scratch;
    /* A forward node may be at the peak again when it is recomputed. */
    int until = at < all->forward_length ? NEVER : at;
    good = freed < smallest || LIST_PUSH(h->moves, (move){MOVE_LEAN, NULL, at, until, freed,
                                                          node->seconds * (LEAN_SLOWDOWN - 1)});
  }
  for (int i = 0; i < h->moves.count; i++)
    h->moves.items[i].refused_at = UNTRIED;
  if (h->moves.count)
    qsort(h->moves.items, (size_t)h->moves.count, sizeof(move), by_price);
  return good;
}

static void set_move(search *h, move *m, bool taken) {
  if (m->taken == taken)
    return;
  m->taken = taken;
  if (m->kind == MOVE_LEAN)
    h->all->nodes[m->from].lean = taken;
  else if (m->kind == MOVE_FORGET)
    m->life->forgotten = taken;
  else
    m->life->waiting = !taken                 ? WAIT_IN_PLACE
                       : m->kind == MOVE_SWAP ? WAIT_SWAPPED
                                              : WAIT_RECOMPUTED;
  if (m->life && m->life->value->node->parameter)
    h->sent += taken ? m->bytes : -m->bytes;
}

static moonlet_status measure(search *h) {
  schedule *s = h->s;
  TRY(schedule_build(s, h->all, h->method.rules, h->error));
  h->peak = INT64_MAX;
  if (s->obstacle)
    return MOONLET_OK;
  int64_t *in_arena = pool_live_bytes(&s->pool, s->tasks.count);
  if (!in_arena)
    return out_of_memory(h->error);
  h->peak = -h->sent;
  for (int step = 0; step < s->tasks.count; step++) {
    int at = s->tasks.items[step].position;
    int64_t live = in_arena[step] - h->sent;
    h->live[at] = step && s->tasks.items[step - 1].position == at ? max64(h->live[at], live) : live;
    if (live > h->peak) {
      h->peak = live;
      h->peak_at = at;
    }
  }
  free(in_arena);
  return MOONLET_OK;
}

static bool is_open(const search *h, const move *m, int at) {
  if (m->taken || m->refused_at == at || at < m->from || at > m->to)
    return false;
  if (m->life)
    return m->life->waiting == (m->kind == MOVE_FORGET ? WAIT_RECOMPUTED : WAIT_IN_PLACE);
  for (const task *t = h->s->tasks.items; t < h->s->tasks.items + h->s->tasks.count; t++)
    if (t->position == at && t->node->position == m->from)
      return true;
  return false;
}

/* Keeps the moves that differ from `kept` if the trial went well, and else takes them back. */
static moonlet_status judge(search *h, bool strictly, bool *helped) {
  int at = h->peak_at;
  int64_t peak = h->peak;
  h->trials_left--;
  TRY(measure(h));
  *helped = h->peak <= peak - strictly && h->live[at] < peak;
  for (move *m = h->moves.items; m < h->moves.items + h->moves.count; m++) {
    if (m->taken != m->kept)
      m->refused_at = at;
    if (*helped)
      m->kept = m->taken;
    set_move(h, m, m->kept);
  }
  return *helped ? MOONLET_OK : measure(h);
}

/* Long graphs try several moves at once, so that the search stays near linear. */
static int take_cheapest(search *h) {
  int wanted = 1 + h->moves.count / MOVES_FOR_ONE_AT_A_TIME, taken = 0;
  for (move *m = h->moves.items; m < h->moves.items + h->moves.count && taken < wanted; m++)
    if (is_open(h, m, h->peak_at)) {
      set_move(h, m, true);
      taken++;
    }
  return taken;
}

/* A peak in the backward pass may come from too long a run of recomputed values. */
static bool keep_one_again(search *h) {
  for (move *m = h->moves.items + h->moves.count; m-- > h->moves.items;)
    if (m->taken && m->kind == MOVE_RECOMPUTE && m->refused_at != h->peak_at &&
        h->peak_at >= h->all->forward_length && m->to + 1 >= h->peak_at) {
      set_move(h, m, false);
      return true;
    }
  return false;
}

static moonlet_status descend_once(search *h, bool *helped) {
  for (*helped = false; !*helped && h->trials_left > 0;) {
    bool forward = take_cheapest(h) > 0;
    if (!forward && !keep_one_again(h))
      break;
    TRY(judge(h, !forward, helped));
  }
  return MOONLET_OK;
}

static moonlet_status place(search *h, int64_t *needed) {
  TRY(pool_place(&h->s->pool, h->method.rules.reuse, h->error));
  *needed = h->s->pool.arena - h->sent;
  return MOONLET_OK;
}

/* Takes back, dearest first, the moves that later ones made needless. */
static moonlet_status prune(search *h, int64_t *needed) {
  int64_t highest = h->limits->room - (*needed - h->peak);
  int trials = TRIALS_FOR_EACH_MOVE * MOVES_FOR_ONE_AT_A_TIME / 4;
  for (move *m = h->moves.items + h->moves.count; m-- > h->moves.items && trials > 0;)
    if (m->taken) {
      trials--;
      set_move(h, m, false);
      TRY(measure(h));
      set_move(h, m, h->peak > highest);
    }
  TRY(measure(h));
  TRY(place(h, needed));
  if (*needed <= h->limits->room)
    return MOONLET_OK;
  for (move *m = h->moves.items; m < h->moves.items + h->moves.count; m++)
    set_move(h, m, m->kept);
  TRY(measure(h));
  return place(h, needed);
}

static moonlet_status descend(search *h, int64_t *needed) {
  TRY(measure(h));
  if (!list_moves(h))
    return out_of_memory(h->error);
  h->trials_left = TRIALS_FOR_EACH_MOVE * (int)min64(h->moves.count, MOVES_FOR_ONE_AT_A_TIME);
  int64_t gaps = 0; /* what placement last added to the peak */
  for (bool helped = true, moved = false; helped; moved = true) {
    if (h->peak + gaps / 2 <= h->limits->room) {
      TRY(place(h, needed));
      if (*needed <= h->limits->room)
        return moved ? prune(h, needed) : MOONLET_OK;
      gaps = *needed - h->peak;
    }
    TRY(descend_once(h, &helped));
  }
  return place(h, needed);
}

moonlet_status search_schedule(lifetimes *all, const budget *limits, search_method method,
                               schedule *s, int64_t *needed, moonlet_error *error) {
  search h = {all, limits, method, s, error, .live = NEW_ARRAY(int64_t, all->flow->order.count)};
  moonlet_status status = h.live ? descend(&h, needed) : out_of_memory(error);
  for (int i = 0; i < h.moves.count; i++)
    set_move(&h, &h.moves.items[i], false);
  free(h.moves.items);
  free(h.live);
  return status;
}
