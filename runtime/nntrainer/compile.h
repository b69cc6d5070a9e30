/* Makes a description's network ready to train. */
#ifndef NNTRAINER_COMPILE_H
#define NNTRAINER_COMPILE_H

#include "nntrainer/network.h"

/* Compiles the network's model with the description's settings and a new optimizer, or for
 * inference alone if it describes none. `extra` may be NULL; its compile options, such as `memory`,
 * stand in for the description's. */
moonlet_status nn_compile(const nn_description *description, const nn_network *network,
                          const moonlet_option *extra, moonlet_error *error);
/* Gives a compiled model and its optimizer the settings that may change between runs. The optimizer
 * keeps its state, and the model its plans unless they depend on a change. */
moonlet_status nn_follow_settings(const nn_description *description, const nn_network *network,
                                  moonlet_error *error);

#endif
