#ifndef OPS_LENGTH_MASK_H
#define OPS_LENGTH_MASK_H

#include "ops/builder.h"

/* For an N x T x F `x` and N lengths from 1 to T: N x T x 1, with 1 at real steps and 0 after. */
value *emit_length_mask(builder *b, value *x, value *lengths);

#endif
