/* The initial weights and the orders of samples that NNTrainer's programs get. */
#include "kernels/integers.h"

#include "ml_train.h"

/* The C++ standard gives this value, in [rand.predef]. */
TEST(the_twister_is_mt19937) {
  twister t;
  twister_seed(&t, 5489);
  twister_skip(&t, false, 9999);
  assert_int_equal(twister_next(&t), 4123659995U);
}

TEST(skipping_ends_where_drawing_does) {
  static float values[2 * TWISTER_WORDS + 2];
  twister drawn = {0}, skipped = {0};
  for (int count = 0; count <= COUNT_OF(values); count++) {
    bool normal = count % 3 == 0;
    twister_fill(&drawn, &(twister_spread){normal, 1}, values, count);
    twister_skip(&skipped, normal, count);
    assert_int_equal(twister_next(&drawn), twister_next(&skipped));
  }
}

TEST(a_shuffle_keeps_each_item_and_favours_no_place) {
  enum { MOST = 5, ROUNDS = 6000 };
  twister t = {0};
  for (int count = 1; count <= MOST; count++) {
    int seen[MOST][MOST] = {0};
    for (int round = 0; round < ROUNDS; round++) {
      int64_t items[MOST] = {0, 1, 2, 3, 4};
      twister_shuffle(&t, items, count);
      for (int i = 0; i < count; i++)
        seen[i][items[i]]++;
    }
    for (int i = 0; i < count * count; i++)
      assert_in_range(seen[i / count][i % count] * count, ROUNDS * 9 / 10, ROUNDS * 11 / 10);
  }
}

static void assert_drawn(ml_train_model_h model, const char *layer, unsigned index, twister *t,
                         bool normal, double square) {
  ml_tensors_data_h data;
  ml_tensors_info_h info;
  void *values;
  size_t bytes;
  assert_done(ml_train_model_get_weight(model, layer, &data, &info));
  assert_done(ml_tensors_data_get_tensor_data(data, index, &values, &bytes));
  twister_spread spread = {normal, (float)sqrt(square)};
  for (size_t i = 0; i < bytes / sizeof(float); i++) {
    float wanted;
    twister_fill(t, &spread, &wanted, 1);
    assert_float_equal(((float *)values)[i], wanted, 1e-6);
  }
  assert_done(ml_tensors_data_destroy(data));
  assert_done(ml_tensors_info_destroy(info));
}

/* Its first weight is drawn in several pieces, the first of which ends within a normal pair. */
static ml_train_model_h new_mixture(const char *settings) {
  ml_train_model_h model = new_model("input_shape=301", "unit=225 | weight_initializer=he_normal",
                                     new_optimizer(ML_TRAIN_OPTIMIZER_TYPE_SGD, NULL));
  ml_train_layer_h layers[] = {
      new_layer(ML_TRAIN_LAYER_TYPE_RESHAPE, "target_shape=9:5:5"),
      new_layer(ML_TRAIN_LAYER_TYPE_CONV2D, "name=conv | filters=9 | kernel_size=2,2 | "
                                            "bias_initializer=xavier_normal"),
      new_layer(ML_TRAIN_LAYER_TYPE_CONV2D, "filters=9 | kernel_size=2,2 | shared_from=conv"),
      new_layer(ML_TRAIN_LAYER_TYPE_RESHAPE, "target_shape=1:9:9"),
      new_layer(ML_TRAIN_LAYER_TYPE_GRU, "name=gru | unit=2 | trainable=false"),
  };
  for (int i = 0; i < COUNT_OF(layers); i++)
    assert_done(ml_train_model_add_layer(model, layers[i]));
  assert_invalid(ml_train_model_compile(model, "loss=cross", NULL), "cross");
  assert_done(ml_train_model_compile(model, "loss=mse", settings, NULL));
  return model;
}

