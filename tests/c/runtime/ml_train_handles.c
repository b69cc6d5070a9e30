/* Ownership, states and misuse of NNTrainer's handles. */
#include "ml_train.h"

#include <pthread.h>
#include <stdatomic.h>

static void assert_no_model(void *bad) {
  void *out;
  char *text;
  assert_invalid(ml_train_model_compile(bad, NULL), "model handle");
  assert_invalid(ml_train_model_compile_with_single_param(bad, "epochs=1"), "model handle");
  assert_invalid(ml_train_model_run(bad, NULL), "model handle");
  assert_invalid(ml_train_model_add_layer(bad, bad), "model handle");
  assert_invalid(ml_train_model_set_optimizer(bad, bad), "model handle");
  assert_invalid(ml_train_model_set_dataset(bad, bad), "model handle");
  assert_invalid(ml_train_model_get_layer(bad, "fc", &out), "model handle");
  assert_invalid(ml_train_model_get_summary(bad, ML_TRAIN_SUMMARY_MODEL, &text), "model handle");
  assert_invalid(ml_train_model_get_input_tensors_info(bad, &out), "model handle");
  assert_invalid(ml_train_model_get_output_tensors_info(bad, &out), "model handle");
  assert_invalid(ml_train_model_get_weight(bad, "fc", &out, &out), "model handle");
  assert_invalid(ml_train_model_save(bad, "m.bin", BIN), "model handle");
  assert_invalid(ml_train_model_load(bad, "m.bin", BIN), "model handle");
  assert_invalid(ml_train_model_destroy(bad), "model handle");
}

static void assert_no_part(void *bad, ml_train_model_h model) {
  assert_invalid(ml_train_model_add_layer(model, bad), "layer handle");
  assert_invalid(ml_train_model_set_optimizer(model, bad), "optimizer handle");
  assert_invalid(ml_train_model_set_dataset(model, bad), "data set handle");
  assert_invalid(ml_train_layer_set_property(bad, "unit=1", NULL), "layer handle");
  assert_invalid(ml_train_layer_destroy(bad), "layer handle");
  assert_invalid(ml_train_optimizer_set_property(bad, NULL), "optimizer handle");
  assert_invalid(ml_train_optimizer_set_lr_scheduler(bad, bad), "optimizer handle");
  assert_invalid(ml_train_optimizer_destroy(bad), "optimizer handle");
  assert_invalid(ml_train_lr_scheduler_set_property(bad, NULL), "scheduler handle");
  assert_invalid(ml_train_lr_scheduler_destroy(bad), "scheduler handle");
  assert_invalid(ml_train_dataset_add_generator(bad, TRAIN, give_sample, NULL), "data set handle");
  assert_invalid(ml_train_dataset_add_file(bad, TRAIN, "a.dat"), "data set handle");
  assert_invalid(ml_train_dataset_set_property(bad, NULL), "data set handle");
  assert_invalid(ml_train_dataset_set_property_for_mode(bad, TRAIN, NULL), "data set handle");
  assert_invalid(ml_train_dataset_destroy(bad), "data set handle");
  assert_invalid(ml_tensors_info_get_count(bad, &(unsigned){0}), "info handle");
  assert_invalid(ml_tensors_info_destroy(bad), "info handle");
  assert_invalid(ml_tensors_data_get_tensor_data(bad, 0, &bad, &(size_t){0}), "data handle");
  assert_invalid(ml_tensors_data_destroy(bad), "data handle");
}

TEST(wrong_handles_are_refused) {
  ml_train_model_h gone = new_classifier();
  ml_train_layer_h gone_with_it;
  assert_done(ml_train_model_get_layer(gone, "fc", &gone_with_it));
  assert_done(ml_train_model_destroy(gone));
  ml_train_model_h model = new_classifier();
  ml_train_layer_h layer = new_layer(ML_TRAIN_LAYER_TYPE_FC, NULL);
  void *wrong[] = {NULL, gone, gone_with_it, &model, (void *)1, (void *)UINTPTR_MAX};
  for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++) {
    assert_no_model(wrong[i]);
    assert_no_part(wrong[i], model);
  }
  assert_no_model(layer);
  assert_no_part(model, model);
  assert_done(ml_train_layer_destroy(layer));
  assert_done(ml_train_model_destroy(model));
}

