/* What decides where a training run ends, so that a checkpoint is resumed only by its own run. */
#ifndef TRAIN_IDENTITY_H
#define TRAIN_IDENTITY_H

#include "base/json.h"
#include "train/run.h"

/* As JSON text, which the caller frees. It reads all of the data and the frozen weights. */
char *identity_of(json_work *j, moonlet_run *run);
/* The member "settings", which a run may change as it goes. */
void identity_put_settings(json_work *j, cJSON *root, const moonlet_run *run);
/* Names the first difference. `latest` has the "settings" and "optimizer" of the last save. */
moonlet_status identity_check(const char *saved, const cJSON *latest, const char *now,
                              moonlet_error *error);

#endif
