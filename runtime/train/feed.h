/* A batch that has been checked against a model and is ready for its plans. */
#ifndef TRAIN_FEED_H
#define TRAIN_FEED_H

#include "train/actions.h"
#include "train/plan_cache.h"

typedef struct {
  plan_key key;
  int64_t samples;
  const int64_t *sample_ids;
  moonlet_tensor *tensors[MAX_PLAN_FIELDS]; /* contiguous */
} feed;

/* Close it even after a failure. It allocates only to pack a tensor that is not contiguous. */
moonlet_status feed_open(feed *f, moonlet_model *model, plan_purpose purpose,
                         const moonlet_batch *batch, const int64_t *sample_ids,
                         moonlet_error *error);
void feed_close(feed *f);

/* Finds and binds the plan for `count` samples from `first`. */
moonlet_status feed_bind(const feed *f, moonlet_model *model, int64_t first, int64_t count,
                         plan **bound, moonlet_error *error);

/* Runs a bound plan's forward pass, and adds its losses to `result`. */
moonlet_status plan_run_forward(plan *p, const moonlet_model *model, batch_result *result,
                                moonlet_error *error);
moonlet_status plan_run_backward(plan *p, const moonlet_model *model, trainer *t,
                                 moonlet_error *error);
/* Writes the statistics and states of a run that has succeeded. */
void plan_commit(const plan *p);

#endif