TEST(null_arguments_and_unknown_types_are_refused) {
  void *out;
  assert_invalid(ml_train_model_construct(NULL), "NULL");
  assert_invalid(ml_train_model_construct_with_conf(NULL, &out), "NULL");
  assert_invalid(ml_train_model_construct_with_conf("m.ini", NULL), "NULL");
  assert_invalid(ml_train_layer_create(NULL, ML_TRAIN_LAYER_TYPE_FC), "NULL");
  assert_invalid(ml_train_dataset_create(NULL), "NULL");
  assert_invalid(ml_train_layer_create(&out, ML_TRAIN_LAYER_TYPE_UNKNOWN), "no type 999");
  assert_invalid(ml_train_optimizer_create(&out, ML_TRAIN_OPTIMIZER_TYPE_UNKNOWN), "no type");
  assert_invalid(ml_train_lr_scheduler_create(&out, ML_TRAIN_LR_SCHEDULER_TYPE_UNKNOWN), "no type");
  ml_train_model_h model = new_fed_classifier(NULL);
  assert_invalid(ml_train_model_get_layer(model, NULL, &out), "NULL");
  assert_invalid(ml_train_model_get_layer(model, "fc", NULL), "NULL");
  assert_invalid(ml_train_model_get_summary(model, ML_TRAIN_SUMMARY_MODEL, NULL), "NULL");
  assert_invalid(ml_train_model_get_input_tensors_info(model, NULL), "NULL");
  assert_invalid(ml_train_model_get_weight(model, NULL, &out, &out), "NULL");
  assert_invalid(ml_train_model_get_weight(model, "fc", NULL, &out), "NULL");
  assert_invalid(ml_train_model_get_weight(model, "fc", &out, NULL), "NULL");
  assert_invalid(ml_train_model_save(model, NULL, BIN), "NULL");
  assert_invalid(ml_train_model_load(model, NULL, BIN), "NULL");
  assert_done(ml_train_model_destroy(model));
}

TEST(each_layer_type_is_made_or_refused_with_a_reason) {
  static const int ranges[][2] = {{0, 53}, {300, 302}, {500, 503}};
  for (int range = 0; range < 3; range++)
    for (int type = ranges[range][0]; type <= ranges[range][1]; type++) {
      ml_train_layer_h layer;
      int code = ml_train_layer_create(&layer, (ml_train_layer_type_e)type);
      if (type == ML_TRAIN_LAYER_TYPE_BACKBONE_NNSTREAMER)
        assert_code(code, ML_ERROR_NOT_SUPPORTED, "NNStreamer");
      else if (type == ML_TRAIN_LAYER_TYPE_TENSOR || type == ML_TRAIN_LAYER_TYPE_GATHER)
        assert_int_not_equal(code, ML_ERROR_NONE);
      else
        assert_done(code || ml_train_layer_destroy(layer));
    }
}

TEST(an_owner_destroys_what_it_is_given_and_returns_what_is_replaced) {
  ml_train_optimizer_h first = new_optimizer(ML_TRAIN_OPTIMIZER_TYPE_SGD, NULL);
  ml_train_optimizer_h second = new_optimizer(ML_TRAIN_OPTIMIZER_TYPE_ADAMW, NULL);
  ml_train_model_h model = new_model("input_shape=3", "unit=2", first), other = new_classifier();
  ml_train_lr_scheduler_h old, scheduler;
  ml_train_layer_h layer;
  assert_done(ml_train_lr_scheduler_create(&old, ML_TRAIN_LR_SCHEDULER_TYPE_STEP));
  assert_done(ml_train_lr_scheduler_create(&scheduler, ML_TRAIN_LR_SCHEDULER_TYPE_CONSTANT));
  assert_done(ml_train_optimizer_set_lr_scheduler(second, old));
  assert_done(ml_train_optimizer_set_lr_scheduler(second, scheduler));
  assert_done(ml_train_model_set_optimizer(model, second));
  ml_train_dataset_h replaced = feed(model, give_sample, NULL),
                     data = feed(model, give_sample, NULL);
  assert_done(ml_train_model_get_layer(model, "fc", &layer));

  assert_invalid(ml_train_optimizer_set_lr_scheduler(first, scheduler), "belongs to its optimizer");
  assert_invalid(ml_train_model_set_optimizer(model, second), "belongs to its model");
  assert_invalid(ml_train_model_set_dataset(other, data), "belongs to its model");
  assert_invalid(ml_train_model_add_layer(other, layer), "belongs to its model");
  assert_invalid(ml_train_lr_scheduler_destroy(scheduler), "belongs");
  assert_invalid(ml_train_optimizer_destroy(second), "belongs");
  assert_invalid(ml_train_dataset_destroy(data), "belongs");
  assert_invalid(ml_train_layer_destroy(layer), "belongs");
  assert_done(ml_train_lr_scheduler_set_property(scheduler, "learning_rate=1", NULL));
  assert_done(ml_train_layer_set_property(layer, "unit=3", NULL));

  assert_done(ml_train_model_destroy(model));
  assert_invalid(ml_train_lr_scheduler_set_property(scheduler, NULL), "destroyed");
  assert_invalid(ml_train_dataset_destroy(data), "destroyed");
  assert_done(ml_train_model_set_dataset(other, replaced));
  assert_done(ml_train_lr_scheduler_destroy(old));
  assert_done(ml_train_optimizer_destroy(first));
  assert_done(ml_train_model_destroy(other));
}

