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
  double own_norm; /* that the weights' own clip_norm applies to; 0 if none does */
} trainer;

/* The factor that brings a norm down to a limit, as in PyTorch's clip_grad_norm_. */
static inline double clip_factor(double limit, double norm) {
  const double guard = 1e-6;
  return limit > 0 && norm > 0 && limit < norm + guard ? limit / (norm + guard) : 1;
}

/* Updates `weight`, a leaf. It is passed over in a run that binds `gradient` to NULL. */
value *emit_update(builder *b, moonlet_optimizer *optimizer, value *weight, value *gradient);
/* Adds to the trainer's accumulation, where the sum must have been reserved. */
value *emit_accumulate(builder *b, int group, int weight, value *gradient);
/* Contiguous, fp32, and in no parameter's memory, which another update might change. */
value *emit_own_gradient(builder *b, value *gradient);

#endif
