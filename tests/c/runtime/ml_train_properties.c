/* Properties going in, and summaries, shapes and weights coming out. */
#include "ml_train.h"

static bool summary_has(ml_train_model_h model, ml_train_summary_type_e type, const char *words) {
  char *text;
  assert_done(ml_train_model_get_summary(model, type, &text));
  bool has = strstr(text, words);
  free(text);
  return has;
}

TEST(spaces_case_and_brackets_count_only_in_paths) {
  ml_train_model_h model = new_classifier();
  feed(model, give_sample, &(samples){4});
  assert_done(
      ml_train_model_compile_with_single_param(model, "[ LOSS = Cross |Batch_Size=\t2 | ]"));
  assert_done(ml_train_model_run_with_single_param(model, "[epochs=1 | save_path = My [1].bin]"));
  assert_int_equal(access("My [1].bin", F_OK), 0);
  assert_invalid(ml_train_model_run(model, "save_path=a.bin, epochs=9", NULL), "second '='");
  assert_true(summary_has(model, ML_TRAIN_SUMMARY_MODEL, "batch_size = 2\n"));
  assert_done(ml_train_model_destroy(model));
}

TEST(bad_properties_are_refused_by_name_and_set_nothing) {
  static const char *const cases[][2] = {
      {"units=3", "did you mean 'unit'"},
      {"unit", "key=value"},
      {"=3", "no property"},
      {"unit=", "unit: has no value"},
      {"unit=3=4", "second '='"},
      {"unit=3, trainable=true", "second '='"},
      {"unit=3x", "'3x' is not an integer"},
      {"unit=2.5", "not an integer"},
      {"unit=0x10", "not an integer"},
      {"unit=3,4", "not an integer"},
      {"unit=99999999999999999999", "not an integer"},
      {"unit=0", "at least 1"},
      {"weight_decay=nan", "not a number"},
      {"trainable=1", "no value '1'"},
      {"activation=rellu", "did you mean 'relu'"},
      {"input_shape=0:0:1", "not a shape"},
      {"input_shape=1:1:1:1:1", "not a shape"},
      {"input_shape=2:", "not a shape"},
      {"name=-a", "not a name"},
      {"input_layers=a(1", "not a list of layers"},
  };
  ml_train_model_h model = new_classifier();
  ml_train_layer_h layer;
  assert_done(ml_train_model_get_layer(model, "fc", &layer));
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
    assert_invalid(ml_train_layer_set_property(layer, "unit=77", cases[i][0], NULL), cases[i][1]);
  assert_false(summary_has(model, ML_TRAIN_SUMMARY_LAYER, "77"));
  assert_done(ml_train_layer_set_property_with_single_param(layer, "unit=77"));
  assert_true(summary_has(model, ML_TRAIN_SUMMARY_LAYER, "unit = 77"));
  assert_done(ml_train_model_destroy(model));
}

TEST(a_failed_compile_can_be_tried_again) {
  ml_train_model_h model = new_classifier();
  feed(model, give_sample, &(samples){4});
  assert_invalid(ml_train_model_compile(model, "loss=hinge", NULL), "no value 'hinge'");
  assert_invalid(ml_train_model_compile(model, "loss=cross", "input_layers=x", NULL), "'x'");
  assert_code(ml_train_model_compile(model, "loss=kld", NULL), ML_ERROR_NOT_SUPPORTED, "kld");
  assert_done(ml_train_model_compile(model, "loss=cross", "loss_scale=128", NULL));
  assert_invalid(ml_train_model_run(model, "loss=mse", NULL), "no property 'loss'");
  assert_done(ml_train_model_run(model, NULL));
  assert_done(ml_train_model_destroy(model));
}

