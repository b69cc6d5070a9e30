/* A greedy descent: where the most is live, take the moves that free a byte for the least time, and
 * keep them if they help there and make no new peak. The path does not depend on the room, only
 * where it stops does; so its end is the smallest room that can be promised.
 *
 * Only a new schedule shows all that a move does, and building one is dear. So a forecast of the
 * live bytes picks many moves for one trial, and more after each trial that bears it out. */
#include "memory/search.h"

enum {
  POSITIONS_IN_ALL_TRIALS = 1 << 20,
  FEWEST_TRIALS = 256,
  FEWEST_MOVES_IN_A_STRIDE = 4,
  FEWEST_STRIDES = 16,
  PRUNING_TRIALS = 16,
  PRUNED_PLACEMENTS = 3,
  NOTABLE_SHARE_OF_TIME = 200
};

/* The bytes that a schedule holds, less those of the parameters that it sends away. */
typedef struct {
  int64_t *live; /* for each position */
  int64_t peak;
  int peak_at;
} usage;

typedef struct {
  int64_t room;
  schedule_rules rules;
  schedule *s;
  moonlet_error *error;
  moves moves;
  usage kept, tried;
  bool stale; /* `s` is that of a trial that was taken back */
  levels forecast;
  int64_t stride; /* how far below the peak the next trial aims; 0 for a single move */
  int trials_left;
} search;

static move *first_move(const search *h) {
  return h->moves.list.items;
}

static move *moves_end(const search *h) {
  return h->moves.list.items + h->moves.list.count;
}

static moonlet_status measure(search *h, usage *u) {
  schedule *s = h->s;
  TRY(schedule_build(s, h->moves.all, h->rules, h->error));
  *u = (usage){u->live, -NO_LEVEL, h->kept.peak_at};
  if (s->obstacle)
    return MOONLET_OK;
  int64_t *in_arena = pool_live_bytes(&s->pool, s->tasks.count);
  if (!in_arena)
    return out_of_memory(h->error);
  u->peak = -h->moves.sent;
  for (int at = 0; at < h->forecast.count; at++)
    u->live[at] = NO_LEVEL;
  for (int step = 0; step < s->tasks.count; step++) {
    int at = s->tasks.items[step].position;
    u->live[at] = max64(u->live[at], in_arena[step] - h->moves.sent);
    if (u->live[at] > u->peak)
      *u = (usage){u->live, u->live[at], at};
  }
  free(in_arena);
  return MOONLET_OK;
}

/* Ends a trial: keeps the moves that it changed, or changes them back. */
static void settle(search *h, bool keeps) {
  for (move *m = first_move(h); m < moves_end(h); m++) {
    if (keeps && m->kept != m->taken) {
      m->kept = m->taken;
      m->rise = 0;
    }
    move_set(&h->moves, m, m->kept);
  }
  h->stale = !keeps;
  if (keeps) {
    usage spare = h->kept;
    h->kept = h->tried;
    h->tried = spare;
    moves_survey(&h->moves, h->s, h->kept.live);
  }
}

static moonlet_status keep_if_within(search *h, int64_t highest, bool *kept) {
  h->trials_left--;
  TRY(measure(h, &h->tried));
  settle(h, *kept = h->tried.peak <= highest);
  return MOONLET_OK;
}

static bool clashes(const search *h, const move *m, int64_t highest) {
  return m->rise && h->kept.live[m->clash_at] + m->rise > highest;
}

/* Takes the cheapest moves that should bring every position down to `level`, and counts them. */
static int take_down_to(search *h, int64_t level) {
  int taken = 0;
  levels_set(&h->forecast, h->kept.live);
  for (move *m = first_move(h); m < moves_end(h); m++) {
    if (!move_is_open(m) || clashes(h, m, level))
      continue;
    interval relief = move_relief(&h->moves, m);
    if (levels_highest(&h->forecast, relief) > level) {
      move_set(&h->moves, m, true);
      levels_add(&h->forecast, relief, -m->bytes);
      taken++;
    }
  }
  return taken;
}

static moonlet_status try_stride(search *h, bool *helped) {
  int64_t held = h->kept.peak + h->moves.sendable; /* the arena, and parameters that may yet go */
  int64_t stride = min64(h->stride, held / FEWEST_STRIDES);
  int64_t level = h->kept.peak - stride;
  bool many = take_down_to(h, level) >= FEWEST_MOVES_IN_A_STRIDE;
  if (many && levels_highest(&h->forecast, (interval){0, NEVER}) <= level)
    TRY(keep_if_within(h, level + stride / 2, helped));
  else
    settle(h, false);
  h->stride = *helped ? 2 * stride : many ? stride / 4 : 0;
  return MOONLET_OK;
}

static move *cheapest_at_peak(const search *h) {
  for (move *m = first_move(h); m < moves_end(h); m++)
    if (move_is_open(m) && !clashes(h, m, h->kept.peak) &&
        interval_has(move_relief(&h->moves, m), h->kept.peak_at))
      return m;
  return NULL;
}

/* A peak in the backward pass may come from too long a run of recomputed values. */
static move *dearest_remade_at_peak(const search *h) {
  for (int i = h->moves.list.count - 1; i >= 0; i--) {
    move *m = first_move(h) + i;
    if (!clashes(h, m, h->kept.peak - 1) && move_has_remade(&h->moves, m, h->kept.peak_at))
      return m;
  }
  return NULL;
}

