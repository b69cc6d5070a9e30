/* NNTrainer's data sets: generators and .dat files. */
#include "nntrainer/dat.h"
#include "train/model.h"

#include "ml_train.h"

#include <fcntl.h>

TEST(sources_and_their_properties_are_checked) {
  ml_train_dataset_h data;
  write_samples("Train.dat", 4);
  assert_invalid(ml_train_dataset_create_with_file(&data, NULL, "Train.dat", NULL), "NULL");
  assert_invalid(ml_train_dataset_create_with_file(&data, "Train.dat", "no.dat", NULL), "no.dat");
  assert_invalid(ml_train_dataset_create_with_generator(&data, NULL, give_sample, NULL), "NULL");
  assert_done(ml_train_dataset_create(&data));
  assert_invalid(ml_train_dataset_add_file(data, TRAIN, NULL), "NULL");
  assert_invalid(ml_train_dataset_add_file(data, TRAIN, "."), "file");
  assert_invalid(ml_train_dataset_add_file(data, (ml_train_dataset_mode_e)3, "Train.dat"),
                 "mode 3");
  assert_invalid(ml_train_dataset_set_property_for_mode(data, TRAIN, "buffer_size=2", NULL),
                 "no file or generator");
  assert_done(ml_train_dataset_add_generator(data, VALID, give_sample, NULL));
  ml_train_model_h model = new_classifier();
  assert_invalid(ml_train_model_set_dataset(model, data), "no training data");
  assert_done(ml_train_model_destroy(model));

  assert_invalid(ml_train_dataset_set_property(data, "user_data=10", NULL), "no property");
  assert_invalid(ml_train_dataset_set_property(data, "user_data", NULL), "a pointer must follow");
  assert_invalid(ml_train_dataset_set_property(data, "path=Train.dat", NULL), "takes no path");
  assert_done(ml_train_dataset_add_file(data, TRAIN, "Train.dat"));
  assert_done(ml_train_dataset_set_property(data, "buffer_size=100", NULL));
  assert_done(
      ml_train_dataset_set_property_for_mode_with_single_param(data, TRAIN, "path=Train.dat"));
  assert_invalid(ml_train_dataset_set_property_for_mode(data, TRAIN, "path=no.dat", NULL),
                 "no.dat");
  assert_invalid(ml_train_dataset_set_property_for_mode(data, TRAIN, "user_data", &data, NULL),
                 "takes no user_data");
  assert_done(ml_train_dataset_destroy(data));
}

TEST(generators_run_to_their_last_sample_and_partial_batches_are_dropped) {
  samples training = {11}, validation = {4}, test = {5};
  ml_train_dataset_h data;
  assert_done(ml_train_dataset_create_with_generator(&data, give_sample, give_sample, give_sample));
  assert_done(ml_train_dataset_set_property(data, " User_Data ", &test, "buffer_size=3", NULL));
  assert_done(ml_train_dataset_set_property_for_mode(data, TRAIN, "user_data", &training, NULL));
  ml_train_model_h model = new_fed_classifier(NULL), twin = new_fed_classifier(&(samples){8});
  assert_done(ml_train_model_set_dataset(model, data));
  assert_done(ml_train_dataset_set_property_for_mode(data, VALID, "user_data", &validation, NULL));
  assert_done(ml_train_model_run(model, "epochs=3", NULL));
  assert_int_equal(training.calls, 33);
  assert_int_equal(validation.calls, 12);
  assert_int_equal(test.calls, 5);
  assert_done(ml_train_model_run(twin, "epochs=3", NULL));
  assert_true(first_weight(model) == first_weight(twin));
  assert_done(ml_train_model_destroy(model));
  assert_done(ml_train_model_destroy(twin));
}

TEST(a_failing_or_short_generator_fails_the_run) {
  samples training = {8, .fails_at = 10};
  ml_train_model_h model = new_fed_classifier(&training);
  assert_invalid(ml_train_model_run(model, "epochs=2", NULL),
                 "epoch 2: training: the generator returned 1 for sample 2");
  training = (samples){3};
  assert_code(ml_train_model_run(model, NULL), ML_ERROR_UNKNOWN, "fewer samples than one batch");
  assert_done(ml_train_model_run(model, "batch_size=3", NULL));
  assert_done(ml_train_model_destroy(model));
}

static int run_on_files(ml_train_model_h model, const char *training, const char *validation) {
  ml_train_dataset_h data;
  assert_done(ml_train_dataset_create_with_file(&data, training, validation, NULL));
  assert_done(ml_train_model_set_dataset(model, data));
  return ml_train_model_run(model, NULL);
}

