#include "ops/added_loss.h"

#include "ops/arrange_parts.h"
#include "ops/families.h"

void builder_add_to_loss(builder *b, value *term) {
  if (b->planning && !b->failed && !LIST_PUSH(b->terms, term))
    builder_check(b, out_of_memory(b->error));
}

static moonlet_status infer_term(const op_call *call, moonlet_error *error) {
  if (!moonlet_dtype_is_float(call->in->dtype))
    return invalid(error, "a term of the loss must be a float, got %s",
                   moonlet_dtype_names[call->in->dtype]);
  return infer_same(call, error);
}

static void lower_term(builder *b, const void *settings, value *const *in, value **out) {
  (void)settings;
  *out = *in;
  builder_add_to_loss(b, *in);
}

static void lower_carry(builder *b, const void *settings, value *const *in, value **out) {
  (void)b, (void)settings;
  *out = *in;
}

static const op op_add_loss = {.name = "add_loss",
                               .min_inputs = 1,
                               .max_inputs = 1,
                               .flags = OP_ADDS_LOSS,
                               .infer = infer_term,
                               .lower = lower_term};

const op op_carry = {.name = "carry",
                     .min_inputs = 2,
                     .max_inputs = 2,
                     .shape_only = 1 << 1,
                     .infer = infer_same,
                     .lower = lower_carry};

const op *const added_loss_ops[] = {&op_add_loss, &op_carry, NULL};

value *emit_added_loss(builder *b, value *term) {
  return EMIT(b, &op_add_loss, NULL, term);
}

value *emit_carrying(builder *b, value *x, value *added) {
  return EMIT(b, &op_carry, NULL, x, added);
}
