/* Chooses what to recompute, and so gives a flow its schedule. */
#ifndef MEMORY_BUDGET_H
#define MEMORY_BUDGET_H

#include "memory/schedule.h"

typedef struct {
  bool reuse;
} budget;

/* Fills `s`, with its pool placed. */
moonlet_status budget_schedule(const flow *f, const budget *limits, schedule *s,
                               moonlet_error *error);

#endif
