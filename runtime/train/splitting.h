/* How the ranks divide a model's training. */
#ifndef TRAIN_SPLITTING_H
#define TRAIN_SPLITTING_H

#include "base/ranks.h"
#include "train/model.h"

/* Whether each rank takes a share of every batch, and whether each trains on data of its own. */
static inline bool model_splits(const moonlet_model *model) {
  return ranks_count() > 1 && model->loss_count && !model->settings.average_every;
}

static inline bool model_federates(const moonlet_model *model) {
  return ranks_count() > 1 && model->settings.average_every;
}

/* Fails, with the layer's name, unless shares of a batch give what the whole would. */
moonlet_status model_check_splitting(const moonlet_model *model, moonlet_error *error);

#endif
