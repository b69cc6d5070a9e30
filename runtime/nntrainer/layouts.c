/* Whole weights in NNTrainer's layout. */
#include "nntrainer/weight_rows.h"

/* `theirs` is contiguous. */
static moonlet_status copy(const nn_weight *weight, const moonlet_tensor *ours,
                           const moonlet_tensor *theirs, nn_direction direction,
                           moonlet_error *error) {
  moonlet_shape shape = nn_weight_rows(weight);
  moonlet_tensor *rows;
  TRY(moonlet_tensor_wrap(MOONLET_F32, &shape, moonlet_tensor_data(theirs), &rows, error));
  nn_weight_copy_rows(weight, ours, rows, 0, direction);
  moonlet_tensor_release(rows);
  return MOONLET_OK;
}

moonlet_status nn_weight_get(const nn_network *network, const nn_weight *weight,
                             moonlet_tensor **theirs, moonlet_error *error) {
  moonlet_tensor *ours;
  *theirs = NULL;
  TRY(moonlet_model_get_weight(network->model, weight->index, &ours, error));
  moonlet_status status = moonlet_tensor_new(MOONLET_F32, &weight->shape, theirs, error);
  if (status == MOONLET_OK && (status = copy(weight, ours, *theirs, NN_FROM_MODEL, error))) {
    moonlet_tensor_release(*theirs);
    *theirs = NULL;
  }
  moonlet_tensor_release(ours);
  return status;
}

moonlet_status nn_weight_set(const nn_network *network, const nn_weight *weight,
                             const moonlet_tensor *theirs, moonlet_error *error) {
  if (!moonlet_shape_equal(moonlet_tensor_shape(theirs), &weight->shape))
    return invalid(error, "the values do not have the shape of '%s'", weight->name);
  moonlet_tensor *ours;
  TRY(moonlet_tensor_new(MOONLET_F32, &weight->model_shape, &ours, error));
  const char *name = moonlet_model_weight(network->model, weight->index).name;
  moonlet_status status = copy(weight, ours, theirs, NN_TO_MODEL, error);
  if (status == MOONLET_OK)
    status = moonlet_model_set_weights(network->model, &name, &ours, 1, error);
  moonlet_tensor_release(ours);
  return status;
}
