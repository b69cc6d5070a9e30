/* Moves part of a weight between NNTrainer's order and the model's, without a copy of the rest. */
#ifndef NNTRAINER_WEIGHT_ROWS_H
#define NNTRAINER_WEIGHT_ROWS_H

#include "nntrainer/network.h"

typedef enum { NN_TO_MODEL, NN_FROM_MODEL } nn_direction;

/* The model's axes in NNTrainer's order. The first counts rows. */
moonlet_shape nn_weight_rows(const nn_weight *weight);
/* `ours` is all of a weight or moment, and `theirs` its rows from `first` on, or all of a vector.
 * Both hold floats. */
void nn_weight_copy_rows(const nn_weight *weight, const moonlet_tensor *ours,
                         const moonlet_tensor *theirs, int64_t first, nn_direction direction);

#endif
