/* Ranks that each train on data of their own, and average their weights every so many steps. */
#ifndef TRAIN_FEDERATION_H
#define TRAIN_FEDERATION_H

#include "train/model.h"

/* Before a step of this rank's own. `status` is that of what came before. */
moonlet_status federation_begin_step(moonlet_model *model, moonlet_status status,
                                     moonlet_error *error);
/* After it, with its status. Makes `result` that of all ranks, counts the step on each or on none,
 * and averages if that is due. */
moonlet_status federation_end_step(moonlet_model *model, moonlet_status status, int64_t samples,
                                   batch_result *result, moonlet_error *error);
/* Averages now, if any rank has trained since the last time. */
moonlet_status federation_average(moonlet_model *model, moonlet_status status,
                                  moonlet_error *error);

#endif
