/* Moves part of a weight between NNTrainer's order and the model's, without a copy of the rest. */
#ifndef NNTRAINER_WEIGHT_ROWS_H
#define NNTRAINER_WEIGHT_ROWS_H

#include "nntrainer/network.h"
#include "ops/parameter.h"

typedef enum { NN_TO_MODEL, NN_FROM_MODEL } nn_direction;

/* The model's axes in NNTrainer's order. The first counts rows. */
moonlet_shape nn_weight_rows(const nn_weight *weight);
/* `ours` is all of a weight or moment, and `theirs` its rows from `first` on, or all of a vector.
 * Both hold floats. */
void nn_weight_copy_rows(const nn_weight *weight, const moonlet_tensor *ours,
                         const moonlet_tensor *theirs, int64_t first, nn_direction direction);

parameter *nn_weight_parameter(const nn_network *network, const nn_weight *weight);

/* Values on their way into or out of the model, in NNTrainer's order. */
typedef struct {
  const nn_weight *weight;
  moonlet_dtype dtype; /* floats come in small pieces, and integers all at once, as f32 */
  nn_direction direction;
  /* Fills the next piece, or takes it. */
  moonlet_status (*handle)(void *context, const moonlet_tensor *piece, moonlet_error *error);
  void *context;
} nn_passage;

/* `p` is the weight's or a moment's. Without one, the pieces go nowhere. */
moonlet_status nn_weight_pass(const nn_passage *passage, parameter *p, moonlet_error *error);

#endif
