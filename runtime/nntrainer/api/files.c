/* Saving and loading models. */
#include "nntrainer/api/objects.h"

#include "base/file.h"
#include "nntrainer/dat.h"
#include "nntrainer/ini.h"

#include <stdio.h>
#include <unistd.h>

static moonlet_status adopt_layer(nn_model_object *model, nn_part **part, moonlet_error *error) {
  nn_part_object *layer;
  TRY(nn_part_object_new(NN_LAYER, &layer, error));
  layer->part = *part;
  *part = NULL;
  moonlet_status status = nn_model_add(model, layer, error);
  if (status != MOONLET_OK)
    nn_object_free(layer);
  return status;
}

static moonlet_status check_ini(const nn_model_object *model, const nn_description *read,
                                moonlet_error *error) {
  for (int i = 0; i < read->layers.count; i++) {
    const char *name = nn_text(&read->layers.items[i]->properties, "name");
    if (nn_description_find(&model->description, name) >= 0)
      return invalid(error, "the model already has a layer named '%s'", name);
  }
  return nn_dat_check(read->sources, NN_MODES, error);
}

static moonlet_status note_weights(nn_model_object *model, const char *path, moonlet_error *error) {
  input_file file;
  TRY(input_file_open(path, &file, error));
  input_file_close(&file);
  return (model->weights_path = strdup(path)) ? MOONLET_OK : out_of_memory(error);
}

/* Takes out of `read` what it uses. */
static moonlet_status adopt(nn_model_object *model, nn_description *read, bool with_weights,
                            moonlet_error *error) {
  nn_description *own = &model->description;
  const char *weights = nn_text(&read->settings, "save_path");
  TRY(check_ini(model, read, error));
  if (with_weights && weights)
    TRY(note_weights(model, weights, error));
  model->has_read_ini = true;
  TRY(nn_properties_merge(&own->settings, &read->settings, error));
  for (int i = 0; i < read->layers.count; i++)
    TRY(adopt_layer(model, &read->layers.items[i], error));
  own->optimizer = read->optimizer;
  own->scheduler = read->scheduler;
  memcpy(own->sources, read->sources, sizeof own->sources);
  read->optimizer = read->scheduler = NULL;
  memset(read->sources, 0, sizeof read->sources);
  return MOONLET_OK;
}

static moonlet_status load_ini(nn_model_object *model, const char *path, bool with_weights,
                               moonlet_error *error) {
  if (model->network || model->has_read_ini)
    return invalid(error, "a model loads one INI file, before it is compiled");
  nn_description read = {0};
  nn_work_begin(&model->base);
  moonlet_status status = nn_ini_read(path, &read, error);
  nn_work_end(&model->base);
  if (status == MOONLET_OK && adopt(model, &read, with_weights, error) != MOONLET_OK)
    status = error_within(error, "%s", path);
  nn_description_free(&read);
  return status;
}

static moonlet_status check_format(int format, moonlet_error *error) {
  if (format >= ML_TRAIN_MODEL_FORMAT_BIN && format <= ML_TRAIN_MODEL_FORMAT_INI_WITH_BIN)
    return MOONLET_OK;
  return invalid(error, "the format must be BIN, INI or INI_WITH_BIN, got %d", format);
}

static moonlet_status load(void *handle, const char *path, int format, moonlet_error *error) {
  nn_model_object *model;
  TRY(nn_object_find(handle, NN_MODEL, NN_CHANGE, &model, error));
  NN_REQUIRE(path);
  TRY(check_format(format, error));
  if (format != ML_TRAIN_MODEL_FORMAT_BIN)
    return load_ini(model, path, format == ML_TRAIN_MODEL_FORMAT_INI_WITH_BIN, error);
  if (!model->network)
    return fail(error, NN_NOT_READY, "the model must be compiled before it loads weights");
  nn_position position;
  nn_work_begin(&model->base);
  moonlet_status status = nn_bin_read(model->network, path, &position, error);
  nn_work_end(&model->base);
  TRY(status);
  nn_model_drop_start(model);
  model->progress.position = position;
  return MOONLET_OK;
}

static moonlet_status weights_path_of(const char *path, char weights[PATH_MAX],
                                      moonlet_error *error) {
  const char *dot = strrchr(path, '.');
  size_t stem = dot && !strchr(dot, '/') ? (size_t)(dot - path) : strlen(path);
  if (snprintf(weights, PATH_MAX, "%.*s.bin", (int)stem, path) >= PATH_MAX)
    return invalid(error, "the path is too long");
  if (!strcmp(weights, path))
    return invalid(error, "%s: the INI file cannot have the name of its weights", path);
  return MOONLET_OK;
}

static moonlet_status write_files(const nn_model_object *model, const char *path, int format,
                                  moonlet_error *error) {
  if (format == ML_TRAIN_MODEL_FORMAT_BIN)
    return nn_bin_write(model->network, path, model->progress.position, false, error);
  if (access(path, F_OK) == 0)
    return invalid(error, "%s: it exists, and an INI file is never written over", path);
  nn_description description = nn_model_description(model);
  if (format == ML_TRAIN_MODEL_FORMAT_INI)
    return nn_ini_write(&description, path, NULL, error);
  char weights[PATH_MAX];
  TRY(weights_path_of(path, weights, error));
  TRY(nn_bin_write(model->network, weights, model->progress.position, false, error));
  return nn_ini_write(&description, path, weights, error);
}

static moonlet_status save(void *handle, const char *path, int format, moonlet_error *error) {
  nn_model_object *model;
  TRY(nn_object_find(handle, NN_MODEL, NN_READ, &model, error));
  NN_REQUIRE(path);
  if (!model->network)
    return fail(error, NN_NOT_READY, "the model must be compiled before it is saved");
  TRY(check_format(format, error));
  if (format != ML_TRAIN_MODEL_FORMAT_INI)
    TRY(nn_model_draw(model, error));
  nn_work_begin(&model->base);
  moonlet_status status = write_files(model, path, format, error);
  nn_work_end(&model->base);
  return status;
}

static moonlet_status construct(const char *path, void **model, moonlet_error *error) {
  NN_REQUIRE(path);
  NN_REQUIRE(model);
  nn_model_object *made;
  TRY(nn_model_new(&made, error));
  moonlet_status status = load_ini(made, path, false, error);
  if (status == MOONLET_OK)
    *model = made->base.handle;
  else
    nn_object_free(made);
  return status;
}

int ml_train_model_construct_with_conf(const char *ini_path, ml_train_model_h *model) {
  NN_RETURN(construct(ini_path, model, &error));
}

int ml_train_model_load(ml_train_model_h model, const char *path, ml_train_model_format_e format) {
  NN_RETURN(load(model, path, (int)format, &error));
}

int ml_train_model_save(ml_train_model_h model, const char *path, ml_train_model_format_e format) {
  NN_RETURN(save(model, path, (int)format, &error));
}
