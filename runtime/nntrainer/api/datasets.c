/* Data sets: a file or a generator for each mode. */
#include "nntrainer/api/objects.h"

#include "nntrainer/dat.h"

static void clear(nn_object *object) {
  for (int mode = 0; mode < NN_MODES; mode++)
    nn_properties_free(&((nn_dataset_object *)object)->sources[mode].properties);
}

/* Takes a generator or a path. */
static moonlet_status replace(nn_source *source, nn_generator generator, void *user_data,
                              const char *path, moonlet_error *error) {
  nn_source made = {.generator = generator, .user_data = user_data};
  if (!generator && !path)
    return invalid(error, "the generator or the file is NULL");
  if (path)
    TRY(nn_properties_set(&made.properties, NN_TABLES(nn_source_rules), "path", path, error));
  TRY(nn_keep_if(nn_dat_check(&made, 1, error), &source->properties, &made.properties));
  *source = made;
  return MOONLET_OK;
}

static moonlet_status find_dataset(void *handle, int mode, nn_dataset_object **dataset,
                                   moonlet_error *error) {
  TRY(nn_object_find(handle, NN_DATASET, NN_CHANGE, dataset, error));
  if (mode < 0 || mode >= NN_MODES)
    return invalid(error, "there is no data set mode %d", mode);
  return MOONLET_OK;
}

static moonlet_status add(void *handle, int mode, nn_generator generator, void *user_data,
                          const char *path, moonlet_error *error) {
  nn_dataset_object *dataset;
  TRY(find_dataset(handle, mode, &dataset, error));
  nn_source *source = &dataset->sources[mode];
  TRY(replace(source, generator, user_data, path, error));
  if (mode == NN_TRAIN)
    dataset->shuffler = (nn_shuffler){0};
  return MOONLET_OK;
}

typedef struct {
  bool needs_training;
  nn_generator generators[NN_MODES];
  const char *paths[NN_MODES];
} first_sources;

static moonlet_status create(void **dataset, first_sources given, moonlet_error *error) {
  NN_REQUIRE(dataset);
  nn_dataset_object *made;
  TRY(nn_object_new(NN_DATASET, sizeof *made, clear, &made, error));
  for (int mode = 0; mode < NN_MODES; mode++)
    if ((given.generators[mode] || given.paths[mode] ||
         (mode == NN_TRAIN && given.needs_training)) &&
        replace(&made->sources[mode], given.generators[mode], NULL, given.paths[mode], error)) {
      nn_object_free(made);
      return error->status;
    }
  *dataset = made->base.handle;
  return MOONLET_OK;
}

static moonlet_status check(const nn_source *source, moonlet_error *error) {
  if (source->generator && nn_text(&source->properties, "path"))
    return invalid(error, "a generator takes no path");
  if (!source->generator && source->user_data)
    return invalid(error, "a file takes no user_data");
  return nn_dat_check(source, 1, error);
}

/* Leaves `rest` unread, for another mode. */
static moonlet_status set(nn_source *source, va_list *rest, moonlet_error *error) {
  nn_source changed = *source;
  va_list copy;
  va_copy(copy, *rest);
  moonlet_status status = nn_read_arguments(&source->properties, NN_TABLES(nn_source_rules), &copy,
                                            &changed.user_data, &changed.properties, error);
  va_end(copy);
  if (status == MOONLET_OK)
    status = check(&changed, error);
  TRY(nn_keep_if(status, &source->properties, &changed.properties));
  *source = changed;
  return MOONLET_OK;
}

static moonlet_status set_one(void *handle, int mode, va_list *rest, moonlet_error *error) {
  nn_dataset_object *dataset;
  TRY(find_dataset(handle, mode, &dataset, error));
  nn_source *source = &dataset->sources[mode];
  if (!nn_source_exists(source))
    return invalid(error, "the data set has no file or generator for mode %d", mode);
  return set(source, rest, error);
}

static moonlet_status set_all(void *handle, va_list *rest, moonlet_error *error) {
  nn_dataset_object *dataset;
  TRY(nn_object_find(handle, NN_DATASET, NN_CHANGE, &dataset, error));
  for (int mode = 0; mode < NN_MODES; mode++)
    if (nn_source_exists(&dataset->sources[mode]))
      TRY(set(&dataset->sources[mode], rest, error));
  return MOONLET_OK;
}

int ml_train_dataset_create(ml_train_dataset_h *dataset) {
  NN_RETURN(create(dataset, (first_sources){0}, &error));
}

int ml_train_dataset_create_with_generator(ml_train_dataset_h *dataset, ml_train_datagen_cb train,
                                           ml_train_datagen_cb valid, ml_train_datagen_cb test) {
  first_sources given = {true, .generators = {train, valid, test}};
  NN_RETURN(create(dataset, given, &error));
}

int ml_train_dataset_create_with_file(ml_train_dataset_h *dataset, const char *train,
                                      const char *valid, const char *test) {
  first_sources given = {true, .paths = {train, valid, test}};
  NN_RETURN(create(dataset, given, &error));
}

int ml_train_dataset_destroy(ml_train_dataset_h dataset) {
  return nn_destroy(dataset, NN_DATASET);
}

int ml_train_dataset_add_generator(ml_train_dataset_h dataset, ml_train_dataset_mode_e mode,
                                   ml_train_datagen_cb generator, void *user_data) {
  NN_RETURN(add(dataset, (int)mode, generator, user_data, NULL, &error));
}

int ml_train_dataset_add_file(ml_train_dataset_h dataset, ml_train_dataset_mode_e mode,
                              const char *path) {
  NN_RETURN(add(dataset, (int)mode, NULL, NULL, path, &error));
}

int ml_train_dataset_set_property(ml_train_dataset_h dataset, ...) {
  NN_RETURN_VARIADIC(dataset, set_all(dataset, &rest, &error));
}

int ml_train_dataset_set_property_for_mode(ml_train_dataset_h dataset, ml_train_dataset_mode_e mode,
                                           ...) {
  NN_RETURN_VARIADIC(mode, set_one(dataset, (int)mode, &rest, &error));
}

int ml_train_dataset_set_property_for_mode_with_single_param(ml_train_dataset_h dataset,
                                                             ml_train_dataset_mode_e mode,
                                                             const char *properties) {
  return ml_train_dataset_set_property_for_mode(dataset, mode, properties, NULL);
}
