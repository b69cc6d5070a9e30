/* Layers, optimizers and schedulers. */
#include "nntrainer/api/objects.h"

/* A table of these ends with a NULL keyword. */
typedef struct {
  int number;
  const char *keyword;
} numbered;

static const numbered layer_types[] = {
    {ML_TRAIN_LAYER_TYPE_INPUT, "input"},
    {ML_TRAIN_LAYER_TYPE_FC, "fully_connected"},
    {ML_TRAIN_LAYER_TYPE_BN, "batch_normalization"},
    {ML_TRAIN_LAYER_TYPE_CONV2D, "conv2d"},
    {ML_TRAIN_LAYER_TYPE_POOLING2D, "pooling2d"},
    {ML_TRAIN_LAYER_TYPE_FLATTEN, "flatten"},
    {ML_TRAIN_LAYER_TYPE_ACTIVATION, "activation"},
    {ML_TRAIN_LAYER_TYPE_ADDITION, "addition"},
    {ML_TRAIN_LAYER_TYPE_CONCAT, "concat"},
    {ML_TRAIN_LAYER_TYPE_MULTIOUT, "multiout"},
    {ML_TRAIN_LAYER_TYPE_EMBEDDING, "embedding"},
    {ML_TRAIN_LAYER_TYPE_RNN, "rnn"},
    {ML_TRAIN_LAYER_TYPE_LSTM, "lstm"},
    {ML_TRAIN_LAYER_TYPE_SPLIT, "split"},
    {ML_TRAIN_LAYER_TYPE_GRU, "gru"},
    {ML_TRAIN_LAYER_TYPE_PERMUTE, "permute"},
    {ML_TRAIN_LAYER_TYPE_DROPOUT, "dropout"},
    {ML_TRAIN_LAYER_TYPE_BACKBONE_NNSTREAMER, "backbone_nnstreamer"},
    {ML_TRAIN_LAYER_TYPE_CENTROID_KNN, "centroid_knn"},
    {ML_TRAIN_LAYER_TYPE_CONV1D, "conv1d"},
    {ML_TRAIN_LAYER_TYPE_LSTMCELL, "lstmcell"},
    {ML_TRAIN_LAYER_TYPE_GRUCELL, "grucell"},
    {ML_TRAIN_LAYER_TYPE_RNNCELL, "rnncell"},
    {ML_TRAIN_LAYER_TYPE_ZONEOUTLSTMCELL, "zoneout_lstmcell"},
    {ML_TRAIN_LAYER_TYPE_ATTENTION, "attention"},
    {ML_TRAIN_LAYER_TYPE_MOL_ATTENTION, "mol_attention"},
    {ML_TRAIN_LAYER_TYPE_MULTI_HEAD_ATTENTION, "multi_head_attention"},
    {ML_TRAIN_LAYER_TYPE_LAYER_NORMALIZATION, "layer_normalization"},
    {ML_TRAIN_LAYER_TYPE_POSITIONAL_ENCODING, "positional_encoding"},
    {ML_TRAIN_LAYER_TYPE_IDENTITY, "identity"},
    {ML_TRAIN_LAYER_TYPE_SWIGLU, "swiglu"},
    {ML_TRAIN_LAYER_TYPE_WEIGHT, "weight"},
    {ML_TRAIN_LAYER_TYPE_ADD, "add"},
    {ML_TRAIN_LAYER_TYPE_SUBTRACT, "subtract"},
    {ML_TRAIN_LAYER_TYPE_MULTIPLY, "multiply"},
    {ML_TRAIN_LAYER_TYPE_DIVIDE, "divide"},
    {ML_TRAIN_LAYER_TYPE_TRANSPOSE, "transpose"},
    {ML_TRAIN_LAYER_TYPE_CONV2D_TRANSPOSE, "conv2dtranspose"},
    {ML_TRAIN_LAYER_TYPE_POW, "pow"},
    {ML_TRAIN_LAYER_TYPE_TENSOR, "tensor"},
    {ML_TRAIN_LAYER_TYPE_SQRT, "sqrt"},
    {ML_TRAIN_LAYER_TYPE_SINE, "sin"},
    {ML_TRAIN_LAYER_TYPE_COSINE, "cos"},
    {ML_TRAIN_LAYER_TYPE_TANGENT, "tan"},
    {ML_TRAIN_LAYER_TYPE_MATMUL, "matmul"},
    {ML_TRAIN_LAYER_TYPE_CHANNEL_SHUFFLE, "channel_shuffle"},
    {ML_TRAIN_LAYER_TYPE_NEG, "negative"},
    {ML_TRAIN_LAYER_TYPE_GATHER, "gather"},
    {ML_TRAIN_LAYER_TYPE_REDUCE_SUM, "reduce_sum"},
    {ML_TRAIN_LAYER_TYPE_SLICE, "slice"},
    {ML_TRAIN_LAYER_TYPE_CAST, "cast"},
    {ML_TRAIN_LAYER_TYPE_REDUCE_MEAN, "reduce_mean"},
    {ML_TRAIN_LAYER_TYPE_RESHAPE, "reshape"},
    {ML_TRAIN_LAYER_TYPE_UPSAMPLE2D, "upsample2d"},
    {ML_TRAIN_LAYER_TYPE_PREPROCESS_FLIP, "preprocess_flip"},
    {ML_TRAIN_LAYER_TYPE_PREPROCESS_TRANSLATE, "preprocess_translate"},
    {ML_TRAIN_LAYER_TYPE_PREPROCESS_L2NORM, "preprocess_l2norm"},
    {ML_TRAIN_LAYER_TYPE_LOSS_MSE, "mse"},
    {ML_TRAIN_LAYER_TYPE_LOSS_CROSS_ENTROPY_SIGMOID, "cross_sigmoid"},
    {ML_TRAIN_LAYER_TYPE_LOSS_CROSS_ENTROPY_SOFTMAX, "cross_softmax"},
    {ML_TRAIN_LAYER_TYPE_RMSNORM, "rmsnorm"},
    {0},
};
static const numbered optimizer_types[] = {
    {ML_TRAIN_OPTIMIZER_TYPE_ADAM, "adam"},
    {ML_TRAIN_OPTIMIZER_TYPE_SGD, "sgd"},
    {ML_TRAIN_OPTIMIZER_TYPE_ADAMW, "adamw"},
    {0},
};
static const numbered scheduler_types[] = {
    {ML_TRAIN_LR_SCHEDULER_TYPE_CONSTANT, "constant"},
    {ML_TRAIN_LR_SCHEDULER_TYPE_EXPONENTIAL, "exponential"},
    {ML_TRAIN_LR_SCHEDULER_TYPE_STEP, "step"},
    {ML_TRAIN_LR_SCHEDULER_TYPE_COSINE, "cosine"},
    {0},
};

