/* The ops that take a finished gradient out of a plan. */
#ifndef TRAIN_ACTIONS_H
#define TRAIN_ACTIONS_H

#include "train/accumulation.h"
#include "train/optimizer.h"

/* run_state.trainer */
typedef struct {
  const moonlet_optimizer *optimizer;
  double rate, gradient_scale;
  accumulation *gathered;
  bool rehearsal; /* do the work, but change nothing */
  bool updated;   /* set once a weight or a gathered sum has changed */
} trainer;

/* Updates `weight`, a leaf. It is passed over in a run that binds `gradient` to NULL. */
value *emit_update(builder *b, moonlet_optimizer *optimizer, value *weight, value *gradient);
/* Adds to the trainer's accumulation, where the sum must have been reserved. */
value *emit_accumulate(builder *b, int group, int weight, value *gradient);
/* Contiguous, fp32, and in no parameter's memory, which another update might change. */
value *emit_own_gradient(builder *b, value *gradient);

#endif
