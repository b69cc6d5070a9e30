/* Runs through NNTrainer's C API, and the files that they save and load. */
#include "nntrainer/api/objects.h"

#include "ml_train.h"
#include "train/plan_cache.h"

#define INI ML_TRAIN_MODEL_FORMAT_INI
#define INI_WITH_BIN ML_TRAIN_MODEL_FORMAT_INI_WITH_BIN

static void assert_saved_at(const char *path, uint32_t epoch, uint32_t iteration) {
  size_t size;
  uint32_t wanted[] = {epoch, iteration};
  char *bytes = read_file(path, &size);
  assert_memory_equal(bytes + size - sizeof wanted, wanted, sizeof wanted);
  free(bytes);
}

static ml_train_model_h validated_by(samples *training, samples *validation) {
  ml_train_model_h model = new_classifier();
  ml_train_dataset_h data = feed(model, give_sample, training);
  assert_done(ml_train_dataset_add_generator(data, VALID, give_sample, validation));
  assert_done(ml_train_model_compile(model, "loss=cross", "batch_size=4", NULL));
  return model;
}

TEST(scores_are_those_of_the_last_passes) {
  static const float says_class_0[] = {0, 0, 0, 0, 0, 0, 1, 0};
  ml_train_model_h model = validated_by(&(samples){8}, &(samples){5});
  assert_true(score(model, TRAINING_LOSS) == 0);
  assert_done(ml_train_model_run(model, "epochs=20", NULL));
  assert_true(score(model, TRAINING_LOSS) < 0.05 && score(model, VALIDATION_ACCURACY) == 100);

  ml_train_layer_h fc;
  write_file("w.bin", says_class_0, sizeof says_class_0);
  assert_done(ml_train_model_load(model, "w.bin", BIN));
  assert_done(ml_train_model_get_layer(model, "fc", &fc));
  assert_done(ml_train_layer_set_property(fc, "trainable=false", NULL));
  assert_done(ml_train_model_run(model, "epochs=1", "batch_size=3", NULL));
  double right = log(1 + exp(-1)), wrong = 1 + right;
  assert_float_equal(score(model, TRAINING_LOSS), (right + wrong) / 2, 1e-6);
  assert_float_equal(score(model, VALIDATION_LOSS), (right + 2 * wrong) / 3, 1e-6);
  assert_float_equal(score(model, VALIDATION_ACCURACY), 100 / 3.0, 1e-4);

  assert_done(ml_train_layer_set_property(fc, "unit=3", NULL));
  assert_invalid(ml_train_model_run(model, NULL), "'fc:weight' was compiled as 1x1x3x2");
  assert_done(ml_train_model_destroy(model));
}

TEST(the_best_epoch_is_saved_beside_the_last) {
  for (int worsens = 0; worsens < 2; worsens++) {
    ml_train_model_h model = validated_by(&(samples){40}, &(samples){8, .inverted = worsens});
    assert_done(
        ml_train_model_run(model, "epochs=3|save_path=last.bin|save_best_path=best.bin", NULL));
    assert_saved_at("last.bin", 3, 30);
    assert_saved_at("best.bin", worsens ? 1 : 3, worsens ? 10 : 30);
    assert_invalid(ml_train_model_run(model, "save_path=nowhere/last.bin", NULL), "nowhere");
    assert_done(ml_train_model_destroy(model));
  }
}

static ml_train_model_h from_ini(void) {
  static const char ini[] = "[Model]\nloss = cross\nbatch_size = 4\nsave_path = run.bin\n"
                            "[Optimizer]\ntype = adam\nlearning_rate = 0.1\n"
                            "decay_rate = 0.5\ndecay_steps = 3\n"
                            "[train_set]\ntype = file\npath = train.dat\n"
                            "[fc]\ntype = fully_connected\ninput_shape = 3\nunit = 2\n"
                            "activation = softmax\n";
  ml_train_model_h model;
  restart_weights();
  write_samples("train.dat", 10);
  write_file("model.ini", ini, strlen(ini));
  assert_done(ml_train_model_construct_with_conf("model.ini", &model));
  assert_done(ml_train_model_compile(model, NULL));
  return model;
}

