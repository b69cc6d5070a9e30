/* NNTrainer's .bin files: a network's weights, then perhaps Adam's state and a position. */
#ifndef NNTRAINER_BIN_H
#define NNTRAINER_BIN_H

#include "nntrainer/network.h"

/* The epoch that wrote the file, from 1, and the steps taken so far. */
typedef struct {
  uint32_t epoch, iteration;
} nn_position;

/* Gives a new network's weights the dtypes that reading the file will, so that a budget counts them
 * as that. It may drop their values. */
moonlet_status nn_bin_expect(const nn_network *network, const char *path, moonlet_error *error);
/* A file that does not fit the network is refused, and changes nothing. A compiled model's
 * optimizer takes the file's count of steps, and Adam its state or else zeros. `position` is zero
 * if the file has none. */
moonlet_status nn_bin_read(const nn_network *network, const char *path, nn_position *position,
                           moonlet_error *error);

/* `with_state` adds Adam's, if that is the model's optimizer and it has any. */
moonlet_status nn_bin_write(const nn_network *network, const char *path, nn_position position,
                            bool with_state, moonlet_error *error);

#endif
