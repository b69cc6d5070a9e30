/* The few plans that a model ran last, and the memory and files that they share. */
#ifndef TRAIN_PLAN_CACHE_H
#define TRAIN_PLAN_CACHE_H

#include "train/held_effects.h"

enum { CACHED_PLANS = 8 };

typedef struct plan_cache {
  plan *plans[CACHED_PLANS]; /* the most recent first */
  uint64_t circumstances;
  void *arena;
  int64_t arena_bytes;
  held_effects held;

  /* Under mpirun: */
  bool splits_exactly; /* shares of a batch give what the whole would */
  uint64_t digest;     /* of the model, or 0 until it is needed */

  /* Under a budget: */
  int64_t room, usual_batch_bytes; /* what it leaves for the arena, beside a usual batch */
  swap_file *parameter_swap, *value_swap;
  mover *mover;
} plan_cache;

/* Whether all that its plans depend on is as it was. */
bool model_plans_hold(const moonlet_model *model);
/* Comes before any use of plans, or of model->piece. If something that they depend on has changed,
 * it drops them and meets the budget anew. */
moonlet_status model_refresh(moonlet_model *model, moonlet_error *error);
/* Lent until the next call. */
moonlet_status model_plan_for(moonlet_model *model, const plan_key *key, plan **found,
                              moonlet_error *error);
moonlet_status model_usual_plan(moonlet_model *model, plan **usual, moonlet_error *error);
/* Points a plan at the model's arena, which grows if it must, and at `inputs`. */
moonlet_status model_bind(moonlet_model *model, plan *p, void *const *inputs, moonlet_error *error);
void plan_cache_free(plan_cache *cache);

#endif
