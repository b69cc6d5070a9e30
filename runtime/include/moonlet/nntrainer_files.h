/* NNTrainer's INI, .bin and .dat files, as Moonlet's own models and data sets. */
#ifndef MOONLET_NNTRAINER_FILES_H
#define MOONLET_NNTRAINER_FILES_H

#include "moonlet/data.h"

/* An INI file's model, with what its other files need to know of it. */
typedef struct moonlet_ini moonlet_ini;

/* Builds and compiles the model, with the weights of `bin` unless that is NULL. The options are
 * those of compiling, in place of the file's, and `resume`: whether the optimizer goes on from the
 * state and the counts in `bin`, which by default `continue_train` decides. */
moonlet_status moonlet_ini_load(const char *path, const char *bin, const moonlet_option *options,
                                uint64_t seed, moonlet_ini **ini, moonlet_error *error);
void moonlet_ini_release(moonlet_ini *ini);

/* Lent. */
moonlet_model *moonlet_ini_model(const moonlet_ini *ini);

/* A path is NULL if the file names none. */
typedef struct {
  int64_t epochs, finished_epochs;
  bool continue_train;
  const char *save_path, *save_best_path, *train, *valid, *test;
} moonlet_ini_settings;

moonlet_ini_settings moonlet_ini_get_settings(const moonlet_ini *ini);
/* A .dat file with the model's inputs and labels. */
moonlet_status moonlet_ini_open_data(const moonlet_ini *ini, const char *path,
                                     moonlet_dataset **data, moonlet_error *error);

/* `with_state` adds Adam's moments, if the model has any. */
moonlet_status moonlet_ini_save_weights(const moonlet_ini *ini, const char *path, bool with_state,
                                        moonlet_error *error);
/* The description as it was loaded, with `weights` as its `save_path` unless that is NULL. */
moonlet_status moonlet_ini_save(const moonlet_ini *ini, const char *path, const char *weights,
                                moonlet_error *error);

/* Any data set as a .dat file. Integer labels become one-hot, over `classes` or, if that is 0, over
 * the data set's own. */
moonlet_status moonlet_dataset_write_dat(const moonlet_dataset *data, const char *path,
                                         int64_t classes, moonlet_error *error);

#endif
