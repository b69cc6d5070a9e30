/* A step in which each rank takes a share of the batch. */
#ifndef TRAIN_JOINT_STEP_H
#define TRAIN_JOINT_STEP_H

#include "base/meeting.h"
#include "kernels/threads.h"
#include "train/feed.h"

/* This rank's samples, of that many. One that has none takes the first, as a stand-in that adds
 * nothing, since it still has to be there for each collective. */
span share_of_batch(int64_t samples);

/* Adds the whole batch's gradients to those of `t`, and gives its loss and the plan that ran last.
 * Any failure is every rank's. */
moonlet_status gather_jointly(feed *f, moonlet_model *model, trainer *t, plan **p,
                              batch_result *result, moonlet_error *error);

/* Makes `result` that of all the ranks' samples, or fails on each if `status` has on one. */
moonlet_status pool_losses(meeting_topic topic, moonlet_status status, batch_result *result,
                           moonlet_error *error);

#endif
