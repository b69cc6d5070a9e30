/* NNTrainer's .dat files: records of float32, with every input and then every label. */
#ifndef NNTRAINER_DAT_H
#define NNTRAINER_DAT_H

#include "moonlet/data.h"
#include "nntrainer/network.h"

/* Refuses a file whose records are not of the network's width. A large file streams. */
moonlet_status nn_dat_open(const nn_network *network, const char *path, moonlet_dataset **data,
                           moonlet_error *error);
/* Whether the file of each source that has one can be read. */
moonlet_status nn_dat_check(const nn_source *sources, int count, moonlet_error *error);

/* Field `index` of a sample, counting the inputs and then the labels, with a batch axis. */
moonlet_shape nn_field_shape(const nn_network *network, int index, int64_t batch);

#endif