TEST(a_run_cannot_change_the_types_that_were_compiled) {
  ml_train_model_h model = new_classifier();
  feed(model, give_sample, &(samples){4});
  assert_done(ml_train_model_compile(model, "loss=cross", "model_tensor_type=FP16-FP32", NULL));
  assert_done(ml_train_model_run(model, "model_tensor_type=QINT8-FP16|tensor_format=NHWC", NULL));
  assert_true(summary_has(model, ML_TRAIN_SUMMARY_MODEL, "model_tensor_type = fp16-fp32"));
  assert_false(summary_has(model, ML_TRAIN_SUMMARY_MODEL, "tensor_format"));
  assert_done(ml_train_model_destroy(model));
}

TEST(summaries_grow_with_their_type) {
  ml_train_model_h model = new_classifier();
  char *text;
  assert_true(summary_has(model, ML_TRAIN_SUMMARY_TENSOR, "fully_connected"));
  assert_done(ml_train_model_compile(model, "loss=cross", "batch_size=5", NULL));
  assert_true(summary_has(model, ML_TRAIN_SUMMARY_MODEL, "5:1:1:2"));
  assert_false(summary_has(model, ML_TRAIN_SUMMARY_MODEL, "unit = 2"));
  assert_true(summary_has(model, ML_TRAIN_SUMMARY_LAYER, "unit = 2"));
  assert_false(summary_has(model, ML_TRAIN_SUMMARY_LAYER, "fc:weight"));
  assert_true(summary_has(model, ML_TRAIN_SUMMARY_TENSOR, "fc:weight is 1:1:3:2"));
  assert_invalid(ml_train_model_get_summary(model, (ml_train_summary_type_e)3, &text), "type 3");
  assert_done(ml_train_model_destroy(model));
}

static void assert_dimension(ml_tensors_info_h info, unsigned index,
                             const ml_tensor_dimension wanted) {
  ml_tensor_dimension dimension;
  ml_tensor_type_e type;
  assert_done(ml_tensors_info_get_tensor_dimension(info, index, dimension));
  assert_memory_equal(dimension, wanted, sizeof dimension);
  assert_done(ml_tensors_info_get_tensor_type(info, index, &type));
  assert_int_equal(type, 7);
}

TEST(shapes_have_the_batch_size_of_the_last_run) {
  ml_train_model_h model = new_fed_classifier(&(samples){8});
  ml_tensors_info_h inputs, outputs;
  unsigned count;
  char *name;
  assert_done(ml_train_model_get_input_tensors_info(model, &inputs));
  assert_done(ml_train_model_run(model, "batch_size=8", NULL));
  assert_done(ml_train_model_get_output_tensors_info(model, &outputs));
  assert_done(ml_train_model_destroy(model));
  assert_done(ml_tensors_info_get_count(inputs, &count));
  assert_int_equal(count, 1);
  assert_dimension(inputs, 0, (ml_tensor_dimension){4, 1, 1, 3});
  assert_dimension(outputs, 0, (ml_tensor_dimension){8, 1, 1, 2});
  assert_done(ml_tensors_info_get_tensor_name(inputs, 0, &name));
  assert_null(name);
  assert_invalid(ml_tensors_info_get_tensor_name(inputs, 1, &name), "no tensor 1");
  assert_invalid(ml_tensors_info_get_tensor_dimension(inputs, 0, NULL), "NULL");
  assert_done(ml_tensors_info_destroy(inputs));
  assert_done(ml_tensors_info_destroy(outputs));
}

/* Two pixels of three channels, with two targets for each. */
static int give_pixels(float **input, float **label, bool *last, void *unused) {
  (void)unused;
  memcpy(input[0], (float[]){1, 0, 0, 0, 0, 2}, 6 * sizeof(float));
  memcpy(label[0], (float[]){1, 2, 10, 8}, 4 * sizeof(float));
  *last = true;
  return 0;
}

