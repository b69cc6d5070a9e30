/* Forms of NNTrainer's calls for languages that cannot pass `...`: one string holds all the
 * properties, with '|' between them. */
#ifndef MOONLET_NNTRAINER_INTERNAL_H
#define MOONLET_NNTRAINER_INTERNAL_H

#include "nntrainer.h"

/* Tizen's feature checks, which do nothing on other systems. */
#define check_feature_state()
#define set_feature_state(...)

#ifdef __cplusplus
extern "C" {
#endif

int ml_train_model_compile_with_single_param(ml_train_model_h model, const char *properties);
int ml_train_model_run_with_single_param(ml_train_model_h model, const char *properties);
int ml_train_layer_set_property_with_single_param(ml_train_layer_h layer, const char *properties);
int ml_train_optimizer_set_property_with_single_param(ml_train_optimizer_h optimizer,
                                                      const char *properties);
int ml_train_lr_scheduler_set_property_with_single_param(ml_train_lr_scheduler_h scheduler,
                                                         const char *properties);
int ml_train_dataset_set_property_for_mode_with_single_param(ml_train_dataset_h dataset,
                                                             ml_train_dataset_mode_e mode,
                                                             const char *properties);

#ifdef __cplusplus
}
#endif

#endif
