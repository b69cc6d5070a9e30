/* Makes a description's network ready to train. */
#ifndef NNTRAINER_COMPILE_H
#define NNTRAINER_COMPILE_H

#include "nntrainer/network.h"

/* Compiles the network's model with the description's settings, and for inference alone if that
 * has no optimizer. With `resume`, an optimizer that the model already has keeps its state.
 * `extra` may be NULL; its compile options, such as `memory`, stand in for the description's. */
moonlet_status nn_compile(const nn_description *description, const nn_network *network, bool resume,
                          const moonlet_option *extra, moonlet_error *error);

#endif