TEST(a_continued_run_equals_an_unbroken_one) {
  ml_train_model_h unbroken = from_ini(), stopped = from_ini(), loaded;
  assert_done(ml_train_model_run(unbroken, "epochs=4", NULL));
  assert_done(ml_train_model_run(stopped, "epochs=2", NULL));
  assert_done(ml_train_model_construct(&loaded));
  assert_done(ml_train_model_load(loaded, "model.ini", INI_WITH_BIN));
  assert_done(ml_train_model_compile(loaded, NULL));
  ml_train_model_h fresh = from_ini();
  assert_true(first_weight(fresh) != first_weight(stopped));
  ml_train_model_h continued[] = {stopped, loaded};
  for (int i = 0; i < 2; i++) {
    assert_done(ml_train_model_run(continued[i], "epochs=4", "continue_train=true", NULL));
    assert_true(first_weight(continued[i]) == first_weight(unbroken));
    assert_saved_at("run.bin", 4, 8);
    assert_done(ml_train_model_destroy(continued[i]));
  }
  assert_done(ml_train_model_destroy(unbroken));
  assert_done(ml_train_model_destroy(fresh));
}

TEST(a_saved_model_loads_with_its_weights) {
  ml_train_model_h model = new_fed_classifier(&(samples){8}), loaded;
  assert_done(ml_train_model_run(model, NULL));
  assert_int_equal(mkdir("a.b", 0700), 0);
  assert_done(ml_train_model_save(model, "a.b/saved.ini", INI_WITH_BIN));
  assert_saved_at("a.b/saved.bin", 1, 2);
  assert_invalid(ml_train_model_save(model, "a.b/saved.ini", INI), "never written over");
  assert_invalid(ml_train_model_save(model, "m.onnx", ML_TRAIN_MODEL_FORMAT_ONNX), "format");
  assert_invalid(ml_train_model_load(model, "a.b/saved.ini", INI), "before it is compiled");
  assert_invalid(ml_train_model_load(model, "no.bin", BIN), "no.bin");

  assert_done(ml_train_model_construct(&loaded));
  assert_invalid(ml_train_model_load(loaded, "no.ini", INI), "no.ini");
  assert_done(ml_train_model_load(loaded, "a.b/saved.ini", INI_WITH_BIN));
  assert_invalid(ml_train_model_load(loaded, "a.b/saved.ini", INI), "one INI file");
  assert_done(ml_train_model_compile(loaded, NULL));
  assert_true(first_weight(loaded) == first_weight(model));
  assert_done(ml_train_model_destroy(loaded));
  assert_done(ml_train_model_destroy(model));
}

TEST(an_ini_file_needs_its_data_and_yields_to_later_calls) {
  ml_train_model_h model = from_ini(), other;
  assert_done(ml_train_model_construct_with_conf("model.ini", &other));
  assert_done(ml_train_model_set_optimizer(
      other, new_optimizer(ML_TRAIN_OPTIMIZER_TYPE_SGD, "learning_rate=0")));
  samples training = {4};
  feed(other, give_sample, &training);
  restart_weights();
  assert_done(ml_train_model_compile(other, NULL));
  assert_done(ml_train_model_run(other, NULL));
  assert_true(training.calls == 4 && first_weight(other) == first_weight(model));
  assert_done(ml_train_model_destroy(other));
  assert_done(ml_train_model_destroy(model));
  remove("train.dat");
  assert_invalid(ml_train_model_construct_with_conf("model.ini", &other), "train.dat");
}

static moonlet_model *inside(ml_train_model_h model) {
  nn_model_object *object;
  assert_ok(nn_object_find(model, NN_MODEL, NN_LOOK, &object, &error));
  return object->network->model;
}

