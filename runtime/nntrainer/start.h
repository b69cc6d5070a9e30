/* A network's initial weights as NNTrainer draws them: from one stream, in the order and the
 * layouts of a .bin file. They are drawn apart from compiling, since a file often replaces them. */
#ifndef NNTRAINER_START_H
#define NNTRAINER_START_H

#include "nntrainer/network.h"
#include "nntrainer/twister.h"

typedef struct nn_start nn_start;

/* Takes over the random weights of a network that is not compiled, which are then zero until they
 * are drawn. free() releases it. */
moonlet_status nn_start_new(const nn_network *network, nn_start **start, moonlet_error *error);
/* Sets the stream's next numbers aside for it. */
void nn_start_reserve(nn_start *start, const nn_network *network, twister *stream);
moonlet_status nn_start_draw(const nn_start *start, const nn_network *network,
                             moonlet_error *error);

#endif
