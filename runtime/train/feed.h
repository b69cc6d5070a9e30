/* A batch that has been checked against a model and is ready for its plans. */
#ifndef TRAIN_FEED_H
#define TRAIN_FEED_H

#include "train/actions.h"
#include "train/plan_cache.h"

typedef struct {
  plan_key key;
  int64_t samples;
  int64_t offset, whole; /* where they start in the whole batch, and its samples */
  bool has_met;          /* the other ranks, which from then on share each failure */
  const int64_t *sample_ids;
  moonlet_tensor *tensors[MAX_PLAN_FIELDS]; /* contiguous, but for those that have `chunks` */
  moonlet_tensor *chunks[MAX_PLAN_FIELDS];  /* room to pack a part of what is predicted from */
} feed;

/* Close it even after a failure. It allocates only to pack a tensor that is not contiguous. */
moonlet_status feed_open(feed *f, moonlet_model *model, plan_purpose purpose,
                         const moonlet_batch *batch, const int64_t *sample_ids,
                         moonlet_error *error);
void feed_close(feed *f);

/* Finds and binds the plan for `count` samples from `first`. */
moonlet_status feed_bind(const feed *f, moonlet_model *model, int64_t first, int64_t count,
                         plan **bound, moonlet_error *error);

moonlet_status plan_run_steps(plan *p, const moonlet_model *model, int begin, int end,
                              moonlet_error *error);
void plan_add_losses(const plan *p, batch_result *result);
/* Runs a bound plan's forward pass, and adds its losses to `result`. */
moonlet_status plan_run_forward(plan *p, const moonlet_model *model, batch_result *result,
                                moonlet_error *error);
/* For one who runs the backward steps singly. */
void plan_begin_backward(plan *p, trainer *t);
moonlet_status plan_run_backward(plan *p, const moonlet_model *model, trainer *t,
                                 moonlet_error *error);
/* Of the loss, and the statistics that a forward pass has found. */
moonlet_status plan_check_finite(const plan *p, const batch_result *result, moonlet_error *error);
/* Fails if a step with this plan would change nothing. */
moonlet_status plan_expect_change(const plan *p, moonlet_error *error);
/* Writes the statistics and states of a run that has succeeded. */
void plan_commit(const plan *p);

#endif
