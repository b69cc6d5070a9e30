#include "ops/parameter.h"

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
  if (shape_check(shape, error) || (order && check_order(order, shape->rank, error))) {
    error_within(error, "weight '%s'", name);
    return MOONLET_INVALID;
  }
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

/* Values that are in a file stay in one. */
static moonlet_status copy_values(parameter *to, const parameter *from, moonlet_error *error) {
  moonlet_tensor target;
  if (from->source) {
    parameter_defer(to, from->source, from->entry);
  } else if (from->data || from->swap) {
    TRY(parameter_open(to, PARAMETER_OVERWRITE, &target, error));
    TRY(parameter_fetch(from, target.base, error));
  }
  return from->away ? parameter_send_away(to, from->swap, error) : MOONLET_OK;
}

moonlet_status parameter_clone(parameter *source, parameter **clone, moonlet_error *error) {
  TRY(parameter_new(source->name, source->role, &source->shape, source->order, source->init, clone,
                    error));
  parameter_retype(*clone, source->dtype, source->group);
  (*clone)->frozen = source->frozen;
  (*clone)->lr_scale = source->lr_scale;
  (*clone)->weight_decay = source->weight_decay;
  (*clone)->l2 = source->l2;
  (*clone)->clip_norm = source->clip_norm;
  (*clone)->origin = source->origin;
  (*clone)->copies = source->copies;
  moonlet_status status = copy_values(*clone, source, error);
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
  return p->copies * dtype_bytes(p->dtype, &p->shape, p->group);
}

static bool has_natural_order(const parameter *p) {
  layout where = parameter_layout(p);
  return layout_is_contiguous(&where);
}

bool parameter_may_narrow(const parameter *p) {
  for (int axis = 0; axis < p->shape.rank; axis++)
    if (p->order[axis] != axis)
      return false;
  return p->role == PARAMETER_WEIGHT && p->shape.rank >= 2;
}

bool parameter_could_map(const parameter *p, const tensor_entry *entry) {
  return p->role == PARAMETER_WEIGHT && entry_is_mappable(entry) && has_natural_order(p);
}

bool parameter_is_in_file(const parameter *p) {
  return p->frozen && p->source && p->entry->dtype == p->dtype && parameter_could_map(p, p->entry);
}
