/* Chooses what to recompute, narrow and swap, and so gives a flow its schedule. */
#ifndef MEMORY_BUDGET_H
#define MEMORY_BUDGET_H

#include "memory/schedule.h"

typedef struct {
  bool limited;
  int64_t
      room; /* for the arena. It grows by each parameter that is sent away, and may start below 0 */
  bool reuse;
  bool narrows;          /* what the backward pass reads of the forward waits in 16 bits */
  bool swap;             /* there is a swap file */
  bool sends_parameters; /* more of them may be sent away */
} budget;

/* Fills `s`, with its pool placed. If that takes more room than there is, it takes the least that
 * the search can reach, and asking for that much succeeds. */
moonlet_status budget_schedule(const flow *f, const budget *limits, schedule *s,
                               moonlet_error *error);

#endif
