/* Putting a model together. */
#include "nntrainer/api/objects.h"

#include "base/letters.h"

#include <stdio.h>

static void clear(nn_object *object) {
  nn_model_object *model = (nn_model_object *)object;
  while (model->layers.count)
    nn_object_free(model->layers.items[--model->layers.count]);
  free(model->layers.items);
  while (model->implied.count)
    nn_object_free(model->implied.items[--model->implied.count]);
  free(model->implied.items);
  nn_object_free(model->optimizer);
  nn_object_free(model->dataset);
  nn_network_free(model->network);
  nn_description_free(&model->description);
  free(model->weights_path);
  free(model->undrawn);
}

moonlet_status nn_model_new(nn_model_object **model, moonlet_error *error) {
  return nn_object_new(NN_MODEL, sizeof **model, clear, model, error);
}

moonlet_status nn_model_add(nn_model_object *model, nn_part_object *layer, moonlet_error *error) {
  if (!LIST_PUSH(model->layers, layer))
    return out_of_memory(error);
  if (nn_description_add(&model->description, layer->part, error) != MOONLET_OK) {
    model->layers.count--;
    return error->status;
  }
  layer->base.owner = &model->base;
  snprintf(layer->added_as, sizeof layer->added_as, "%s",
           nn_text(&layer->part->properties, "name"));
  return MOONLET_OK;
}

nn_description nn_model_description(const nn_model_object *model) {
  nn_description whole = model->description;
  const nn_part_object *optimizer = model->optimizer;
  if (optimizer && !whole.optimizer) {
    whole.optimizer = optimizer->part;
    whole.scheduler = optimizer->scheduler ? optimizer->scheduler->part : NULL;
  }
  for (int mode = 0; model->dataset && mode < NN_MODES; mode++)
    if (!nn_source_exists(&whole.sources[mode]))
      whole.sources[mode] = model->dataset->sources[mode];
  return whole;
}

moonlet_status nn_model_find_layer(const nn_model_object *model, const char *name, int *index,
                                   moonlet_error *error) {
  NN_REQUIRE(name);
  for (*index = 0; *index < model->layers.count; ++*index)
    if (same_letters(model->layers.items[*index]->added_as, name))
      return MOONLET_OK;
  if (model->network && (*index = nn_description_find(&model->description, name)) >= 0)
    return MOONLET_OK;
  return invalid(error, "the model has no layer that was added as '%s'", name);
}

static moonlet_status construct(void **model, moonlet_error *error) {
  NN_REQUIRE(model);
  nn_model_object *made;
  TRY(nn_model_new(&made, error));
  *model = made->base.handle;
  return MOONLET_OK;
}

/* Finds a model that is not compiled, and a layer or optimizer for it. */
static moonlet_status find_both(void *handle, nn_model_object **model, void *part_handle,
                                nn_object_type type, nn_part_object **part, moonlet_error *error) {
  TRY(nn_object_find(handle, NN_MODEL, NN_CHANGE, model, error));
  TRY(nn_object_find_loose(part_handle, type, part, error));
  if ((*model)->network)
    return fail(error, MOONLET_UNSUPPORTED, "a compiled model takes no new layer or optimizer");
  return MOONLET_OK;
}

static moonlet_status add_layer(void *handle, void *layer_handle, moonlet_error *error) {
  nn_model_object *model;
  nn_part_object *layer;
  TRY(find_both(handle, &model, layer_handle, NN_LAYER, &layer, error));
  return nn_model_add(model, layer, error);
}

static moonlet_status set_optimizer(void *handle, void *optimizer_handle, moonlet_error *error) {
  nn_model_object *model;
  nn_part_object *optimizer;
  TRY(find_both(handle, &model, optimizer_handle, NN_OPTIMIZER, &optimizer, error));
  nn_object_attach(&model->base, &model->optimizer, &optimizer->base);
  nn_part_free(model->description.optimizer);
  nn_part_free(model->description.scheduler);
  model->description.optimizer = model->description.scheduler = NULL;
  return MOONLET_OK;
}

static moonlet_status set_dataset(void *handle, void *dataset_handle, moonlet_error *error) {
  nn_model_object *model;
  nn_dataset_object *dataset;
  TRY(nn_object_find(handle, NN_MODEL, NN_CHANGE, &model, error));
  TRY(nn_object_find_loose(dataset_handle, NN_DATASET, &dataset, error));
  if (!nn_source_exists(&dataset->sources[NN_TRAIN]))
    return invalid(error, "the data set has no training data");
  nn_object_attach(&model->base, &model->dataset, &dataset->base);
  for (int mode = 0; mode < NN_MODES; mode++)
    if (nn_source_exists(&dataset->sources[mode]))
      nn_properties_free(&model->description.sources[mode].properties);
  return MOONLET_OK;
}

static moonlet_status get_implied(nn_model_object *model, const char *name, void **handle,
                                  moonlet_error *error) {
  for (int i = 0; i < model->implied.count; i++)
    if (strcmp(model->implied.items[i]->added_as, name) == 0) {
      *handle = model->implied.items[i]->base.handle;
      return MOONLET_OK;
    }
  nn_part_object *made;
  TRY(nn_part_object_new(NN_LAYER, &made, error));
  if (!LIST_PUSH(model->implied, made)) {
    nn_object_free(made);
    return out_of_memory(error);
  }
  made->base.owner = &model->base;
  snprintf(made->added_as, sizeof made->added_as, "%s", name);
  *handle = made->base.handle;
  return MOONLET_OK;
}

static moonlet_status get_layer(void *handle, const char *name, void **layer,
                                moonlet_error *error) {
  nn_model_object *model;
  int index;
  TRY(nn_object_find(handle, NN_MODEL, NN_LOOK, &model, error));
  NN_REQUIRE(layer);
  NN_REQUIRE(name);
  const nn_network_layer *built = model->network ? nn_network_find(model->network, name) : NULL;
  if (built && built->declared < 0)
    return get_implied(model, built->name, layer, error);
  TRY(nn_model_find_layer(model, name, &index, error));
  *layer = model->layers.items[index]->base.handle;
  return MOONLET_OK;
}

int ml_train_model_construct(ml_train_model_h *model) {
  NN_RETURN(construct(model, &error));
}

int ml_train_model_destroy(ml_train_model_h model) {
  return nn_destroy(model, NN_MODEL);
}

int ml_train_model_add_layer(ml_train_model_h model, ml_train_layer_h layer) {
  NN_RETURN(add_layer(model, layer, &error));
}

int ml_train_model_set_optimizer(ml_train_model_h model, ml_train_optimizer_h optimizer) {
  NN_RETURN(set_optimizer(model, optimizer, &error));
}

int ml_train_model_set_dataset(ml_train_model_h model, ml_train_dataset_h dataset) {
  NN_RETURN(set_dataset(model, dataset, &error));
}

int ml_train_model_get_layer(ml_train_model_h model, const char *name, ml_train_layer_h *layer) {
  NN_RETURN(get_layer(model, name, layer, &error));
}