TEST(layers_are_found_by_the_names_that_they_were_added_with) {
  ml_train_model_h model = new_classifier();
  ml_train_layer_h found, layer = new_layer(ML_TRAIN_LAYER_TYPE_FC, "name=Input0");
  assert_invalid(ml_train_model_add_layer(model, layer), "already has a layer named 'input0'");
  assert_done(ml_train_layer_destroy(layer));
  assert_done(ml_train_model_add_layer(model, layer = new_layer(ML_TRAIN_LAYER_TYPE_FC, NULL)));
  assert_invalid(ml_train_layer_set_property(layer, "name=fc", NULL), "already has");
  assert_done(ml_train_layer_set_property(layer, "name=head", NULL));
  assert_invalid(ml_train_model_get_layer(model, "head", &found), "no layer");
  assert_done(ml_train_model_get_layer(model, "fully_connected1", &found));
  assert_ptr_equal(found, layer);
  assert_done(ml_train_model_destroy(model));
}

TEST(a_compiled_model_lends_its_implied_layers) {
  ml_train_model_h model = new_classifier();
  ml_train_layer_h found, again;
  assert_invalid(ml_train_model_get_layer(model, "fc/activation_realized", &found), "no layer");
  assert_done(ml_train_model_compile(model, "loss=mse", NULL));
  assert_done(ml_train_model_get_layer(model, "fc/activation_realized", &found));
  assert_done(ml_train_model_get_layer(model, "FC/Activation_realized", &again));
  assert_ptr_equal(found, again);
  assert_invalid(ml_train_model_get_layer(model, "fc/flatten_realized", &again), "no layer");
  assert_code(ml_train_layer_set_property(found, "activation=relu", NULL), ML_ERROR_NOT_SUPPORTED,
              "is implied");
  assert_invalid(ml_train_layer_destroy(found), "belongs to its model");
  assert_done(ml_train_model_destroy(model));
  assert_invalid(ml_train_layer_destroy(found), "layer handle");
}