static const struct {
  const numbered *types;
  moonlet_status (*find)(const char *keyword, const nn_kind **kind, moonlet_error *error);
} catalogues[] = {
    [NN_LAYER] = {layer_types, nn_layer_kind},
    [NN_OPTIMIZER] = {optimizer_types, nn_optimizer_kind},
    [NN_SCHEDULER] = {scheduler_types, nn_scheduler_kind},
};

static void clear(nn_object *object) {
  nn_part_object *self = (nn_part_object *)object;
  nn_object_free(self->scheduler);
  if (object->type != NN_LAYER || !object->owner)
    nn_part_free(self->part);
}

moonlet_status nn_part_object_new(nn_object_type type, nn_part_object **made,
                                  moonlet_error *error) {
  return nn_object_new(type, sizeof **made, clear, made, error);
}

static moonlet_status create(void **handle, nn_object_type type, int number, moonlet_error *error) {
  NN_REQUIRE(handle);
  const numbered *row = catalogues[type].types;
  while (row->keyword && row->number != number)
    row++;
  if (!row->keyword)
    return invalid(error, "there is no type %d", number);
  const nn_kind *kind;
  nn_part_object *made;
  TRY(catalogues[type].find(row->keyword, &kind, error));
  TRY(nn_part_object_new(type, &made, error));
  if (nn_part_new(kind, &made->part, error) != MOONLET_OK) {
    nn_object_free(made);
    return error->status;
  }
  *handle = made->base.handle;
  return MOONLET_OK;
}

