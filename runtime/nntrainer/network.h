/* NNTrainer's layers, and the Moonlet model that a description of them stands for. */
#ifndef NNTRAINER_NETWORK_H
#define NNTRAINER_NETWORK_H

#include "moonlet/model.h"
#include "nntrainer/description.h"

/* Takes any letter case. Those that wrap TFLite or NNStreamer fail with MOONLET_UNSUPPORTED. */
moonlet_status nn_layer_kind(const char *keyword, const nn_kind **kind, moonlet_error *error);

/* Shapes here are B:C:H:W, with MOONLET_OPEN for B. If `channels_last`, those of inputs, labels and
 * outputs are B:H:W:C, as they lie in memory. */

typedef struct {
  char *name;          /* "layer:weight", after the layer that owns it */
  moonlet_shape shape; /* NNTrainer's */
  int index;           /* among the model's weights */
  moonlet_dtype dtype; /* in a file: f32, f16, int8 or int4 */
  bool has_gradient;   /* in NNTrainer, so a file may hold Adam's moments for it */
  bool shared;         /* an earlier entry is the same weight, and files hold only that one */

  moonlet_shape model_shape;
  enum { NN_SAME_ORDER, NN_FIRST_AXES_SWAPPED } order;
  bool gru_gates; /* the first two thirds of the model's first axis trade places */
} nn_weight;

typedef struct {
  char *name;
  const char *keyword;
  int declared; /* its place among the description's layers, or -1 if it is implied */
  int output_count;
  moonlet_shape *outputs;
  int first_weight, weight_count; /* among the network's */
} nn_network_layer;

typedef struct {
  const char *layer; /* lent */
  moonlet_shape shape;
} nn_field;

typedef struct {
  /* Not compiled. Its weights already carry their layers' decay, regularizers and clipping; the
   * model's own clip_grad_by_norm is left to the compile option `clip_norm`. */
  moonlet_model *model;
  bool channels_last; /* tensor_format=NHWC */
  int input_count, output_count, label_count;
  /* In the order of the data. Each output that has a loss has the next label, of its shape. */
  nn_field inputs[MOONLET_MAX_FIELDS], outputs[MOONLET_MAX_FIELDS], labels[MOONLET_MAX_FIELDS];
  /* As moonlet_compilation takes them: one for each output, perhaps NULL, or none at all. */
  moonlet_loss *losses[MOONLET_MAX_FIELDS];
  int loss_count;
  LIST(nn_network_layer) layers; /* in graph order, implied ones included */
  LIST(nn_weight) weights;       /* in file order */
} nn_network;

/* Reads the description's layers, the model's `loss`, `input_layers`, `label_layers`,
 * `clip_grad_by_norm`, `model_tensor_type` and `tensor_format`, and the optimizer's type. It keeps
 * no pointer into it. `seed` decides initial weights and dropout. */
moonlet_status nn_network_new(const nn_description *description, uint64_t seed,
                              nn_network **network, moonlet_error *error);
/* Takes NULL. The model lives on if it has been retained. */
void nn_network_free(nn_network *network);
/* From the order in memory to B:C:H:W. */
moonlet_shape nn_named_shape(const nn_network *network, moonlet_shape stored);
/* NULL if there is none. */
const nn_network_layer *nn_network_find(const nn_network *network, const char *name);

/* The weight's values in NNTrainer's layout, as contiguous f32. weight_rows.h moves parts. */
moonlet_status nn_weight_get(const nn_network *network, const nn_weight *weight,
                             moonlet_tensor **theirs, moonlet_error *error);
moonlet_status nn_weight_set(const nn_network *network, const nn_weight *weight,
                             const moonlet_tensor *theirs, moonlet_error *error);

#endif
