/* Terms that layers add to the loss. */
#ifndef OPS_ADDED_LOSS_H
#define OPS_ADDED_LOSS_H

#include "ops/builder.h"

/* Gives its first input. Its second is only there to be part of the graph. */
extern const op op_carry;

/* Adds the mean of `term` to the loss of any model that holds the result: see emit_carrying. */
value *emit_added_loss(builder *b, value *term);
/* `x`, in a form that brings `added` into any graph that it is part of. */
value *emit_carrying(builder *b, value *x, value *added);

/* For `lower`, in an op with OP_ADDS_LOSS: the mean of `term` counts in the plan's loss. */
void builder_add_to_loss(builder *b, value *term);

#endif
