/* The ops that take a finished gradient out of a plan. */
#ifndef TRAIN_ACTIONS_H
#define TRAIN_ACTIONS_H

#include "train/optimizer.h"
#include "train/summation.h"

/* run_state.trainer */
typedef struct {
  const moonlet_optimizer *optimizer;
  double rate, gradient_scale;
  accumulation *gathered;
  bool rehearsal;  /* do the work, but change nothing */
  bool updated;    /* set once a weight or a gathered sum has changed */
  double own_norm; /* that the weights' own clip_norm applies to; 0 if none does */
  /* In a step that ranks share: */
  const double *counts; /* of each loss, over the whole batch */
  summation *sums;      /* while the gradients that it gathers are the step's last */
  bool in_users_order;  /* as accumulation has it */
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
/* If `call` is such an addition to a sum that holds nothing yet, that sum's memory. A gradient
 * that is made there needs no copying. */
void *empty_sum_for(const op_call *call);
extern const op op_all_reduce;
/* Lets a bucket, and those before it, be summed over the ranks, once `last` has been gathered. */
value *emit_all_reduce(builder *b, bucket which, value *last);
/* The trainer's count for a loss, whose own count and sum are given. */
value *emit_whole_count(builder *b, int loss, value *count, value *sum);
/* Contiguous, fp32, and in no parameter's memory, which another update might change. */
value *emit_own_gradient(builder *b, value *gradient);

#endif