static void assert_mixture(ml_train_model_h model, twister *t) {
  assert_drawn(model, "fc", 0, t, true, 2.0 / 301);
  assert_drawn(model, "conv", 0, t, false, 6.0 / (36 + 36));
  assert_drawn(model, "conv", 1, t, true, 2.0 / (9 + 1));
  assert_drawn(model, "gru", 0, t, false, 6.0 / (9 + 6));
  assert_drawn(model, "gru", 1, t, false, 6.0 / (2 + 6));
}

TEST(weights_follow_one_another_in_the_order_of_compiling) {
  restart_weights();
  ml_train_model_h models[] = {new_mixture(NULL), new_mixture("fsu=true"), new_mixture(NULL)};
  assert_done(ml_train_model_save(models[2], "last.bin", BIN));
  twister t = {0};
  for (int i = 0; i < COUNT_OF(models); i++) {
    assert_mixture(models[i], &t);
    assert_done(ml_train_model_destroy(models[i]));
  }
}

TEST(only_a_load_that_works_replaces_the_initial_weights) {
  static const float saved[] = {7, 0, 0, 0, 0, 0, 0, 0};
  ml_train_model_h loaded = new_fed_classifier(NULL), refused = new_classifier();
  assert_done(ml_train_model_compile(refused, "loss=cross", NULL));
  write_file("whole.bin", saved, sizeof saved);
  write_file("cut.bin", saved, sizeof saved / 2);
  assert_done(ml_train_model_load(loaded, "whole.bin", BIN));
  assert_invalid(ml_train_model_load(refused, "cut.bin", BIN), "cut off");
  assert_true(first_weight(loaded) == saved[0]);
  twister t = {0};
  twister_skip(&t, false, 6);
  assert_drawn(refused, "fc", 0, &t, false, 6.0 / (3 + 2));
  assert_done(ml_train_model_destroy(loaded));
  assert_done(ml_train_model_destroy(refused));
}

enum { RECORDS = 12 };

/* Each step takes the weight halfway to the sample's label, which is its number. */
static void assert_next_epoch(ml_train_model_h model, twister *t) {
  int64_t order[RECORDS];
  for (int i = 0; i < RECORDS; i++)
    order[i] = i;
  twister_shuffle(t, order, RECORDS);
  double w = first_weight(model);
  for (int i = 0; i < RECORDS; i++)
    w = (w + (double)order[i]) / 2;
  assert_done(ml_train_model_run(model, NULL));
  assert_float_equal(first_weight(model), w, 1e-5);
}

TEST(a_file_has_a_stream_of_orders_that_lasts_from_run_to_run) {
  float records[RECORDS][2];
  for (int i = 0; i < RECORDS; i++) {
    records[i][0] = 1;
    records[i][1] = (float)i;
  }
  write_file("numbers.dat", records, sizeof records);
  ml_train_model_h model =
      new_model("input_shape=1", "unit=1 | disable_bias=true",
                new_optimizer(ML_TRAIN_OPTIMIZER_TYPE_SGD, "learning_rate=0.25"));
  ml_train_dataset_h data;
  assert_done(ml_train_dataset_create_with_file(&data, "numbers.dat", "numbers.dat", NULL));
  assert_done(ml_train_model_set_dataset(model, data));
  assert_done(ml_train_model_compile(model, "loss=mse", NULL));
  twister t = {0};
  for (int run = 0; run < 3; run++)
    assert_next_epoch(model, &t);
  assert_done(ml_train_dataset_add_file(data, TRAIN, "numbers.dat"));
  assert_next_epoch(model, &(twister){0});
  assert_done(ml_train_model_destroy(model));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_twister_is_mt19937),
      cmocka_unit_test(skipping_ends_where_drawing_does),
      cmocka_unit_test(a_shuffle_keeps_each_item_and_favours_no_place),
      in_new_folder(weights_follow_one_another_in_the_order_of_compiling),
      in_new_folder(only_a_load_that_works_replaces_the_initial_weights),
      in_new_folder(a_file_has_a_stream_of_orders_that_lasts_from_run_to_run),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