/* Takes it, or keeps its value again. That has to lower the peak, or the descent could circle. */
static moonlet_status try_move(search *h, move *m, bool *helped) {
  const usage *before = &h->kept, *after = &h->tried;
  int at = before->peak_at;
  int64_t highest = before->peak - m->taken;
  if (m->taken)
    moves_take_back(&h->moves, m->life);
  else
    move_set(&h->moves, m, true);
  h->trials_left--;
  TRY(measure(h, &h->tried));
  *helped = after->peak <= highest && after->live[at] < before->peak;
  if (*helped) {
    h->stride = m->taken ? FEWEST_MOVES_IN_A_STRIDE * m->bytes : 0;
  } else {
    m->clash_at = after->peak > highest ? after->peak_at : at;
    m->rise = max64(after->peak - before->live[m->clash_at], 1);
  }
  settle(h, *helped);
  return MOONLET_OK;
}

static moonlet_status descend_once(search *h, bool *helped) {
  for (*helped = false; !*helped && h->trials_left > 0;) {
    move *m;
    if (h->stride)
      TRY(try_stride(h, helped));
    else if ((m = cheapest_at_peak(h)) || (m = dearest_remade_at_peak(h)))
      TRY(try_move(h, m, helped));
    else
      break;
  }
  return MOONLET_OK;
}

static moonlet_status place(search *h, int64_t *needed) {
  if (h->stale)
    TRY(schedule_build(h->s, h->moves.all, h->rules, h->error));
  h->stale = false;
  TRY(pool_place(&h->s->pool, h->rules.reuse, h->error));
  *needed = h->s->pool.arena - h->moves.sent;
  return MOONLET_OK;
}

/* Takes back up to `most` moves before `*next` that the forecast has room for, and counts them. */
static int give_back(search *h, int64_t highest, int most, move **next) {
  int given = 0;
  levels_set(&h->forecast, h->kept.live);
  while (*next > first_move(h) && given < most) {
    move *m = --*next;
    interval relief = move_relief(&h->moves, m);
    if (m->taken && levels_highest(&h->forecast, relief) + m->bytes <= highest) {
      move_set(&h->moves, m, false);
      levels_add(&h->forecast, relief, m->bytes);
      given++;
    }
  }
  return given;
}

/* Takes back, dearest first, the moves that later ones made needless. The forecast misses some, so
 * those that cost much get a trial each. */
static moonlet_status prune_to(search *h, int64_t highest) {
  double notable = h->s->seconds / NOTABLE_SHARE_OF_TIME;
  move *unseen = moves_end(h);
  bool fits;
  for (int trial = 0, most = h->moves.list.count; trial < PRUNING_TRIALS; trial++) {
    move *next = unseen;
    int given = give_back(h, highest, most, &next);
    if (!given)
      break;
    TRY(keep_if_within(h, highest, &fits));
    unseen = fits || given == 1 ? next : unseen;
    most = fits ? 2 * given : (given + 1) / 2;
  }
  for (int i = h->moves.list.count - 1; i >= 0; i--) {
    move *m = first_move(h) + i;
    if (m->taken && m->seconds > notable) {
      move_set(&h->moves, m, false);
      TRY(keep_if_within(h, highest, &fits));
    }
  }
  return MOONLET_OK;
}

/* Placement may leave wider gaps after pruning. It then prunes less, and at last not at all. */
static moonlet_status prune(search *h, int64_t *needed) {
  int64_t peak = h->kept.peak, highest = h->room - (*needed - peak);
  for (move *m = first_move(h); m < moves_end(h); m++)
    m->fitted = m->taken;
  for (int placements = 0; placements < PRUNED_PLACEMENTS && highest >= peak; placements++) {
    TRY(prune_to(h, highest));
    TRY(place(h, needed));
    if (*needed <= h->room)
      return MOONLET_OK;
    highest = h->room - (*needed - h->kept.peak);
    for (move *m = first_move(h); m < moves_end(h); m++)
      move_set(&h->moves, m, m->fitted);
    TRY(measure(h, &h->tried));
    settle(h, true);
  }
  return place(h, needed);
}

static moonlet_status descend(search *h, int64_t *needed) {
  int64_t gaps = 0; /* what placement last added to the peak */
  for (bool helped = true, moved = false; helped; moved = true) {
    if (h->kept.peak + gaps / 2 <= h->room) {
      TRY(place(h, needed));
      if (*needed <= h->room)
        return moved ? prune(h, needed) : MOONLET_OK;
      gaps = *needed - h->kept.peak;
    }
    TRY(descend_once(h, &helped));
  }
  return place(h, needed);
}

static moonlet_status begin(search *h, move_kinds kinds) {
  lifetimes *all = h->moves.all;
  int positions = all->flow->order.count;
  h->trials_left = (int)max64(FEWEST_TRIALS, POSITIONS_IN_ALL_TRIALS / (positions + 1));
  h->kept.live = NEW_ARRAY(int64_t, positions);
  h->tried.live = NEW_ARRAY(int64_t, positions);
  if (!h->kept.live || !h->tried.live || !levels_new(&h->forecast, positions))
    return out_of_memory(h->error);
  TRY(measure(h, &h->kept));
  if (!moves_find(&h->moves, all, kinds, h->kept.peak))
    return out_of_memory(h->error);
  moves_survey(&h->moves, h->s, h->kept.live);
  return MOONLET_OK;
}

moonlet_status search_schedule(lifetimes *all, const budget *limits, search_method method,
                               schedule *s, int64_t *needed, moonlet_error *error) {
  search h = {limits->room, method.rules, s, error, {all}};
  moonlet_status status =
      begin(&h, (move_kinds){method.recomputes, method.swaps, limits->sends_parameters,
                             method.rules.look_ahead});
  if (status == MOONLET_OK)
    status = descend(&h, needed);
  moves_clear(&h.moves);
  free(h.kept.live);
  free(h.tried.live);
  free(h.forecast.tree);
  return status;
}