TEST(a_later_run_starts_afresh_in_the_plans_of_the_first) {
  static const char *const settings[] = {"fsu=false", "fsu=true"};
  for (int i = 0; i < 2; i++) {
    ml_train_model_h model = new_fed_classifier(&(samples){8});
    ml_train_model_h fresh = new_fed_classifier(&(samples){8});
    assert_done(ml_train_model_run(model, settings[i], NULL));
    assert_done(ml_train_model_save(model, "first.bin", BIN));
    assert_done(ml_train_model_load(fresh, "first.bin", BIN));
    const struct plan_cache *plans = inside(model)->plans;
    assert_done(ml_train_model_run(model, "epochs=2", NULL));
    assert_ptr_equal(inside(model)->plans, plans);
    assert_true((plans->arena != NULL) == (i == 0));
    assert_done(ml_train_model_run(fresh, "epochs=2", settings[i], NULL));
    assert_true(first_weight(model) == first_weight(fresh));

    assert_done(ml_train_model_run(model, "batch_size=2", NULL));
    assert_int_equal(inside(model)->settings.batch, 2);
    assert_done(ml_train_model_run(model, "memory_optimization=false", NULL));
    assert_false(inside(model)->settings.reuse);
    assert_done(ml_train_model_run(model, settings[!i], NULL));
    assert_true((inside(model)->settings.memory > 0) == (i == 0));
    assert_done(ml_train_model_destroy(model));
    assert_done(ml_train_model_destroy(fresh));
  }
}

/* For the classifier. */
static void load_integers(ml_train_model_h model) {
  static const struct __attribute__((packed)) {
    uint16_t scheme;
    int8_t integers[6];
    float scale, bias[2];
  } file = {0, {-128, 2, 3, 4, 5, 6}, 0.25F};
  write_file("w.bin", &file, sizeof file);
  assert_done(ml_train_model_load(model, "w.bin", BIN));
}

TEST(swapping_follows_weights_that_a_file_has_narrowed) {
  ml_train_model_h model = new_classifier();
  feed(model, give_sample, &(samples){4});
  assert_done(
      ml_train_model_compile(model, "loss=cross|model_tensor_type=QINT8-FP32|fsu=true", NULL));
  load_integers(model);
  assert_done(ml_train_model_run(model, NULL));
  assert_done(ml_train_model_destroy(model));
}

TEST(integers_stay_integers_when_a_layer_changes) {
  ml_train_model_h model = new_classifier();
  ml_train_layer_h fc;
  feed(model, give_sample, &(samples){4});
  assert_done(ml_train_model_compile(model, "loss=cross|model_tensor_type=QINT8-FP32", NULL));
  load_integers(model);
  assert_done(ml_train_model_get_layer(model, "fc", &fc));
  for (int run = 0; run < 2; run++) {
    assert_done(ml_train_model_run(model, NULL));
    assert_int_equal(moonlet_model_weight(inside(model), 0).dtype, MOONLET_INT8);
    assert_true(first_weight(model) == -32);
    assert_done(ml_train_layer_set_property(fc, "bias_decay=0.1", NULL));
  }
  assert_done(ml_train_model_destroy(model));
}

typedef struct {
  moonlet_plan plan;
  double loss;
} outcome;

