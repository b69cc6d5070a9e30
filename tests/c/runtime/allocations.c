/* Refuses each allocation of what only C can reach; tests/c/lua/allocations.c has the rest. */
#include "custom_kinds.h"
#include "ml_train.h"
#include "tests/c/refusals.h"
#include "tests/c/soak.h"

/* Both APIs give 0 for success. */
#define ATTEMPT(call)                                                                              \
  do {                                                                                             \
    begin_attempt();                                                                               \
    bool failed = (call) != 0;                                                                     \
    if (end_attempt(failed ? moonlet_last_error() : NULL) ? (call) != 0 : failed)                  \
      fail_msg("allocation %ld: %s: %s", allocator.to_refuse, #call, moonlet_last_error());        \
  } while (0)

static void expect_usual(double *usual, double result) {
  if (*usual != 0 && result != *usual)
    report("the result is wrong", "");
  *usual = *usual != 0 ? *usual : result;
}

/* One batch, so that a fit that fails has either made its update or not. */
static void fit_custom_kinds(void *usual) {
  const moonlet_layer_row rows[] = {{"wave"}, {"cube"}, {0}};
  moonlet_batch batch = batch_of(MOONLET_SHAPE(4, FEATURES));
  moonlet_model *model;
  moonlet_loss *loss;
  moonlet_optimizer *sgd;
  moonlet_dataset *data;
  moonlet_evaluation evaluation;
  ATTEMPT(moonlet_model_sequential(MOONLET_F32, &MOONLET_SHAPE(FEATURES), rows, 1, &model, &error));
  ATTEMPT(moonlet_loss_new("miss", NULL, NULL, &loss, &error));
  ATTEMPT(moonlet_optimizer_new("sgd", NULL, NULL, &sgd, &error));
  ATTEMPT(moonlet_model_compile(model, &(moonlet_compilation){&loss, 1, sgd}, &error));
  ATTEMPT(moonlet_dataset_tensors(&batch, &data, &error));
  ATTEMPT(moonlet_model_fit(model, data, &(moonlet_fitting){0}, &(moonlet_fit_report){0}, &error));
  ATTEMPT(moonlet_model_save(model, "saved", &error));
  moonlet_model_release(model);
  ATTEMPT(moonlet_model_load("saved", NULL, &model, &error));
  ATTEMPT(moonlet_model_evaluate(model, data, &evaluation, &error));
  expect_usual(usual, evaluation.loss);
  moonlet_dataset_release(data);
  moonlet_optimizer_release(sgd);
  moonlet_loss_release(loss);
  moonlet_model_release(model);
  release_batch(&batch);
}

static void describe(ml_train_model_h model) {
  ml_train_layer_h layer;
  ml_train_optimizer_h optimizer;
  ml_train_lr_scheduler_h scheduler;
  ml_train_dataset_h data;
  ATTEMPT(ml_train_layer_create(&layer, ML_TRAIN_LAYER_TYPE_FC));
  ATTEMPT(ml_train_layer_set_property(layer, "name=fc", "input_shape=3", "unit=2", NULL));
  ATTEMPT(ml_train_layer_set_property(layer, "weight_initializer=ones | activation=tanh", NULL));
  ATTEMPT(ml_train_model_add_layer(model, layer));
  ATTEMPT(ml_train_optimizer_create(&optimizer, ML_TRAIN_OPTIMIZER_TYPE_ADAM));
  ATTEMPT(ml_train_lr_scheduler_create(&scheduler, ML_TRAIN_LR_SCHEDULER_TYPE_CONSTANT));
  ATTEMPT(ml_train_lr_scheduler_set_property(scheduler, "learning_rate=0.1", NULL));
  ATTEMPT(ml_train_optimizer_set_lr_scheduler(optimizer, scheduler));
  ATTEMPT(ml_train_model_set_optimizer(model, optimizer));
  ATTEMPT(ml_train_dataset_create_with_file(&data, "train.dat", NULL, NULL));
  ATTEMPT(ml_train_model_set_dataset(model, data));
}

static void use_ml_train(void *usual) {
  ml_train_model_h model;
  ml_tensors_data_h weights;
  ml_tensors_info_h info;
  char *summary;
  ATTEMPT(ml_train_model_construct(&model));
  describe(model);
  ATTEMPT(ml_train_model_compile(model, "loss=mse", "batch_size=1", NULL));
  ATTEMPT(ml_train_model_run(model, "epochs=1", NULL));
  ATTEMPT(ml_train_model_get_summary(model, ML_TRAIN_SUMMARY_TENSOR, &summary));
  free(summary);
  remove("a.ini");
  ATTEMPT(ml_train_model_save(model, "a.ini", ML_TRAIN_MODEL_FORMAT_INI_WITH_BIN));
  ATTEMPT(ml_train_model_destroy(model));
  ATTEMPT(ml_train_model_construct_with_conf("a.ini", &model));
  ATTEMPT(ml_train_model_compile(model, NULL));
  ATTEMPT(ml_train_model_load(model, "a.bin", BIN));
  ATTEMPT(ml_train_model_get_weight(model, "fc", &weights, &info));
  ATTEMPT(ml_tensors_data_destroy(weights));
  ATTEMPT(ml_tensors_info_destroy(info));
  expect_usual(usual, first_weight(model));
  ATTEMPT(ml_train_model_destroy(model));
}

TEST(any_allocation_may_fail) {
  long alike = soak_count(1, 0);
  write_samples("train.dat", 1);
  long refused = refuse_each("custom kinds", fit_custom_kinds, &(double){0}, alike) +
                 refuse_each("ml_train", use_ml_train, &(double){0}, alike);
  soak_report(refused, "allocations refused");
  assert_true(refused > 0);
  assert_int_equal(faults, 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {in_new_folder(any_allocation_may_fail)};
  return cmocka_run_group_tests(tests, register_kinds, NULL);
}
