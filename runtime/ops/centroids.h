#ifndef OPS_CENTROIDS_H
#define OPS_CENTROIDS_H

#include "ops/builder.h"

/* Minus the distance from each row of x to each class's centroid. Both statistics learn from the
 * labels of training steps. */
value *emit_centroid_scores(builder *b, value *x, value *centroids, value *counts);

#endif
