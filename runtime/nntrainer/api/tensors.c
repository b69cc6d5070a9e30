/* Copies of a model's shapes and weights, and their accessors. */
#include "nntrainer/api/objects.h"

typedef struct {
  char *name; /* may be NULL */
  moonlet_shape shape;
  moonlet_tensor *values; /* NULL in an info */
} entry;

/* An info or a data. */
typedef struct {
  nn_object base;
  int count;
  entry entries[];
} tensors;

static void clear(nn_object *object) {
  tensors *self = (tensors *)object;
  for (int i = 0; i < self->count; i++) {
    free(self->entries[i].name);
    moonlet_tensor_release(self->entries[i].values);
  }
}

static moonlet_status tensors_new(nn_object_type type, int count, tensors **made,
                                  moonlet_error *error) {
  TRY(nn_object_new(type, sizeof(tensors) + (size_t)count * sizeof(entry), clear, made, error));
  (*made)->count = count;
  return MOONLET_OK;
}

static moonlet_status describe_fields(void *handle, bool inputs, void **info,
                                      moonlet_error *error) {
  nn_model_object *model;
  TRY(nn_object_find(handle, NN_MODEL, NN_LOOK, &model, error));
  NN_REQUIRE(info);
  const nn_network *network = model->network;
  if (!network)
    return invalid(error, "the model has no shapes until it is compiled");
  tensors *made;
  TRY(tensors_new(NN_TENSORS_INFO, inputs ? network->input_count : network->output_count, &made,
                  error));
  for (int i = 0; i < made->count; i++) {
    made->entries[i].shape =
        nn_named_shape(network, (inputs ? network->inputs : network->outputs)[i].shape);
    made->entries[i].shape.dims[0] = nn_int(&model->description.settings, "batch_size", 1);
  }
  *info = made->base.handle;
  return MOONLET_OK;
}

static moonlet_status copy_weights(const nn_network *network, const nn_network_layer *layer,
                                   tensors **data, tensors **info, moonlet_error *error) {
  TRY(tensors_new(NN_TENSORS_DATA, layer->weight_count, data, error));
  TRY(tensors_new(NN_TENSORS_INFO, layer->weight_count, info, error));
  for (int i = 0; i < layer->weight_count; i++) {
    const nn_weight *weight = &network->weights.items[layer->first_weight + i];
    (*info)->entries[i] = (entry){strdup(weight->name), weight->shape};
    if (!(*info)->entries[i].name)
      return out_of_memory(error);
    TRY(nn_weight_get(network, weight, &(*data)->entries[i].values, error));
  }
  return MOONLET_OK;
}

static moonlet_status get_weight(void *handle, const char *name, void **weights, void **info,
                                 moonlet_error *error) {
  nn_model_object *model;
  int index;
  TRY(nn_object_find(handle, NN_MODEL, NN_READ, &model, error));
  NN_REQUIRE(weights);
  NN_REQUIRE(info);
  TRY(nn_model_find_layer(model, name, &index, error));
  if (!model->network)
    return fail(error, NN_NOT_READY, "the model has no weights until it is compiled");
  const nn_network_layer *layer = NULL;
  for (int i = 0; i < model->network->layers.count; i++)
    if (model->network->layers.items[i].declared == index &&
        model->network->layers.items[i].weight_count)
      layer = &model->network->layers.items[i];
  if (!layer)
    return invalid(error, "the layer '%s' has no weights", name);
  TRY(nn_model_draw(model, error));
  tensors *data = NULL, *shapes = NULL;
  if (copy_weights(model->network, layer, &data, &shapes, error) != MOONLET_OK) {
    nn_object_free(data);
    nn_object_free(shapes);
    return error->status;
  }
  *weights = data->base.handle;
  *info = shapes->base.handle;
  return MOONLET_OK;
}

static moonlet_status find_entry(void *handle, nn_object_type type, unsigned index,
                                 const void *result, const entry **found, moonlet_error *error) {
  tensors *self;
  TRY(nn_object_find(handle, type, NN_LOOK, &self, error));
  NN_REQUIRE(result);
  if (index >= (unsigned)self->count)
    return invalid(error, "there is no tensor %u among %d, which count from 0", index, self->count);
  *found = &self->entries[index];
  return MOONLET_OK;
}

