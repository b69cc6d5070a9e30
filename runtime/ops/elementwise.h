/* Ops that compute each element from the same place in their inputs, with broadcasting. */
#ifndef OPS_ELEMENTWISE_H
#define OPS_ELEMENTWISE_H

#include "kernels/primitives.h"
#include "ops/builder.h"

/* op_NAME for each row of kernels/primitives.h.
 * op_clamp is relu and relu6 too. Its gradient is op_clamp_grad(dy, y), with the same settings:
 * dy where low < y < high, else 0. Reading y rather than x lets the clamp become an epilogue. */
#define DECLARE_PRIMITIVE_OP(name, ...) extern const op op_##name;
FORMULAS(DECLARE_PRIMITIVE_OP)
CURVES(DECLARE_PRIMITIVE_OP)

typedef struct {
  double low, high;
} clamp_settings;

typedef struct {
  int dtype;
} cast_settings;

extern const option_spec clamp_options[];
/* Each fills one double. */
extern const option_spec leaky_relu_options[], elu_options[];

/* An elementwise function of the catalogue by name, with its default options: "exp", "gt", ... */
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

/* The f32 result of an op on an input of dtype `original`, as f16 or bf16 if that input was. */
static inline value *emit_narrowed(builder *b, value *result, moonlet_dtype original) {
  return moonlet_dtype_is_float(original) ? emit_cast(b, result, original) : result;
}

/* Fusion. If one pass can compute `consumer` together with `producer`, which makes some of its
 * inputs and has no other reader, gives that pass's output; else NULL. Both are OP_ELEMENTWISE. */
value *elementwise_fuse(builder *b, const node *producer, const node *consumer);

#endif
