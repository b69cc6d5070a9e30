/* Makes sure that the ranks have the same model, before they train or evaluate it together. */
#ifndef TRAIN_ACCORD_H
#define TRAIN_ACCORD_H

#include "base/meeting.h"
#include "train/splitting.h"

typedef struct {
  meeting_topic topic;
  moonlet_status status; /* the model has been refreshed, if this is MOONLET_OK */
  uint64_t data;         /* a digest */
  int64_t samples;
  double rate; /* of the step, which a schedule may have given */
} proposal;

typedef struct {
  bool alone;           /* an evaluation that the others have no part in */
  bool same_data;       /* bit for bit */
  bool settled;         /* weights were compared, and may have moved: plans need binding again */
  int64_t most_samples; /* that a rank proposed */
} accord;

/* Ranks that differ in model or settings are refused, or evaluate alone, as do those that share
 * batches and differ in data. The first time, and after weights have been set, every rank takes
 * rank 0's weights and seed. */
moonlet_status model_reach_accord(moonlet_model *model, proposal own, accord *reached,
                                  moonlet_error *error);
/* After a change to the weights that every rank has made alike. */
void model_keep_accord(moonlet_model *model);

#endif