TEST(with_nhwc_a_dense_layer_acts_on_the_channels_of_each_pixel) {
  ml_train_model_h model = new_model("input_shape=3:1:2", "unit=2 | disable_bias=true",
                                     new_optimizer(ML_TRAIN_OPTIMIZER_TYPE_SGD, NULL));
  feed(model, give_pixels, NULL);
  assert_done(ml_train_model_compile(model, "loss=mse", "tensor_format=NHWC", NULL));
  write_file("w.bin", (float[]){1, 2, 3, 4, 5, 6}, 6 * sizeof(float));
  assert_done(ml_train_model_load(model, "w.bin", BIN));
  assert_done(ml_train_model_run(model, NULL));
  assert_float_equal(score(model, TRAINING_LOSS), (12 - 8) * (12 - 8) / 4.0, 1e-6);
  assert_true(summary_has(model, ML_TRAIN_SUMMARY_TENSOR, " 1:2:1:2\n"));
  assert_true(summary_has(model, ML_TRAIN_SUMMARY_TENSOR, "fc:weight is 1:2:1:3"));
  ml_tensors_info_h inputs;
  assert_done(ml_train_model_get_input_tensors_info(model, &inputs));
  assert_dimension(inputs, 0, (ml_tensor_dimension){1, 3, 1, 2});
  assert_done(ml_tensors_info_destroy(inputs));
  assert_done(ml_train_model_destroy(model));

  model = new_model("input_shape=3:1:2 | flatten=true", "unit=2",
                    new_optimizer(ML_TRAIN_OPTIMIZER_TYPE_SGD, NULL));
  assert_code(ml_train_model_compile(model, "tensor_format=NHWC", NULL), ML_ERROR_NOT_SUPPORTED,
              "flatten_realized': with tensor_format=NHWC");
  assert_done(ml_train_model_destroy(model));
}

TEST(weights_are_copies_in_the_layout_of_a_file) {
  static const float file[] = {1, 2, 3, 4, 5, 6, 7, 8};
  ml_train_model_h model = new_fed_classifier(NULL);
  ml_tensors_data_h data;
  ml_tensors_info_h info;
  write_file("w.bin", file, sizeof file);
  assert_done(ml_train_model_load(model, "w.bin", BIN));
  assert_invalid(ml_train_model_get_weight(model, "input0", &data, &info), "has no weights");
  assert_invalid(ml_train_model_get_weight(model, "dense", &data, &info), "no layer");
  assert_done(ml_train_model_get_weight(model, "fc", &data, &info));
  assert_done(ml_train_model_destroy(model));

  char *name;
  void *values;
  size_t size;
  assert_dimension(info, 0, (ml_tensor_dimension){1, 1, 3, 2});
  assert_dimension(info, 1, (ml_tensor_dimension){1, 1, 1, 2});
  assert_done(ml_tensors_info_get_tensor_name(info, 1, &name));
  assert_string_equal(name, "fc:bias");
  free(name);
  assert_done(ml_tensors_info_get_tensor_size(info, -1, &size));
  assert_int_equal(size, sizeof file);
  assert_done(ml_tensors_info_get_tensor_size(info, 1, &size));
  assert_int_equal(size, 2 * sizeof(float));
  assert_done(ml_tensors_info_destroy(info));
  assert_done(ml_tensors_data_get_tensor_data(data, 0, &values, &size));
  assert_int_equal(size, 6 * sizeof(float));
  assert_memory_equal(values, file, size);
  assert_done(ml_tensors_data_destroy(data));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      in_new_folder(spaces_case_and_brackets_count_only_in_paths),
      cmocka_unit_test(bad_properties_are_refused_by_name_and_set_nothing),
      cmocka_unit_test(a_failed_compile_can_be_tried_again),
      cmocka_unit_test(a_run_cannot_change_the_types_that_were_compiled),
      cmocka_unit_test(summaries_grow_with_their_type),
      cmocka_unit_test(shapes_have_the_batch_size_of_the_last_run),
      in_new_folder(with_nhwc_a_dense_layer_acts_on_the_channels_of_each_pixel),
      in_new_folder(weights_are_copies_in_the_layout_of_a_file),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
