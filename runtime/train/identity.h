/* What decides where a training run ends, so that a checkpoint is resumed only by its own run. */
#ifndef TRAIN_IDENTITY_H
#define TRAIN_IDENTITY_H

#include "base/json.h"
#include "train/run.h"

/* As JSON text, which the caller frees. It reads all of the data and the frozen weights. */
char *identity_of(json_work *j, moonlet_run *run);
/* Names the first difference. The optimizer's settings may instead be those of `later_optimizer`,
 * since a run can change them as it goes. */
moonlet_status identity_check(const char *saved, const cJSON *later_optimizer, const char *now,
                              moonlet_error *error);

#endif
