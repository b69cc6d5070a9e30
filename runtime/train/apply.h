/* Updates from gradients that were gathered first. */
#ifndef TRAIN_APPLY_H
#define TRAIN_APPLY_H

#include "train/actions.h"
#include "train/model.h"

/* Comes first in any update, since a custom schedule may use the model. It refreshes it too. */
moonlet_status model_next_rate(moonlet_model *model, double *rate, moonlet_error *error);
/* Counts an update that ended with `status`, or says that it was left half done. */
moonlet_status model_finish_update(moonlet_model *model, const trainer *t, moonlet_status status,
                                   moonlet_error *error);

/* Makes model->accumulation, if it has none that fits. */
moonlet_status model_start_accumulation(moonlet_model *model, moonlet_error *error);
/* Makes a sum for each trained weight. */
moonlet_status model_reserve_gradients(const moonlet_model *model, accumulation *a,
                                       moonlet_error *error);
/* Combines the groups and gives the factor for the result, clipping included. If a gradient is not
 * finite, it fails and forgets them all. */
moonlet_status model_gradient_scale(const moonlet_model *model, accumulation *a, double *scale,
                                    moonlet_error *error);
/* Updates the weights from the combined gradients, and forgets those. */
moonlet_status model_apply_gathered(moonlet_model *model, accumulation *a, double rate,
                                    double scale, moonlet_error *error);

#endif
