#include "nntrainer/weight_rows.h"

#include "tensor/quantized.h"
#include "train/model.h"

enum { PIECE_VALUES = 1 << 16 };

static layout in_their_order(const nn_weight *weight, layout ours) {
  layout theirs = ours;
  for (int axis = 0; axis < 2 && weight->order == NN_FIRST_AXES_SWAPPED; axis++) {
    theirs.shape.dims[axis] = ours.shape.dims[1 - axis];
    theirs.strides[axis] = ours.strides[1 - axis];
  }
  return theirs;
}

static layout narrowed(layout whole, int axis, int64_t first, int64_t count) {
  whole.shape.dims[axis] = count;
  whole.offset += first * whole.strides[axis];
  return whole;
}

moonlet_shape nn_weight_rows(const nn_weight *weight) {
  return in_their_order(weight, (layout){weight->model_shape}).shape;
}

void nn_weight_copy_rows(const nn_weight *weight, const moonlet_tensor *ours,
                         const moonlet_tensor *theirs, int64_t first, nn_direction direction) {
  static const int our_gate[] = {1, 0, 2};
  layout rows =
      narrowed(in_their_order(weight, ours->layout), 0, first, theirs->layout.shape.dims[0]);
  int axis = weight->order == NN_FIRST_AXES_SWAPPED, gates = weight->gru_gates ? 3 : 1;
  int64_t units = rows.shape.dims[axis] / gates;
  for (int gate = 0; gate < gates; gate++) {
    layout here = narrowed(rows, axis, (gates > 1 ? our_gate[gate] : 0) * units, units),
           there = narrowed(theirs->layout, axis, gate * units, units);
    moonlet_tensor ends[] = {[NN_TO_MODEL] = tensor_over(ours->dtype, &here, ours->base),
                             [NN_FROM_MODEL] = tensor_over(theirs->dtype, &there, theirs->base)};
    tensor_copy(&ends[direction], &ends[!direction]);
  }
}

parameter *nn_weight_parameter(const nn_network *network, const nn_weight *weight) {
  return network->model->graph->weights.items[weight->index].parameter;
}

static moonlet_status pass_pieces(const nn_passage *t, const moonlet_tensor *ours,
                                  moonlet_error *error) {
  moonlet_shape shape = nn_weight_rows(t->weight);
  int64_t rows = shape.dims[0], width = moonlet_shape_count(&shape) / rows;
  bool whole = dtype_has_scales(t->dtype) || shape.rank == 1;
  int64_t step = shape.dims[0] = whole ? rows : min64(rows, ceil_div(PIECE_VALUES, width));
  moonlet_tensor *buffer;
  TRY(moonlet_tensor_new(dtype_has_scales(t->dtype) ? MOONLET_F32 : t->dtype, &shape, &buffer,
                         error));
  moonlet_status status = MOONLET_OK;
  for (int64_t first = 0; first < rows && status == MOONLET_OK; first += step) {
    shape.dims[0] = min64(step, rows - first);
    moonlet_tensor piece = tensor_over_whole(buffer->dtype, &shape, 0, buffer->base);
    if (ours && t->direction == NN_FROM_MODEL)
      nn_weight_copy_rows(t->weight, ours, &piece, first, NN_FROM_MODEL);
    status = t->handle(t->context, &piece, error);
    if (ours && t->direction == NN_TO_MODEL && status == MOONLET_OK)
      nn_weight_copy_rows(t->weight, ours, &piece, first, NN_TO_MODEL);
  }
  moonlet_tensor_release(buffer);
  return status;
}

/* A quantized parameter has no view in another order, so it goes through a copy. */
static moonlet_status pass_quantized(const nn_passage *t, const moonlet_tensor *view,
                                     moonlet_error *error) {
  moonlet_tensor *copy;
  TRY(moonlet_tensor_new(MOONLET_F32, &view->layout.shape, &copy, error));
  if (t->direction == NN_FROM_MODEL)
    tensor_copy(copy, view);
  moonlet_status status = pass_pieces(t, copy, error);
  if (t->direction == NN_TO_MODEL && status == MOONLET_OK)
    tensor_overwrite(view, copy);
  moonlet_tensor_release(copy);
  return status;
}

moonlet_status nn_weight_pass(const nn_passage *passage, parameter *p, moonlet_error *error) {
  if (!p)
    return pass_pieces(passage, NULL, error);
  parameter_access access =
      passage->direction == NN_TO_MODEL ? PARAMETER_OVERWRITE : PARAMETER_READ;
  moonlet_tensor view;
  TRY(parameter_open(p, access, &view, error));
  moonlet_status status =
      (moonlet_dtype_is_quantized(p->dtype) ? pass_quantized : pass_pieces)(passage, &view, error);
  TRY(parameter_close(p, access, error));
  return status;
}
