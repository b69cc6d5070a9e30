#ifndef OPS_PRODUCT_H
#define OPS_PRODUCT_H

#include "ops/builder.h"

/* Over the last two axes, with the others broadcast. */
value *emit_matmul(builder *b, value *x, value *y);
/* x · weightᵀ + bias over the last axis of x. `bias` may be NULL. */
value *emit_linear(builder *b, value *x, value *weight, value *bias);
/* The gradient of emit_linear's weight, in concrete shapes. */
value *emit_weight_gradient(builder *b, value *dy, value *x);
/* Whether y is x · weightᵀ, with a matrix of any dtype. */
bool linear_factors(const value *y, value **x, value **weight);

#endif
