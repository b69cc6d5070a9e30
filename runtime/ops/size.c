/* Ops on sizes, which become constants once shapes are concrete. */
#include "ops/arrange_parts.h"

#include <math.h>

moonlet_status known_integer(const operand *x, const char *what, int64_t *number,
                             moonlet_error *error) {
  if (!x->present || !x->known)
    return invalid(error, "%s must be a number, the size of an axis or arithmetic on those", what);
  if (x->number != floor(x->number) || fabs(x->number) > 0x1p53)
    return invalid(error, "%s must be a whole number, not %g", what, x->number);
  *number = (int64_t)x->number;
  return MOONLET_OK;
}

static moonlet_status infer_size(const op_call *call, moonlet_error *error) {
  int axis;
  TRY(resolve_axis(((const axis_settings *)call->settings)->axis, call->in->shape.rank, &axis,
                   error));
  call->out->dtype = MOONLET_I64;
  call->out->known = true;
  call->out->number = (double)call->in->shape.dims[axis];
  return MOONLET_OK;
}

static void lower_size(builder *b, const void *settings, value *const *in, value **out) {
  *out = emit_integer(b, value_dim(in[0], (int)((const axis_settings *)settings)->axis));
}

static moonlet_status infer_arange(const op_call *call, moonlet_error *error) {
  call->out->dtype = MOONLET_I64;
  call->out->shape.rank = 1;
  return known_integer(call->in, "the count", &call->out->shape.dims[0], error);
}

static void lower_arange(builder *b, const void *settings, value *const *in, value **out) {
  (void)settings;
  moonlet_tensor *range;
  *out = in[0];
  if (!builder_check(b, moonlet_tensor_new(MOONLET_I64, &MOONLET_SHAPE((int64_t)in[0]->type.number),
                                           &range, b->error)))
    return;
  moonlet_tensor_fill_range(range, 0, 1);
  *out = emit_constant(b, range);
  moonlet_tensor_release(range);
}

static const op op_size = {.name = "size",
                           .options = axis_options,
                           .settings_size = sizeof(axis_settings),
                           .min_inputs = 1,
                           .max_inputs = 1,
                           .shape_only = 1,
                           .infer = infer_size,
                           .lower = lower_size};

static const op op_arange = {.name = "arange",
                             .min_inputs = 1,
                             .max_inputs = 1,
                             .shape_only = 1,
                             .infer = infer_arange,
                             .lower = lower_arange};

const op *const size_ops[] = {&op_size, &op_arange, NULL};

value *emit_size(builder *b, value *x, int axis) {
  return EMIT(b, &op_size, &(axis_settings){axis}, x);
}

value *emit_arange(builder *b, value *size) {
  return EMIT(b, &op_arange, NULL, size);
}
