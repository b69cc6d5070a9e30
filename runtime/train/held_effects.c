#include "train/held_effects.h"

#include "kernels/update.h"

static moonlet_status hold(held_effects *held, plan_effect what, const operand *source,
                           moonlet_error *error) {
  held_effect one = {what};
  TRY(moonlet_tensor_new(MOONLET_F32, &source->shape, &one.values, error));
  memcpy(moonlet_tensor_data(one.values), source->data, (size_t)operand_bytes(source));
  if (LIST_PUSH(*held, one))
    return MOONLET_OK;
  moonlet_tensor_release(one.values);
  return out_of_memory(error);
}

moonlet_status held_effects_take(held_effects *held, const plan *p, moonlet_error *error) {
  held_effects_drop(held);
  for (int i = 0; i < p->effects.count; i++) {
    plan_effect what = p->effects.items[i];
    if (hold(held, what, &p->program->results[what.result], error)) {
      held_effects_drop(held);
      return error->status;
    }
  }
  return MOONLET_OK;
}

moonlet_status held_effects_commit(held_effects *held, moonlet_error *error) {
  for (int i = 0; i < held->count; i++)
    TRY(parameter_load(held->items[i].effect.target, error));
  for (int i = 0; i < held->count; i++) {
    const held_effect *one = &held->items[i];
    KERNELS(update)->blend(one->effect.target->data, one->effect.keep,
                           moonlet_tensor_data(one->values), one->effect.take,
                           moonlet_shape_count(&one->values->layout.shape));
  }
  held_effects_drop(held);
  return MOONLET_OK;
}

void held_effects_drop(held_effects *held) {
  for (int i = 0; i < held->count; i++)
    moonlet_tensor_release(held->items[i].values);
  free(held->items);
  *held = (held_effects){0};
}
