/* Tensors, weights and whole models on disk. A write replaces its target whole or not at all. */
#ifndef MOONLET_FILES_H
#define MOONLET_FILES_H

#include "moonlet/model.h"

typedef struct {
  int count;
  char **names;
  moonlet_tensor **tensors;
} moonlet_named_tensors;

/* From safetensors. */
moonlet_status moonlet_read(const char *path, moonlet_named_tensors *tensors, moonlet_error *error);
/* Releases the names and tensors, and empties it. */
void moonlet_named_tensors_clear(moonlet_named_tensors *tensors);
moonlet_status moonlet_write(const char *path, const char *const *names,
                             moonlet_tensor *const *tensors, int count, moonlet_error *error);

moonlet_status moonlet_model_save_weights(moonlet_model *model, const char *path,
                                          moonlet_error *error);
/* Matches by name and shape. With the option `strict` false, names that only one side has are
 * passed over. */
moonlet_status moonlet_model_load_weights(moonlet_model *model, const char *path,
                                          const moonlet_option *options, moonlet_error *error);

moonlet_status moonlet_model_save(moonlet_model *model, const char *folder, moonlet_error *error);
moonlet_status moonlet_model_load(const char *folder, const moonlet_option *options,
                                  moonlet_model **model, moonlet_error *error);

#endif
