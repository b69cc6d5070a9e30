/* Compiling a model, and running it. */
#include "nntrainer/api/objects.h"

#include "nntrainer/compile.h"
#include "tensor/tensor.h"

enum { DROPOUT_SEED = 0 };

void nn_model_drop_start(nn_model_object *model) {
  free(model->undrawn);
  model->undrawn = NULL;
}

moonlet_status nn_model_draw(nn_model_object *model, moonlet_error *error) {
  if (!model->undrawn)
    return MOONLET_OK;
  nn_work_begin(&model->base);
  moonlet_status status = nn_start_draw(model->undrawn, model->network, error);
  nn_work_end(&model->base);
  if (status == MOONLET_OK)
    nn_model_drop_start(model);
  return status;
}

static moonlet_status copy_floats(const nn_network *from, const nn_network *to, int weight,
                                  moonlet_error *error) {
  moonlet_tensor *values;
  TRY(nn_weight_get(from, &from->weights.items[weight], &values, error));
  moonlet_status status = nn_weight_set(to, &to->weights.items[weight], values, error);
  moonlet_tensor_release(values);
  return status;
}

/* So that integers stay integers. */
static moonlet_status copy_stored(const nn_network *from, const nn_network *to, int weight,
                                  moonlet_error *error) {
  const char *name = moonlet_model_weight(to->model, to->weights.items[weight].index).name;
  moonlet_tensor *values;
  TRY(moonlet_model_get_weight(from->model, from->weights.items[weight].index, &values, error));
  moonlet_status status = moonlet_model_set_weights(to->model, &name, &values, 1, error);
  moonlet_tensor_release(values);
  return status;
}

static moonlet_status copy_weights(const nn_network *from, const nn_network *to,
                                   moonlet_error *error) {
  if (from->weights.count != to->weights.count)
    return invalid(error, "a compiled model cannot gain or lose weights");
  for (int i = 0; i < to->weights.count; i++) {
    const nn_weight *old = &from->weights.items[i], *new = &to->weights.items[i];
    if (!moonlet_shape_equal(&old->shape, &new->shape))
      return invalid(error, "'%s' was compiled as %s, and cannot become %s", old->name,
                     SHAPE_TEXT(&old->shape), SHAPE_TEXT(&new->shape));
    TRY((dtype_has_scales(new->dtype) ? copy_stored : copy_floats)(from, to, i, error));
  }
  return MOONLET_OK;
}

static moonlet_status fill(nn_model_object *model, const nn_description *description,
                           nn_network **network, nn_start **start, moonlet_error *error) {
  TRY(nn_network_new(description, DROPOUT_SEED, network, error));
  TRY(nn_start_new(*network, start, error));
  if (!model->network && model->weights_path)
    TRY(nn_bin_expect(*network, model->weights_path, error));
  TRY(nn_compile(description, *network, NULL, error));
  if (model->network)
    return copy_weights(model->network, *network, error);
  if (model->weights_path)
    return nn_bin_read(*network, model->weights_path, &model->progress.position, error);
  return MOONLET_OK;
}

/* Gives the model a network with those settings, and with the weights that it has so far. */
static moonlet_status build(nn_model_object *model, const nn_properties *settings,
                            moonlet_error *error) {
  nn_description description = nn_model_description(model);
  description.settings = *settings;
  if (!description.layers.count || !description.optimizer)
    return invalid(error, "the model has no %s", description.layers.count ? "optimizer" : "layers");
  nn_network *network = NULL;
  nn_start *start = NULL;
  nn_work_begin(&model->base);
  moonlet_status status = fill(model, &description, &network, &start, error);
  nn_work_end(&model->base);
  bool first = status == MOONLET_OK && !model->network;
  if (first)
    nn_start_reserve(start, network, &nn_weight_stream);
  if (first && !model->weights_path)
    model->undrawn = start;
  else
    free(start);
  nn_network_free(status == MOONLET_OK ? model->network : network);
  TRY(status);
  model->network = network;
  model->layers_changed = false;
  return MOONLET_OK;
}

static moonlet_status compile(void *handle, va_list *rest, moonlet_error *error) {
  nn_model_object *model;
  TRY(nn_object_find(handle, NN_MODEL, NN_CHANGE, &model, error));
  if (model->network)
    return fail(error, MOONLET_UNSUPPORTED, "the model is already compiled");
  nn_properties changed, *settings = &model->description.settings;
  moonlet_status status = nn_read_arguments(settings, NN_TABLES(nn_run_rules, nn_compile_rules),
                                            rest, NULL, &changed, error);
  if (status == MOONLET_OK)
    status = build(model, &changed, error);
  return nn_keep_if(status, settings, &changed);
}

/* A run takes these settings, as in NNTrainer, but the network has been built without them. */
static moonlet_status restore_types(const nn_properties *compiled, nn_properties *changed,
                                    moonlet_error *error) {
  static const char *const keys[] = {"model_tensor_type", "tensor_format"};
  for (int i = 0; i < COUNT_OF(keys); i++) {
    const char *value = nn_text(compiled, keys[i]);
    if (value)
      TRY(nn_properties_set(changed, NN_TABLES(nn_run_rules), keys[i], value, error));
    else
      nn_properties_remove(changed, keys[i]);
  }
  return MOONLET_OK;
}

static moonlet_status run(void *handle, va_list *rest, moonlet_error *error) {
  nn_model_object *model;
  TRY(nn_object_find(handle, NN_MODEL, NN_CHANGE, &model, error));
  if (!model->network)
    return invalid(error, "the model must be compiled before it runs");
  nn_properties changed, *settings = &model->description.settings;
  moonlet_status status =
      nn_read_arguments(settings, NN_TABLES(nn_run_rules), rest, NULL, &changed, error);
  if (status == MOONLET_OK)
    status = restore_types(settings, &changed, error);
  TRY(nn_keep_if(status, settings, &changed));
  TRY(nn_model_draw(model, error));
  if (model->layers_changed)
    TRY(build(model, settings, error));
  nn_description description = nn_model_description(model);
  bool from_ini = !model->dataset || nn_source_exists(&model->description.sources[NN_TRAIN]);
  nn_shuffler *shuffler = from_ini ? &model->shuffler : &model->dataset->shuffler;
  nn_work_begin(&model->base);
  status = nn_train(&description, model->network, &model->progress, shuffler, error);
  nn_work_end(&model->base);
  return status;
}

int ml_train_model_compile(ml_train_model_h model, ...) {
  NN_RETURN_VARIADIC(model, compile(model, &rest, &error));
}

int ml_train_model_compile_with_single_param(ml_train_model_h model, const char *properties) {
  return ml_train_model_compile(model, properties, NULL);
}

int ml_train_model_run(ml_train_model_h model, ...) {
  NN_RETURN_VARIADIC(model, run(model, &rest, &error));
}

int ml_train_model_run_with_single_param(ml_train_model_h model, const char *properties) {
  return ml_train_model_run(model, properties, NULL);
}
