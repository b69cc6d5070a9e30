/* The thread that moves tensors between the arena and files, one at a time and in order, while
 * the steps run. */
#ifndef EXEC_MOVER_H
#define EXEC_MOVER_H

#include "memory/schedule.h"

typedef struct mover mover;

typedef struct {
  const plan_transfer *transfers;
  void *const *addresses; /* for each transfer */
  const swap_file *swap;
} transfer_list;

moonlet_status mover_new(mover **made, moonlet_error *error);
/* These accept NULL. */
void mover_free(mover *m);
/* Drops the transfers that have not begun, but for writes of parameters, which have no other copy.
 * Then waits until none is under way. */
void mover_cancel(mover *m);

/* Takes a new list, of which nothing is allowed yet. */
moonlet_status mover_begin(mover *m, transfer_list list, moonlet_error *error);
/* Allows the first `allowed` transfers to run, and waits for the first `needed`. */
moonlet_status mover_advance(mover *m, int allowed, int needed, moonlet_error *error);

#endif
