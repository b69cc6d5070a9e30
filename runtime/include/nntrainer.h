/* NNTrainer's C API, over Moonlet's runtime.
 *
 * Each function gives an ml_error_e, and leaves a failure's message in moonlet_last_error().
 * `...` is a list of "key=value" strings that ends with NULL; one string may hold several, with '|'
 * between them. A list with a bad property sets none. */
#ifndef MOONLET_NNTRAINER_H
#define MOONLET_NNTRAINER_H

#include "ml-api-common.h"
#include "nntrainer-api-common.h"

#ifdef __cplusplus
extern "C" {
#endif

/* As in moonlet.h, which a program need not include for this alone. */
const char *moonlet_last_error(void); /* NOLINT(readability-redundant-declaration) */

typedef void *ml_train_model_h;
typedef void *ml_train_layer_h;
typedef void *ml_train_optimizer_h;
typedef void *ml_train_lr_scheduler_h;
typedef void *ml_train_dataset_h;

int ml_train_model_construct(ml_train_model_h *model);
int ml_train_model_construct_with_conf(const char *ini_path, ml_train_model_h *model);
/* Destroys its layers, optimizer and data set too. */
int ml_train_model_destroy(ml_train_model_h model);

/* The model owns what it is given; an optimizer or data set that is replaced is the caller's again.
 * Only the data set can be given after compiling. */
int ml_train_model_add_layer(ml_train_model_h model, ml_train_layer_h layer);
int ml_train_model_set_optimizer(ml_train_model_h model, ml_train_optimizer_h optimizer);
int ml_train_model_set_dataset(ml_train_model_h model, ml_train_dataset_h dataset);
/* Lends the layer that was added under that name or, once compiled, one that is implied, such as
 * "NAME/activation_realized". An implied layer takes no properties. */
int ml_train_model_get_layer(ml_train_model_h model, const char *name, ml_train_layer_h *layer);

/* Once, before running. */
int ml_train_model_compile(ml_train_model_h model, ...);
/* Trains, validates and tests, and returns when that is done. Generators run on this thread. */
int ml_train_model_run(ml_train_model_h model, ...);

/* The caller frees `summary`. */
int ml_train_model_get_summary(ml_train_model_h model, ml_train_summary_type_e verbosity,
                               char **summary);
/* After compiling, these give copies, which the caller destroys. */
int ml_train_model_get_input_tensors_info(ml_train_model_h model, ml_tensors_info_h *info);
int ml_train_model_get_output_tensors_info(ml_train_model_h model, ml_tensors_info_h *info);
int ml_train_model_get_weight(ml_train_model_h model, const char *layer_name,
                              ml_tensors_data_h *weights, ml_tensors_info_h *info);

/* After compiling. An INI file is never written over. */
int ml_train_model_save(ml_train_model_h model, const char *path, ml_train_model_format_e format);
/* An INI file once, before compiling; weights after it. */
int ml_train_model_load(ml_train_model_h model, const char *path, ml_train_model_format_e format);

int ml_train_layer_create(ml_train_layer_h *layer, ml_train_layer_type_e type);
int ml_train_layer_destroy(ml_train_layer_h layer);
int ml_train_layer_set_property(ml_train_layer_h layer, ...);

int ml_train_optimizer_create(ml_train_optimizer_h *optimizer, ml_train_optimizer_type_e type);
int ml_train_optimizer_destroy(ml_train_optimizer_h optimizer);
int ml_train_optimizer_set_property(ml_train_optimizer_h optimizer, ...);
/* The optimizer owns the scheduler, until another replaces it. */
int ml_train_optimizer_set_lr_scheduler(ml_train_optimizer_h optimizer,
                                        ml_train_lr_scheduler_h scheduler);

int ml_train_lr_scheduler_create(ml_train_lr_scheduler_h *scheduler,
                                 ml_train_lr_scheduler_type_e type);
int ml_train_lr_scheduler_destroy(ml_train_lr_scheduler_h scheduler);
int ml_train_lr_scheduler_set_property(ml_train_lr_scheduler_h scheduler, ...);

int ml_train_dataset_create(ml_train_dataset_h *dataset);
int ml_train_dataset_destroy(ml_train_dataset_h dataset);
int ml_train_dataset_add_generator(ml_train_dataset_h dataset, ml_train_dataset_mode_e mode,
                                   ml_train_datagen_cb generator, void *user_data);
int ml_train_dataset_add_file(ml_train_dataset_h dataset, ml_train_dataset_mode_e mode,
                              const char *path);
/* Among the properties, "user_data" is followed by a pointer for the mode's generator. */
int ml_train_dataset_set_property_for_mode(ml_train_dataset_h dataset, ml_train_dataset_mode_e mode,
                                           ...);

/* Older forms. `valid` and `test` may be NULL, and properties go to each mode that has a source. */
int ml_train_dataset_create_with_generator(ml_train_dataset_h *dataset, ml_train_datagen_cb train,
                                           ml_train_datagen_cb valid, ml_train_datagen_cb test);
int ml_train_dataset_create_with_file(ml_train_dataset_h *dataset, const char *train,
                                      const char *valid, const char *test);
int ml_train_dataset_set_property(ml_train_dataset_h dataset, ...);

#ifdef __cplusplus
}
#endif

#endif
