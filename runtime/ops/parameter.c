#include "ops/parameter.h"

#include "base/pages.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static moonlet_status check_order(const int *order, int rank, moonlet_error *error) {
  unsigned seen = 0;
  for (int axis = 0; axis < rank; axis++)
    if (order[axis] >= 0 && order[axis] < rank)
      seen |= 1U << order[axis];
  return seen == (1U << rank) - 1 ? MOONLET_OK : invalid(error, "its order is not a permutation");
}

moonlet_status parameter_new(const char *name, parameter_role role, const moonlet_shape *shape,
                             const int *order, initializer init, parameter **made,
                             moonlet_error *error) {
  *made = NULL;
  if (shape_check(shape, error) || (order && check_order(order, shape->rank, error)))
    return error_within(error, "weight '%s'", name);
  parameter *p = malloc(sizeof *p);
  char *own_name = strdup(name);
  if (!p || !own_name) {
    free(p);
    free(own_name);
    return out_of_memory(error);
  }
  *p = (parameter){.references = 1,
                   .name = own_name,
                   .role = role,
                   .shape = *shape,
                   .init = init,
                   .lr_scale = 1,
                   .weight_decay = NAN,
                   .copies = 1};
  for (int axis = 0; axis < shape->rank; axis++)
    p->order[axis] = order ? order[axis] : axis;
  *made = p;
  return MOONLET_OK;
}

static moonlet_status copy_values(parameter *to, parameter *from, moonlet_error *error) {
  moonlet_tensor source, target;
  TRY(parameter_open(to, PARAMETER_OVERWRITE, &target, error));
  TRY(parameter_open(from, PARAMETER_READ, &source, error));
  memcpy(target.base, source.base, (size_t)parameter_bytes(from));
  TRY(parameter_close(from, PARAMETER_READ, error));
  return parameter_close(to, PARAMETER_OVERWRITE, error);
}

moonlet_status parameter_clone(parameter *source, parameter **clone, moonlet_error *error) {
  TRY(parameter_new(source->name, source->role, &source->shape, source->order, source->init, clone,
                    error));
  (*clone)->frozen = source->frozen;
  (*clone)->lr_scale = source->lr_scale;
  (*clone)->weight_decay = source->weight_decay;
  (*clone)->copies = source->copies;
  moonlet_status status = source->data ? copy_values(*clone, source, error) : MOONLET_OK;
  if (status != MOONLET_OK) {
    parameter_release(*clone);
    *clone = NULL;
  }
  return status;
}

parameter *parameter_retain(parameter *p) {
  reference_add(&p->references);
  return p;
}

void parameter_release(parameter *p) {
  if (!p || !reference_drop(&p->references))
    return;
  parameter_reset(p);
  free(p->name);
  free(p);
}

moonlet_shape parameter_stored_shape(const parameter *p) {
  moonlet_shape stored = {.rank = p->shape.rank};
  for (int axis = 0; axis < stored.rank; axis++)
    stored.dims[axis] = p->shape.dims[p->order[axis]];
  return stored;
}

layout parameter_layout(const parameter *p) {
  moonlet_shape stored_shape = parameter_stored_shape(p);
  layout stored = layout_contiguous(&stored_shape), seen = {.shape = p->shape};
  for (int axis = 0; axis < p->shape.rank; axis++)
    seen.strides[p->order[axis]] = stored.strides[axis];
  return seen;
}

int64_t parameter_bytes(const parameter *p) {
  return p->copies * moonlet_shape_count(&p->shape) * (int64_t)sizeof(float);
}

static void fill_initial(const parameter *p) {
  layout flat = layout_contiguous(&MOONLET_SHAPE(parameter_bytes(p) / (int64_t)sizeof(float)));
  moonlet_tensor values = tensor_over(MOONLET_F32, &flat, p->data);
  const initializer *init = &p->init;
  if (init->kind == FILL_UNIFORM)
    moonlet_tensor_fill_uniform(&values, -init->amount, init->amount, init->seed);
  else if (init->kind == FILL_NORMAL)
    moonlet_tensor_fill_normal(&values, 0, init->amount, init->seed);
  else if (init->amount != 0)
    moonlet_tensor_fill(&values, init->amount);
  if (init->zero_row)
    memset((float *)p->data + (init->zero_row - 1) * p->shape.dims[1], 0,
           (size_t)p->shape.dims[1] * sizeof(float));
}

moonlet_status parameter_load(parameter *p, moonlet_error *error) {
  if (p->data)
    return MOONLET_OK;
  TRY(pages_new(parameter_bytes(p), &p->data, error));
  fill_initial(p);
  return MOONLET_OK;
}

moonlet_status parameter_open(parameter *p, parameter_access access, moonlet_tensor *view,
                              moonlet_error *error) {
  if (access == PARAMETER_OVERWRITE && !p->data)
    TRY(pages_new(parameter_bytes(p), &p->data, error));
  TRY(parameter_load(p, error));
  layout where = parameter_layout(p);
  *view = tensor_over(MOONLET_F32, &where, p->data);
  return MOONLET_OK;
}

moonlet_status parameter_close(parameter *p, parameter_access access, moonlet_error *error) {
  (void)p, (void)access, (void)error;
  return MOONLET_OK;
}

moonlet_status parameter_grow(parameter *p, int64_t copies, moonlet_error *error) {
  if (copies <= p->copies)
    return MOONLET_OK;
  if (p->data) {
    void *grown;
    TRY(pages_new(parameter_bytes(p) / p->copies * copies, &grown, error));
    memcpy(grown, p->data, (size_t)parameter_bytes(p));
    parameter_reset(p);
    p->data = grown;
  }
  p->copies = copies;
  return MOONLET_OK;
}

void parameter_reset(parameter *p) {
  pages_free(p->data, parameter_bytes(p));
  p->data = NULL;
}
