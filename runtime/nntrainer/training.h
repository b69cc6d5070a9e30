/* NNTrainer's run: epochs of training and validation, and then a test. */
#ifndef NNTRAINER_TRAINING_H
#define NNTRAINER_TRAINING_H

#include "nntrainer/bin.h"
#include "nntrainer/twister.h"

/* A status for what NNTrainer reports as ML_ERROR_UNKNOWN. */
#define NN_NOT_READY ((moonlet_status)100)

/* Other threads may read these during a run. */
typedef struct {
  _Atomic double loss, accuracy; /* the second in percent, and 0 for training */
} nn_score;

typedef struct {
  nn_position position;
  nn_score scores[NN_MODES]; /* of each mode's last pass */
} nn_progress;

/* Orders a training file's samples. It starts as {0}, and lasts as long as its data set. */
typedef struct {
  twister stream;
  uint32_t epochs; /* that it has ordered */
} nn_shuffler;

/* Follows the description's present settings, and goes on from the position and the
 * optimizer's state only with `continue_train`. */
moonlet_status nn_train(const nn_description *description, const nn_network *network,
                        nn_progress *progress, nn_shuffler *shuffler, moonlet_error *error);

#endif