static outcome train_deep_model(const char *settings) {
  ml_train_model_h model = new_model("input_shape=3", "unit=128 | activation=tanh",
                                     new_optimizer(ML_TRAIN_OPTIMIZER_TYPE_ADAM, NULL));
  for (int i = 0; i < 5; i++)
    assert_done(ml_train_model_add_layer(
        model, new_layer(ML_TRAIN_LAYER_TYPE_FC,
                         i < 4 ? "unit=128|activation=tanh" : "unit=2|activation=softmax")));
  restart_weights();
  samples training = {128}, validation = {64};
  ml_train_dataset_h data = feed(model, give_sample, &training);
  assert_done(ml_train_dataset_add_generator(data, VALID, give_sample, &validation));
  assert_done(ml_train_model_compile(model, "loss=cross | batch_size=64", settings, NULL));
  assert_done(ml_train_model_run(model, NULL));
  moonlet_plan *plan;
  assert_ok(moonlet_model_plan(inside(model), &plan, &error));
  outcome result = {*plan, score(model, VALIDATION_LOSS)};
  moonlet_plan_release(plan);
  assert_done(ml_train_model_destroy(model));
  return result;
}

TEST(memory_settings_change_the_plan_and_not_the_result) {
  outcome usual = train_deep_model(NULL);
  outcome swapped = train_deep_model("fsu=true | fsu_path=. | fsu_lookahead=1");
  outcome unshared = train_deep_model("memory_optimization=false");
  outcome narrow = train_deep_model("model_tensor_type=FP32-FP16");
  assert_true(swapped.plan.away > 0 && swapped.plan.peak < usual.plan.peak * 3 / 4);
  assert_true(unshared.plan.arena > usual.plan.arena);
  assert_true(narrow.plan.narrowed > 0);
  assert_float_equal(swapped.loss, usual.loss, 1e-4);
  assert_float_equal(unshared.loss, usual.loss, 1e-5);
  assert_float_equal(narrow.loss, usual.loss, 1e-2);
}

enum { ROWS = 16, MANY_CLASSES = 12000 };

static int give_rows(float **input, float **label, bool *last, void *calls) {
  for (int row = 0; row < ROWS; row++) {
    input[0][row] = (float)row;
    label[0][row * MANY_CLASSES] = 1;
  }
  *last = ++*(int *)calls % 4 == 0;
  return 0;
}

/* The normalization keeps the training batch whole. */
TEST(swapping_leaves_room_for_large_labels_and_for_validation) {
  double losses[2];
  for (int swaps = 0; swaps < 2; swaps++) {
    ml_train_model_h model;
    int calls = 0;
    restart_weights();
    assert_done(ml_train_model_construct(&model));
    assert_done(
        ml_train_model_add_layer(model, new_layer(ML_TRAIN_LAYER_TYPE_BN, "input_shape=16:1")));
    assert_done(ml_train_model_add_layer(
        model, new_layer(ML_TRAIN_LAYER_TYPE_FC, "unit=12000|activation=softmax")));
    assert_done(
        ml_train_model_set_optimizer(model, new_optimizer(ML_TRAIN_OPTIMIZER_TYPE_SGD, NULL)));
    assert_done(
        ml_train_dataset_add_generator(feed(model, give_rows, &calls), VALID, give_rows, &calls));
    assert_done(
        ml_train_model_compile(model, "loss=cross|batch_size=4", swaps ? "fsu=true" : NULL, NULL));
    assert_done(ml_train_model_run(model, NULL));
    losses[swaps] = score(model, VALIDATION_LOSS);
    assert_done(ml_train_model_destroy(model));
  }
  assert_float_equal(losses[0], losses[1], 1e-3);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      in_new_folder(scores_are_those_of_the_last_passes),
      in_new_folder(the_best_epoch_is_saved_beside_the_last),
      in_new_folder(a_continued_run_equals_an_unbroken_one),
      in_new_folder(a_saved_model_loads_with_its_weights),
      in_new_folder(an_ini_file_needs_its_data_and_yields_to_later_calls),
      in_new_folder(a_later_run_starts_afresh_in_the_plans_of_the_first),
      in_new_folder(swapping_follows_weights_that_a_file_has_narrowed),
      in_new_folder(integers_stay_integers_when_a_layer_changes),
      in_new_folder(memory_settings_change_the_plan_and_not_the_result),
      in_new_folder(swapping_leaves_room_for_large_labels_and_for_validation),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
