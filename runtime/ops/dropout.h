#ifndef OPS_DROPOUT_H
#define OPS_DROPOUT_H

#include "ops/builder.h"

/* In training, zeroes each element with probability `rate` and scales the rest to keep the mean. */
value *emit_dropout(builder *b, value *x, double rate);
/* In training, adds normally distributed noise. */
value *emit_gaussian_noise(builder *b, value *x, double deviation);

#endif
