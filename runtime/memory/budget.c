#include "memory/budget.h"

#include "memory/search.h"

/* Smaller values are statistics and the like, where precision counts for more than bytes. */
enum { FEWEST_NARROWED_ELEMENTS = 1024, FEWEST_FREELY_RECOMPUTED_BYTES = 256 << 10 };
/* Without a budget, the share of a step that may go on recomputation. Cheap ops take up to three
 * times their estimate. */
#define FREE_SHARE 0.005

static bool is_narrowable(const lifetimes *all, const lifetime *life) {
  const value *v = life->value;
  return is_recomputable(all, life) && v->type.dtype == MOONLET_F32 &&
         !(v->node->op->exact_outputs >> v->slot & 1) &&
         operand_count(&v->type) >= FEWEST_NARROWED_ELEMENTS;
}

/* Only what waits through work of its own size: the last layer's output is not worth it. */
static moonlet_status choose_narrowing(lifetimes *all, moonlet_error *error) {
  int count = all->flow->order.count;
  double *elapsed = NEW_ARRAY(double, count + 1), idle = estimate_seconds(0, 0);
  if (!elapsed)
    return out_of_memory(error);
  for (int at = 0; at < count; at++)
    elapsed[at + 1] =
        elapsed[at] + (all->nodes[at].seconds > idle ? all->nodes[at].seconds - idle : 0);
  for (lifetime *life = all->values.items; life < all->values.items + all->values.count; life++)
    life->narrowed =
        is_narrowable(all, life) && elapsed[life->wait_ends] - elapsed[life->wait_begins + 1] >
                                        estimate_seconds(0, life->bytes) - idle;
  free(elapsed);
  return MOONLET_OK;
}

/* Whether it is one cheap op away from values that wait at least as long. */
static bool is_nearly_free(const lifetimes *all, const lifetime *life) {
  const node *maker = life->value->node;
  if (!is_recomputable(all, life) || !(maker->op->flags & OP_CHEAP) ||
      life->bytes < FEWEST_FREELY_RECOMPUTED_BYTES)
    return false;
  for (int i = 0; i < NODE_INPUTS; i++) {
    const lifetime *source = node_reads(maker, i) ? lifetime_of(all, maker->in[i]) : NULL;
    if (source && !node_is_leaf(source->value->node) && source->last_use < life->wait_ends)
      return false;
  }
  return true;
}

static moonlet_status schedule_freely(lifetimes *all, schedule_rules rules, schedule *s,
                                      moonlet_error *error) {
  double allowance = 0;
  for (int at = 0; at < all->flow->order.count; at++)
    allowance += FREE_SHARE * all->nodes[at].seconds;
  for (lifetime *life = all->values.items;
       rules.reuse && life < all->values.items + all->values.count; life++) {
    double seconds = all->nodes[life->value->node->position].seconds;
    if (seconds <= allowance && is_nearly_free(all, life)) {
      life->waiting = WAIT_RECOMPUTED;
      allowance -= seconds;
    }
  }
  do {
    if (s->obstacle)
      s->obstacle->waiting = WAIT_IN_PLACE;
    TRY(schedule_build(s, all, rules, error));
  } while (s->obstacle);
  return pool_place(&s->pool, rules.reuse, error);
}

static moonlet_status schedule_within(lifetimes *all, const budget *limits, schedule_rules rules,
                                      schedule *s, moonlet_error *error) {
  bool reads_files = false;
  for (int i = 0; i < all->values.count; i++) {
    const parameter *p = all->values.items[i].value->node->parameter;
    reads_files |= p && (p->away || p->source);
  }
  /* From the fastest to the smallest. The last two serve models too small for a file to help. */
  const search_method methods[] = {
      {{rules.reuse, true, true}, true, true},
      {{rules.reuse, true, false}, false, true},
      {rules, true, false},
      {{rules.reuse, rules.swaps, false}, true, false},
  };
  int best = limits->swap ? 0 : 2, last = NOT_FOUND;
  int64_t least = INT64_MAX, needed;
  for (int i = best; i < (reads_files ? 4 : 3) && least > limits->room; i++) {
    TRY(search_schedule(all, limits, methods[last = i], s, &needed, error));
    best = needed < least ? i : best;
    least = min64(least, needed);
  }
  return best == last ? MOONLET_OK : search_schedule(all, limits, methods[best], s, &needed, error);
}

/* A table that is only read in parts is sent away whatever the search does, so its room is free. */
static moonlet_status add_room_of_tables(const lifetimes *all, int64_t *room,
                                         moonlet_error *error) {
  pointer_map counted = {0};
  bool good = true;
  for (int paged = 0; paged < 2; paged++)
    for (int i = 0; good && i < all->values.count; i++) {
      const lifetime *life = &all->values.items[i];
      const parameter *p = life->value->node->parameter;
      if (!p || p->away || life->last_use == NEVER || (life->value->type.paged != NULL) != paged ||
          pointer_map_get(&counted, p) != NOT_FOUND)
        continue;
      *room += paged ? parameter_bytes(p) : 0;
      good = pointer_map_set(&counted, p, 0);
    }
  pointer_map_clear(&counted);
  return good ? MOONLET_OK : out_of_memory(error);
}

static moonlet_status choose(lifetimes *all, const budget *limits, schedule *s,
                             moonlet_error *error) {
  schedule_rules rules = {limits->reuse, false, true};
  for (int i = 0; i < all->values.count; i++) {
    const parameter *p = all->values.items[i].value->node->parameter;
    rules.swaps |= p && p->away && p->swap;
  }
  if (limits->narrows)
    TRY(choose_narrowing(all, error));
  if (!limits->limited)
    return schedule_freely(all, rules, s, error);
  budget wider = *limits;
  if (limits->sends_parameters)
    TRY(add_room_of_tables(all, &wider.room, error));
  TRY(schedule_within(all, &wider, rules, s, error));
  /* Another plan has set this room, and may have been luckier with its gaps. */
  bool room_is_set = !limits->sends_parameters;
  return room_is_set && rules.reuse ? pool_squeeze(&s->pool, limits->room, error) : MOONLET_OK;
}

moonlet_status budget_schedule(const flow *f, const budget *limits, schedule *s,
                               moonlet_error *error) {
  lifetimes all;
  moonlet_status status = lifetimes_find(f, &all, error);
  if (status == MOONLET_OK)
    status = choose(&all, limits, s, error);
  lifetimes_clear(&all);
  return status;
}
