/* The statistics and states that `gradients` found but did not write. `apply` writes them, so that
 * the two together are a step. */
#ifndef TRAIN_HELD_EFFECTS_H
#define TRAIN_HELD_EFFECTS_H

#include "train/plan.h"

typedef struct {
  plan_effect effect;
  moonlet_tensor *values;
} held_effect;

typedef LIST(held_effect) held_effects;

/* Replaces them with those of a plan that has just run. */
moonlet_status held_effects_take(held_effects *held, const plan *p, moonlet_error *error);
/* Writes and forgets them. */
moonlet_status held_effects_commit(held_effects *held, moonlet_error *error);
void held_effects_drop(held_effects *held);

#endif
