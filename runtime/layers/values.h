/* How values cross between callers and a builder. */
#ifndef LAYERS_VALUES_H
#define LAYERS_VALUES_H

#include "layers/kind.h"

/* Runs kind_build on a caller's inputs. If the result may be a graph, tensors are copied first, so
 * that the caller can go on changing them. */
void values_build(builder *b, const layer_kind *kind, const void *settings, moonlet_layer *layer,
                  value *const *inputs, int count, moonlet_values *outputs);
/* `v`, or a copy if it is a tensor. */
value *values_snapshot(builder *b, value *v);
/* Closes the builder. On success the caller gets a reference to each output; else there are none.
 */
moonlet_status values_hand_over(builder *b, moonlet_values *outputs);
/* The same for one value. */
moonlet_status value_hand_over(builder *b, value *made, value **result);

#endif
