/* The search for the cheapest choices that bring a schedule within its room. */
#ifndef MEMORY_SEARCH_H
#define MEMORY_SEARCH_H

#include "memory/budget.h"
#include "memory/moves.h"

typedef struct {
  schedule_rules rules;
  bool recomputes, swaps;
} search_method;

/* Starts from the choices in `all` and leaves them as they were. `needed` gets the room that
 * the schedule takes. */
moonlet_status search_schedule(lifetimes *all, const budget *limits, search_method method,
                               schedule *s, int64_t *needed, moonlet_error *error);

#endif
