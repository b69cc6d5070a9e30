/* The kinds that a program has registered. */
#ifndef LAYERS_REGISTERED_H
#define LAYERS_REGISTERED_H

#include "layers/kind.h"

/* In order of registration; NULL past the last. A loss is among the functions too. */
const layer_kind *registered_kind(moonlet_catalogue catalogue, int index);

#endif