TEST(calls_out_of_order_are_refused) {
  void *out;
  ml_train_model_h model;
  assert_done(ml_train_model_construct(&model));
  assert_invalid(ml_train_model_compile(model, NULL), "no layers");
  assert_done(ml_train_model_add_layer(
      model, new_layer(ML_TRAIN_LAYER_TYPE_FC, "name=fc | input_shape=3 | unit=2")));
  assert_invalid(ml_train_model_compile(model, NULL), "no optimizer");
  assert_done(
      ml_train_model_set_optimizer(model, new_optimizer(ML_TRAIN_OPTIMIZER_TYPE_SGD, NULL)));
  assert_invalid(ml_train_model_run(model, NULL), "must be compiled");
  assert_invalid(ml_train_model_get_output_tensors_info(model, &out), "until it is compiled");
  assert_code(ml_train_model_get_weight(model, "fc", &out, &out), ML_ERROR_UNKNOWN, "compiled");
  assert_code(ml_train_model_save(model, "m.bin", BIN), ML_ERROR_UNKNOWN, "compiled");
  assert_code(ml_train_model_load(model, "m.bin", BIN), ML_ERROR_UNKNOWN, "compiled");

  assert_done(ml_train_model_compile(model, "loss=mse", NULL));
  ml_train_layer_h layer = new_layer(ML_TRAIN_LAYER_TYPE_FC, NULL);
  ml_train_optimizer_h optimizer = new_optimizer(ML_TRAIN_OPTIMIZER_TYPE_SGD, NULL);
  assert_code(ml_train_model_add_layer(model, layer), ML_ERROR_NOT_SUPPORTED, "compiled");
  assert_code(ml_train_model_set_optimizer(model, optimizer), ML_ERROR_NOT_SUPPORTED, "compiled");
  assert_code(ml_train_model_compile(model, NULL), ML_ERROR_NOT_SUPPORTED, "already compiled");
  assert_invalid(ml_train_model_run(model, NULL), "no training data");
  feed(model, give_sample, &(samples){4});
  assert_done(ml_train_model_run(model, NULL));
  assert_done(ml_train_layer_destroy(layer));
  assert_done(ml_train_optimizer_destroy(optimizer));
  assert_done(ml_train_model_destroy(model));
}

static ml_train_model_h shared_model;

static void use_the_running_model(void) {
  assert_invalid(ml_train_model_destroy(shared_model), "a generator cannot");
  assert_invalid(ml_train_model_run(shared_model, NULL), "a generator cannot");
  assert_true(isfinite(score(shared_model, TRAINING_LOSS) + first_weight(shared_model)));
}

TEST(a_generator_may_read_its_model_but_not_change_it) {
  shared_model = new_fed_classifier(&(samples){8, .also = use_the_running_model});
  assert_done(ml_train_model_run(shared_model, NULL));
  assert_done(ml_train_model_destroy(shared_model));
}

static void *run_model(void *model) {
  return (void *)(intptr_t)ml_train_model_run(model, "epochs=20", NULL);
}

static intptr_t join(pthread_t thread) {
  void *code;
  pthread_join(thread, &code);
  return (intptr_t)code;
}

TEST(models_on_several_threads_do_not_disturb_each_other) {
  enum { THREADS = 3 };
  pthread_t threads[THREADS];
  samples data[THREADS + 1];
  ml_train_model_h models[THREADS + 1];
  for (int i = 0; i <= THREADS; i++) {
    data[i] = (samples){16};
    models[i] = new_fed_classifier(&data[i]);
    if (i < THREADS)
      assert_int_equal(pthread_create(&threads[i], NULL, run_model, models[i]), 0);
  }
  assert_null(run_model(models[THREADS]));
  for (int i = 0; i < THREADS; i++) {
    assert_int_equal(join(threads[i]), ML_ERROR_NONE);
    assert_true(first_weight(models[i]) == first_weight(models[THREADS]));
    assert_done(ml_train_model_destroy(models[i]));
  }
  assert_done(ml_train_model_destroy(models[THREADS]));
}

static atomic_bool has_started;

static void note_start(void) {
  has_started = true;
}

TEST(destroying_a_model_waits_for_its_run) {
  samples data = {16, .also = note_start};
  ml_train_model_h model = new_fed_classifier(&data);
  pthread_t thread;
  assert_int_equal(pthread_create(&thread, NULL, run_model, model), 0);
  while (!has_started)
    sched_yield();
  assert_done(ml_train_model_destroy(model));
  assert_int_equal(data.calls, 20 * 16);
  assert_int_equal(join(thread), ML_ERROR_NONE);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(wrong_handles_are_refused),
      cmocka_unit_test(null_arguments_and_unknown_types_are_refused),
      cmocka_unit_test(each_layer_type_is_made_or_refused_with_a_reason),
      cmocka_unit_test(an_owner_destroys_what_it_is_given_and_returns_what_is_replaced),
      cmocka_unit_test(layers_are_found_by_the_names_that_they_were_added_with),
      cmocka_unit_test(a_compiled_model_lends_its_implied_layers),
      in_new_folder(calls_out_of_order_are_refused),
      cmocka_unit_test(a_generator_may_read_its_model_but_not_change_it),
      cmocka_unit_test(models_on_several_threads_do_not_disturb_each_other),
      cmocka_unit_test(destroying_a_model_waits_for_its_run),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