static moonlet_status get_count(void *info, unsigned *count, moonlet_error *error) {
  tensors *self;
  TRY(nn_object_find(info, NN_TENSORS_INFO, NN_LOOK, &self, error));
  NN_REQUIRE(count);
  *count = (unsigned)self->count;
  return MOONLET_OK;
}

static moonlet_status get_dimension(void *info, unsigned index, unsigned *dimension,
                                    moonlet_error *error) {
  const entry *e;
  TRY(find_entry(info, NN_TENSORS_INFO, index, dimension, &e, error));
  for (int axis = 0; axis < ML_TENSOR_RANK_LIMIT; axis++)
    dimension[axis] = axis < e->shape.rank ? (unsigned)e->shape.dims[axis] : 0;
  return MOONLET_OK;
}

static moonlet_status get_type(void *info, unsigned index, ml_tensor_type_e *type,
                               moonlet_error *error) {
  const entry *e;
  TRY(find_entry(info, NN_TENSORS_INFO, index, type, &e, error));
  *type = ML_TENSOR_TYPE_FLOAT32;
  return MOONLET_OK;
}

static moonlet_status get_name(void *info, unsigned index, char **name, moonlet_error *error) {
  const entry *e;
  TRY(find_entry(info, NN_TENSORS_INFO, index, name, &e, error));
  *name = e->name ? strdup(e->name) : NULL;
  return e->name && !*name ? out_of_memory(error) : MOONLET_OK;
}

static moonlet_status get_size(void *info, int index, size_t *size, moonlet_error *error) {
  unsigned first = index < 0 ? 0 : (unsigned)index, end = first + 1;
  size_t total = 0;
  if (index < 0)
    TRY(get_count(info, &end, error));
  for (unsigned i = first; i < end; i++) {
    const entry *e;
    TRY(find_entry(info, NN_TENSORS_INFO, i, size, &e, error));
    *size = total += (size_t)moonlet_shape_count(&e->shape) * sizeof(float);
  }
  return MOONLET_OK;
}

static moonlet_status get_values(void *data, unsigned index, void **values, size_t *size,
                                 moonlet_error *error) {
  const entry *e;
  TRY(find_entry(data, NN_TENSORS_DATA, index, values, &e, error));
  NN_REQUIRE(size);
  *values = moonlet_tensor_data(e->values);
  *size = moonlet_tensor_bytes(e->values);
  return MOONLET_OK;
}

int ml_train_model_get_input_tensors_info(ml_train_model_h model, ml_tensors_info_h *info) {
  NN_RETURN(describe_fields(model, true, info, &error));
}

int ml_train_model_get_output_tensors_info(ml_train_model_h model, ml_tensors_info_h *info) {
  NN_RETURN(describe_fields(model, false, info, &error));
}

int ml_train_model_get_weight(ml_train_model_h model, const char *layer_name,
                              ml_tensors_data_h *weights, ml_tensors_info_h *info) {
  NN_RETURN(get_weight(model, layer_name, weights, info, &error));
}

int ml_tensors_info_get_count(ml_tensors_info_h info, unsigned int *count) {
  NN_RETURN(get_count(info, count, &error));
}

int ml_tensors_info_get_tensor_dimension(ml_tensors_info_h info, unsigned int index,
                                         ml_tensor_dimension dimension) {
  NN_RETURN(get_dimension(info, index, dimension, &error));
}

int ml_tensors_info_get_tensor_type(ml_tensors_info_h info, unsigned int index,
                                    ml_tensor_type_e *type) {
  NN_RETURN(get_type(info, index, type, &error));
}

int ml_tensors_info_get_tensor_name(ml_tensors_info_h info, unsigned int index, char **name) {
  NN_RETURN(get_name(info, index, name, &error));
}

int ml_tensors_info_get_tensor_size(ml_tensors_info_h info, int index, size_t *size) {
  NN_RETURN(get_size(info, index, size, &error));
}

int ml_tensors_info_destroy(ml_tensors_info_h info) {
  return nn_destroy(info, NN_TENSORS_INFO);
}

int ml_tensors_data_get_tensor_data(ml_tensors_data_h data, unsigned int index, void **values,
                                    size_t *size) {
  NN_RETURN(get_values(data, index, values, size, &error));
}

int ml_tensors_data_destroy(ml_tensors_data_h data) {
  return nn_destroy(data, NN_TENSORS_DATA);
}
