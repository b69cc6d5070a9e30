#include "train/best.h"

#include "train/plan_cache.h"

static parameter *weight_at(const moonlet_model *model, int index) {
  return model->graph->weights.items[index].parameter;
}

/* Frozen weights may be too large to hold twice. */
static bool changes(const moonlet_model *model, int index) {
  return model_trains(model, index) || weight_at(model, index)->role == PARAMETER_STATISTIC;
}

static bool goes_to_swap(const moonlet_model *model, const parameter *weight) {
  return model->settings.memory && *model->settings.swap && parameter_may_leave(weight);
}

int64_t model_best_bytes(const moonlet_model *model) {
  int64_t bytes = 0;
  for (int i = 0; model->best && i < model->graph->weights.count; i++) {
    const parameter *copy = model->best->copies[i], *weight = weight_at(model, i);
    if (copy ? !copy->away : changes(model, i) && !goes_to_swap(model, weight))
      bytes += parameter_bytes(copy ? copy : weight);
  }
  return bytes;
}

static void drop_copy(moonlet_model *model, int index) {
  parameter_release(model->best->copies[index]);
  model->best->copies[index] = NULL;
}

void moonlet_model_drop_best(moonlet_model *model) {
  if (!model->best)
    return;
  for (int i = 0; i < model->graph->weights.count; i++)
    drop_copy(model, i);
  swap_release(model->best->swap);
  free(model->best);
  model->best = NULL;
}

moonlet_status moonlet_model_reserve_best(moonlet_model *model, moonlet_error *error) {
  moonlet_model_drop_best(model);
  size_t count = (size_t)model->graph->weights.count;
  if (!(model->best = calloc(1, sizeof(best_weights) + count * sizeof(parameter *))))
    return out_of_memory(error);
  if (model_refresh(model, error) == MOONLET_OK)
    return MOONLET_OK;
  moonlet_model_drop_best(model);
  return error_within(error, "with a copy of the best weights");
}

static moonlet_status send_to_swap(moonlet_model *model, parameter *copy, moonlet_error *error) {
  if (!model->best->swap)
    TRY(swap_open(model->settings.swap, &model->best->swap, error));
  return parameter_send_away(copy, model->best->swap, error);
}

moonlet_status model_best_copy(moonlet_model *model, int index, parameter **copy,
                               moonlet_error *error) {
  const parameter *weight = weight_at(model, index);
  if ((*copy = model->best->copies[index]))
    return MOONLET_OK;
  TRY(parameter_new(weight->name, weight->role, &weight->shape, weight->order, (initializer){0},
                    copy, error));
  model->best->copies[index] = *copy;
  if (!goes_to_swap(model, weight) || send_to_swap(model, *copy, error) == MOONLET_OK)
    return MOONLET_OK;
  drop_copy(model, index);
  return error->status;
}

static moonlet_status copy_values(parameter *to, parameter *from, moonlet_error *error) {
  moonlet_tensor view;
  TRY(parameter_open(from, PARAMETER_READ, &view, error));
  moonlet_status status = parameter_assign(to, to->dtype, to->group, &view, error);
  parameter_close(from, PARAMETER_READ, error);
  return status;
}

static moonlet_status expect_reserved(const moonlet_model *model, moonlet_error *error) {
  return model->best
             ? MOONLET_OK
             : invalid(error, "the copy of the best weights was dropped, or never reserved");
}

moonlet_status moonlet_model_keep_best(moonlet_model *model, bool only_missing,
                                       moonlet_error *error) {
  TRY(expect_reserved(model, error));
  for (int i = 0; i < model->graph->weights.count; i++) {
    parameter *copy = model->best->copies[i];
    if (!only_missing && !changes(model, i))
      drop_copy(model, i);
    if (!changes(model, i) || (only_missing && copy))
      continue;
    model_make_room(model);
    TRY(model_best_copy(model, i, &copy, error));
    TRY(copy_values(copy, weight_at(model, i), error));
  }
  return MOONLET_OK;
}

moonlet_status moonlet_model_restore_best(moonlet_model *model, moonlet_error *error) {
  TRY(expect_reserved(model, error));
  model_make_room(model);
  for (int i = 0; i < model->graph->weights.count; i++)
    if (model->best->copies[i])
      TRY(copy_values(weight_at(model, i), model->best->copies[i], error));
  return MOONLET_OK;
}
