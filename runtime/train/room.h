/* Where a model's bytes go, and how it keeps within its budget. */
#ifndef TRAIN_ROOM_H
#define TRAIN_ROOM_H

#include "train/plan_cache.h"

/* What is in memory beside the arena. */
typedef struct {
  int64_t weights, optimizer, batch;
  int64_t away; /* weights and optimizer state that stay in files */
} footprint;

/* With a batch of `key`'s kind. Parameters in `leaving`, which may be NULL, count as away. */
footprint model_footprint(const moonlet_model *model, const plan_key *key,
                          const pointer_map *leaving);

static inline int64_t footprint_total(footprint f) {
  return f.weights + f.optimizer + f.batch;
}

/* Chooses the size of micro-batches and the parameters to keep in files, so that the usual step is
 * fastest within the budget. `usual` gets its plan, or NULL if that is still to be made. */
moonlet_status model_meet_budget(moonlet_model *model, plan **usual, moonlet_error *error);
/* Fails if a later plan, for other sizes, cannot keep to the budget. */
moonlet_status model_check_room(const moonlet_model *model, const plan *p, moonlet_error *error);

/* Calls `visit` on each weight and each moment that exists. */
void model_each_parameter(const moonlet_model *model, void (*visit)(parameter *p, void *context),
                          void *context);

#endif
