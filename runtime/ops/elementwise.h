/* Ops that compute each element from the same place in their inputs, with broadcasting. */
#ifndef OPS_ELEMENTWISE_H
#define OPS_ELEMENTWISE_H

#include "ops/builder.h"

/* op_clamp is relu and relu6 too. Its gradient is op_clamp_grad(dy, y), with the same settings:
 * dy where low < y < high, else 0. Reading y rather than x lets the clamp become an epilogue. */
extern const op op_add, op_sub, op_mul, op_div, op_clamp, op_clamp_grad;

typedef struct {
  double low, high;
} clamp_settings;

/* Any elementwise function in the catalogue that takes no options, by name: "exp", "gt", ... */
value *emit_unary(builder *b, const char *name, value *x);
value *emit_binary(builder *b, const char *name, value *x, value *y);
value *emit_add(builder *b, value *x, value *y);
value *emit_sub(builder *b, value *x, value *y);
value *emit_mul(builder *b, value *x, value *y);
value *emit_div(builder *b, value *x, value *y);
value *emit_scale(builder *b, value *x, double factor);
value *emit_clamp(builder *b, value *x, double low, double high);
value *emit_where(builder *b, value *condition, value *yes, value *no);
/* x itself if it has that dtype. */
value *emit_cast(builder *b, value *x, moonlet_dtype dtype);

/* Fusion. If one pass can compute `consumer` together with `producer`, which makes some of its
 * inputs and has no other reader, gives that pass's output; else NULL. Both are OP_ELEMENTWISE. */
value *elementwise_fuse(builder *b, const node *producer, const node *consumer);

#endif
