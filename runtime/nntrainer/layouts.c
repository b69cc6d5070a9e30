/* Whole weights in NNTrainer's layout. */
#include "nntrainer/weight_rows.h"

#include "train/model.h"

/* `theirs` is contiguous. */
static moonlet_status copy_in(const nn_weight *weight, const moonlet_tensor *ours,
                              const moonlet_tensor *theirs, moonlet_error *error) {
  moonlet_shape shape = nn_weight_rows(weight);
  moonlet_tensor *rows;
  TRY(moonlet_tensor_wrap(MOONLET_F32, &shape, moonlet_tensor_data(theirs), &rows, error));
  nn_weight_copy_rows(weight, ours, rows, 0, NN_TO_MODEL);
  moonlet_tensor_release(rows);
  return MOONLET_OK;
}

static moonlet_status append_piece(void *context, const moonlet_tensor *piece,
                                   moonlet_error *error) {
  (void)error;
  char **end = context;
  memcpy(*end, piece->base, moonlet_tensor_bytes(piece));
  *end += moonlet_tensor_bytes(piece);
  return MOONLET_OK;
}

moonlet_status nn_weight_get(const nn_network *network, const nn_weight *weight,
                             moonlet_tensor **theirs, moonlet_error *error) {
  TRY(moonlet_tensor_new(MOONLET_F32, &weight->shape, theirs, error));
  char *end = moonlet_tensor_data(*theirs);
  model_make_room(network->model);
  moonlet_status status =
      nn_weight_pass(&(nn_passage){weight, MOONLET_F32, NN_FROM_MODEL, append_piece, &end},
                     nn_weight_parameter(network, weight), error);
  if (status != MOONLET_OK) {
    moonlet_tensor_release(*theirs);
    *theirs = NULL;
  }
  return status;
}

moonlet_status nn_weight_set(const nn_network *network, const nn_weight *weight,
                             const moonlet_tensor *theirs, moonlet_error *error) {
  if (!moonlet_shape_equal(moonlet_tensor_shape(theirs), &weight->shape))
    return invalid(error, "the values do not have the shape of '%s'", weight->name);
  moonlet_tensor *ours;
  TRY(moonlet_tensor_new(MOONLET_F32, &weight->model_shape, &ours, error));
  const char *name = moonlet_model_weight(network->model, weight->index).name;
  moonlet_status status = copy_in(weight, ours, theirs, error);
  if (status == MOONLET_OK)
    status = moonlet_model_set_weights(network->model, &name, &ours, 1, error);
  moonlet_tensor_release(ours);
  return status;
}
