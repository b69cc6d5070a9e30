/* What a pass over a data set does with the other ranks. */
#ifndef TRAIN_JOINT_RUN_H
#define TRAIN_JOINT_RUN_H

#include "train/run.h"

/* Meets the others, and decides the samples of the pass. `status` is that of preparing it. */
moonlet_status run_join_ranks(moonlet_run *run, moonlet_status status, moonlet_error *error);
/* Ends an evaluation that is `pooled`, with the totals of all the ranks. */
moonlet_status run_pool_results(moonlet_run *run, moonlet_status status, moonlet_error *error);

#endif