/* The loss of the samples that an epoch takes, since nothing is learned. */
TEST(a_training_file_is_shuffled_anew_each_epoch) {
  ml_train_model_h model = new_model("input_shape=3", "unit=2 | activation=softmax",
                                     new_optimizer(ML_TRAIN_OPTIMIZER_TYPE_SGD, "learning_rate=0"));
  assert_done(ml_train_model_compile(model, "loss=cross | batch_size=20", NULL));
  write_samples("39.dat", 39);
  write_samples("20.dat", 20);
  assert_done(run_on_files(model, "39.dat", "39.dat"));
  double first = score(model, TRAINING_LOSS), in_order = score(model, VALIDATION_LOSS);
  assert_done(ml_train_model_run(model, "epochs=2", NULL));
  assert_true(fabs(score(model, TRAINING_LOSS) - first) > 1e-4);
  assert_true(score(model, VALIDATION_LOSS) == in_order);
  assert_done(run_on_files(model, "20.dat", NULL));
  assert_float_equal(score(model, TRAINING_LOSS), in_order, 1e-6);
  assert_done(ml_train_model_destroy(model));
}

TEST(a_file_of_the_wrong_width_is_refused_before_any_training) {
  float wider[10][6] = {{0}};
  for (int i = 0; i < 10; i++) {
    wider[i][0] = wider[i][3] = 0.25F;
    wider[i][4 + i % 2] = 1;
  }
  write_samples("good.dat", 8);
  write_file("divisible.dat", wider, sizeof wider);
  write_file("cut.dat", wider, 21 * sizeof(float) + 1);
  write_file("empty.dat", wider, 0);
  ml_train_model_h model = new_fed_classifier(NULL);
  float before = first_weight(model);
  assert_invalid(run_on_files(model, "good.dat", "divisible.dat"),
                 "divisible.dat: its labels show records of 6 floats");
  assert_invalid(run_on_files(model, "cut.dat", NULL), "not whole records of 5 floats");
  assert_invalid(run_on_files(model, "empty.dat", NULL), "0 bytes");
  assert_true(first_weight(model) == before);
  assert_done(ml_train_model_destroy(model));
}

static int give_pair(float **input, float **label, bool *last, void *record) {
  const float *values = record;
  memcpy(input[0], values, sizeof(float));
  memcpy(input[1], values + 1, 2 * sizeof(float));
  memcpy(label[0], values + 3, sizeof(float));
  memcpy(label[1], values + 4, 2 * sizeof(float));
  *last = true;
  return 0;
}

TEST(a_record_has_every_input_and_then_every_label) {
  float record[] = {1, 2, 3, 11, 4, 7};
  ml_train_model_h model;
  assert_done(ml_train_model_construct(&model));
  static const char *const layers[] = {"name=a|input_shape=1", "name=x|input_layers=a",
                                       "name=b|input_shape=2", "name=y|input_layers=b"};
  for (int i = 0; i < 4; i++)
    assert_done(ml_train_model_add_layer(
        model,
        new_layer(i % 2 ? ML_TRAIN_LAYER_TYPE_LOSS_MSE : ML_TRAIN_LAYER_TYPE_INPUT, layers[i])));
  assert_done(
      ml_train_model_set_optimizer(model, new_optimizer(ML_TRAIN_OPTIMIZER_TYPE_SGD, NULL)));
  assert_done(ml_train_model_compile(model, "input_layers=a,b", "label_layers=x,y", NULL));
  write_file("pair.dat", record, sizeof record);
  ml_train_dataset_h data = feed(model, give_pair, record);
  assert_done(ml_train_dataset_add_file(data, VALID, "pair.dat"));
  assert_done(ml_train_model_run(model, NULL));
  assert_float_equal(score(model, TRAINING_LOSS), 100 + (4 + 16) / 2.0, 1e-4);
  assert_float_equal(score(model, VALIDATION_LOSS), 100 + (4 + 16) / 2.0, 1e-4);
  assert_done(ml_train_model_destroy(model));
}

TEST(a_file_of_over_4_gib_streams) {
  enum { WIDTH = 1 << 10, RECORDS = (1 << 20) + 2 };
  const off_t size = (off_t)RECORDS * WIDTH * sizeof(float);
  int file = open("sparse.dat", O_WRONLY | O_CREAT, 0600);
  assert_int_equal(pwrite(file, &(float){7}, sizeof(float), size - 4), sizeof(float));
  close(file);
  nn_network network = {&(moonlet_model){0}, .input_count = 1,
                        .inputs = {{"in", MOONLET_SHAPE(1, 1, 1, WIDTH)}}};
  moonlet_dataset *data;
  moonlet_batch last;
  assert_ok(nn_dat_open(&network, "sparse.dat", &data, &error));
  assert_int_equal(moonlet_dataset_count(data), RECORDS);
  assert_int_equal(moonlet_dataset_bytes(data), 0);
  assert_ok(moonlet_dataset_get(data, RECORDS - 1, &last, &error));
  assert_true(((float *)moonlet_tensor_data(last.inputs[0]))[WIDTH - 1] == 7);
  moonlet_tensor_release(last.inputs[0]);
  moonlet_dataset_release(data);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      in_new_folder(sources_and_their_properties_are_checked),
      cmocka_unit_test(generators_run_to_their_last_sample_and_partial_batches_are_dropped),
      cmocka_unit_test(a_failing_or_short_generator_fails_the_run),
      in_new_folder(a_training_file_is_shuffled_anew_each_epoch),
      in_new_folder(a_file_of_the_wrong_width_is_refused_before_any_training),
      in_new_folder(a_record_has_every_input_and_then_every_label),
      in_new_folder(a_file_of_over_4_gib_streams),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
