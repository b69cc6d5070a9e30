#include "ops/length_mask.h"

#include "ops/ids.h"

static moonlet_status infer(const op_call *call, moonlet_error *error) {
  const operand *x = &call->in[0], *lengths = &call->in[1];
  TRY(expect_f32(x, 3, "the input", error));
  TRY(expect_ids(lengths, "the lengths", error));
  if (operand_count(lengths) != operand_dim(x, 0))
    return invalid(error, "needs one length for each sample of %s, got %s", OPERAND_TEXT(x),
                   OPERAND_TEXT(lengths));
  call->out->shape = MOONLET_SHAPE(operand_dim(x, 0), operand_dim(x, 1), 1);
  return MOONLET_OK;
}

static moonlet_status run(const op_call *call, moonlet_error *error) {
  const operand *lengths = &call->in[1];
  int64_t steps = operand_dim(call->out, 1);
  TRY(check_lengths(call, lengths, steps, error));
  float *mask = call->out->data;
  for (int64_t sample = 0; sample < operand_dim(call->out, 0); sample++) {
    int64_t length = element_id(lengths->dtype, lengths->data, sample);
    for (int64_t step = 0; step < steps; step++)
      *mask++ = step < length;
  }
  return MOONLET_OK;
}

static const op op_length_mask = {.name = "length_mask",
                                  .min_inputs = 2,
                                  .max_inputs = 2,
                                  .flags = OP_CHEAP,
                                  .shape_only = 1,
                                  .infer = infer,
                                  .run = run};

const op *const length_mask_ops[] = {&op_length_mask, NULL};

value *emit_length_mask(builder *b, value *x, value *lengths) {
  return EMIT(b, &op_length_mask, NULL, x, lengths);
}
