#ifndef OPS_EAGER_H
#define OPS_EAGER_H

#include "ops/node.h"

/* Computes a node whose inputs are all constants. The caller releases each result, even after a
 * failure. */
moonlet_status eager_compute(const node *n, moonlet_tensor *results[OP_MAX_OUTPUTS],
                             moonlet_error *error);

#endif
