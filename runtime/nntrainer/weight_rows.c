#include "nntrainer/weight_rows.h"

#include "tensor/tensor.h"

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