static moonlet_status tell_model(const nn_part_object *layer, const nn_properties *changed,
                                 moonlet_error *error) {
  nn_model_object *model = (nn_model_object *)layer->base.owner;
  const char *name = nn_text(changed, "name");
  int namesake = nn_description_find(&model->description, name);
  if (namesake >= 0 && model->layers.items[namesake] != layer)
    return invalid(error, "the model already has a layer named '%s'", name);
  model->layers_changed = true;
  return MOONLET_OK;
}

static moonlet_status set(void *handle, nn_object_type type, va_list *rest, moonlet_error *error) {
  nn_part_object *self;
  TRY(nn_object_find(handle, type, NN_CHANGE, &self, error));
  nn_part *part = self->part;
  if (!part)
    return fail(error, MOONLET_UNSUPPORTED,
                "'%s' is implied by other layers or by the loss: set their properties",
                self->added_as);
  nn_properties changed;
  moonlet_status status =
      nn_read_arguments(&part->properties, part->kind->tables, rest, NULL, &changed, error);
  if (status == MOONLET_OK && type == NN_LAYER && self->base.owner)
    status = tell_model(self, &changed, error);
  if (nn_keep_if(status, &part->properties, &changed) != MOONLET_OK)
    return error_within(error, "%s", part->kind->keyword);
  return MOONLET_OK;
}

static moonlet_status set_scheduler(void *handle, void *scheduler_handle, moonlet_error *error) {
  nn_part_object *optimizer, *scheduler;
  TRY(nn_object_find(handle, NN_OPTIMIZER, NN_CHANGE, &optimizer, error));
  TRY(nn_object_find_loose(scheduler_handle, NN_SCHEDULER, &scheduler, error));
  nn_object_attach(&optimizer->base, &optimizer->scheduler, &scheduler->base);
  return MOONLET_OK;
}

int ml_train_layer_create(ml_train_layer_h *layer, ml_train_layer_type_e type) {
  NN_RETURN(create(layer, NN_LAYER, (int)type, &error));
}

int ml_train_layer_destroy(ml_train_layer_h layer) {
  return nn_destroy(layer, NN_LAYER);
}

int ml_train_layer_set_property(ml_train_layer_h layer, ...) {
  NN_RETURN_VARIADIC(layer, set(layer, NN_LAYER, &rest, &error));
}

int ml_train_layer_set_property_with_single_param(ml_train_layer_h layer, const char *properties) {
  return ml_train_layer_set_property(layer, properties, NULL);
}

int ml_train_optimizer_create(ml_train_optimizer_h *optimizer, ml_train_optimizer_type_e type) {
  NN_RETURN(create(optimizer, NN_OPTIMIZER, (int)type, &error));
}

int ml_train_optimizer_destroy(ml_train_optimizer_h optimizer) {
  return nn_destroy(optimizer, NN_OPTIMIZER);
}

int ml_train_optimizer_set_property(ml_train_optimizer_h optimizer, ...) {
  NN_RETURN_VARIADIC(optimizer, set(optimizer, NN_OPTIMIZER, &rest, &error));
}

int ml_train_optimizer_set_property_with_single_param(ml_train_optimizer_h optimizer,
                                                      const char *properties) {
  return ml_train_optimizer_set_property(optimizer, properties, NULL);
}

int ml_train_optimizer_set_lr_scheduler(ml_train_optimizer_h optimizer,
                                        ml_train_lr_scheduler_h scheduler) {
  NN_RETURN(set_scheduler(optimizer, scheduler, &error));
}

int ml_train_lr_scheduler_create(ml_train_lr_scheduler_h *scheduler,
                                 ml_train_lr_scheduler_type_e type) {
  NN_RETURN(create(scheduler, NN_SCHEDULER, (int)type, &error));
}

int ml_train_lr_scheduler_destroy(ml_train_lr_scheduler_h scheduler) {
  return nn_destroy(scheduler, NN_SCHEDULER);
}

int ml_train_lr_scheduler_set_property(ml_train_lr_scheduler_h scheduler, ...) {
  NN_RETURN_VARIADIC(scheduler, set(scheduler, NN_SCHEDULER, &rest, &error));
}

int ml_train_lr_scheduler_set_property_with_single_param(ml_train_lr_scheduler_h scheduler,
                                                         const char *properties) {
  return ml_train_lr_scheduler_set_property(scheduler, properties, NULL);
}
