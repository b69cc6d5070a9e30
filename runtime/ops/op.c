#include "ops/op.h"

#include "ops/custom.h"
#include "ops/families.h"

#include <string.h>

moonlet_shape operand_public_shape(const operand *x) {
  moonlet_shape shape = x->shape;
  for (int axis = 0; axis < shape.rank; axis++)
    if (x->open >> axis & 1)
      shape.dims[axis] = MOONLET_OPEN;
  return shape;
}

const char *operand_format(const operand *x, char text[MOONLET_SHAPE_TEXT_SIZE]) {
  moonlet_shape shape = operand_public_shape(x);
  return moonlet_shape_format(&shape, text);
}

moonlet_status expect_f32(const operand *x, int rank, const char *what, moonlet_error *error) {
  if (x->dtype != MOONLET_F32)
    return invalid(error, "%s must be f32, got %s; convert it with :to(\"f32\")", what,
                   moonlet_dtype_names[x->dtype]);
  if (rank != ANY_RANK && x->shape.rank != rank)
    return invalid(error, "%s must have %d %s, got %s", what, rank, rank == 1 ? "axis" : "axes",
                   OPERAND_TEXT(x));
  return MOONLET_OK;
}

moonlet_status expect_ids(const operand *x, const char *what, moonlet_error *error) {
  if (moonlet_dtype_is_float(x->dtype) || moonlet_dtype_is_quantized(x->dtype))
    return invalid(error, "%s must have an integer dtype such as \"i32\", got %s", what,
                   moonlet_dtype_names[x->dtype]);
  return MOONLET_OK;
}

moonlet_status expect_shape(const operand *x, const moonlet_shape *shape, const char *what,
                            moonlet_error *error) {
  if (moonlet_shape_equal(&x->shape, shape))
    return MOONLET_OK;
  operand wanted = {.shape = *shape};
  for (int axis = 0; axis < shape->rank && axis < x->shape.rank; axis++)
    if (shape->dims[axis] == x->shape.dims[axis])
      wanted.open |= x->open & 1U << axis;
  return invalid(error, "%s must be %s, got %s", what, OPERAND_TEXT(&wanted), OPERAND_TEXT(x));
}

moonlet_status resolve_axis(int64_t position, int rank, int *axis, moonlet_error *error) {
  if (position < -rank || position >= rank)
    return invalid(error, "no axis %lld in a value with %d %s",
                   (long long)(position < 0 ? position : position + 1), rank,
                   rank == 1 ? "axis" : "axes");
  *axis = (int)(position < 0 ? position + rank : position);
  return MOONLET_OK;
}

int64_t sample_number(const op_call *call, const operand *x, int64_t index) {
  const run_state *state = call->state;
  int64_t samples = state->samples ? state->samples : x->shape.rank ? x->shape.dims[0] : 1;
  int64_t in_piece = min64(index / max64(operand_count(x) / max64(samples, 1), 1), samples - 1);
  int64_t in_batch = state->first_sample + in_piece;
  return (state->sample_ids ? state->sample_ids[in_batch] : in_batch) + 1;
}

void *scratch_take(char *base, int64_t *used, int64_t bytes) {
  void *part = base ? base + *used : NULL;
  *used += round_up(bytes, CACHE_LINE);
  return part;
}

const op *op_find(const char *name) {
#define LIST_OPS(family) family##_ops,
  static const op *const *const families[] = {OP_FAMILIES(LIST_OPS) NULL};
  for (const op *const *const *family = families; *family; family++)
    for (const op *const *each = *family; *each; each++)
      if (strcmp((*each)->name, name) == 0)
        return *each;
  return custom_op_find(name);
}
