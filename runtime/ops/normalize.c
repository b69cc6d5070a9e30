/* What the normalisation ops share. */
#include "ops/normalize.h"

#include "ops/families.h"

moonlet_status infer_norm(const op_call *call, moonlet_error *error) {
  static const char *const names[] = {"the input", "the weight", "the bias", "the running mean",
                                      "the running variance"};
  const operand *x = &call->in[NORM_X];
  TRY(expect_f32(x, ANY_RANK, names[NORM_X], error));
  if (x->shape.rank < 2 || operand_dim(x, -1) == 0)
    return invalid(error, "the input must have a batch and at least one feature, but it is %s",
                   OPERAND_TEXT(x));
  for (int i = NORM_WEIGHT; i < call->op->max_inputs; i++) {
    if (!call->in[i].present && i <= NORM_BIAS)
      continue;
    if (!call->in[i].present)
      return invalid(error, "%s is missing", names[i]);
    TRY(expect_f32(&call->in[i], 1, names[i], error));
    TRY(expect_shape(&call->in[i], &MOONLET_SHAPE(operand_dim(x, -1)), names[i], error));
  }
  call->out[0].shape = x->shape;
  return MOONLET_OK;
}

moonlet_status infer_norm_grad(const op_call *call, moonlet_error *error) {
  const operand *x = &call->in[NORM_X], *dy = &call->in[call->op->max_inputs - 1];
  TRY(expect_shape(dy, &x->shape, "the gradient", error));
  call->out[NORM_X].shape = x->shape;
  call->out[NORM_WEIGHT].shape = call->out[NORM_BIAS].shape = MOONLET_SHAPE(operand_dim(x, -1));
  return MOONLET_OK;
}

void pass_norm_gradients(builder *b, const node *n, value *first, value **dx) {
  for (int i = NORM_X; i <= NORM_BIAS && !b->failed; i++)
    if (n->in[i])
      dx[i] = sibling(first, i);
}

const op *const normalize_ops[] = {&op_batch_norm, &op_group_norm, &op_layer_norm, &op_rms_norm,
                                   NULL};
