/* Builds a model, trains it step by step under a budget, and saves it. */
#include "check.h"

#include <math.h>

static moonlet_error error;

static moonlet_model *build(void) {
  const moonlet_layer_row rows[] = {
      {"linear", MOONLET_OPTIONS(MOONLET_NUMBER("units", 16), MOONLET_TEXT("activation", "tanh"))},
      {"linear", MOONLET_OPTIONS(MOONLET_NUMBER("units", 1), MOONLET_TEXT("name", "head"))},
      {0}};
  moonlet_model *model;
  moonlet_loss *mse;
  moonlet_optimizer *adam;
  check(moonlet_model_sequential(MOONLET_F32, &MOONLET_SHAPE(2), rows, 1, &model, &error));
  check(moonlet_loss_new("mse", NULL, NULL, &mse, &error));
  check(moonlet_optimizer_new("adam", MOONLET_OPTIONS(MOONLET_NUMBER("lr", 0.02)), NULL, &adam,
                              &error));
  moonlet_compilation how = {
      .losses = &mse,
      .loss_count = 1,
      .optimizer = adam,
      .options = MOONLET_OPTIONS(MOONLET_NUMBER("batch", 4), MOONLET_TEXT("memory", "1MiB"))};
  check(moonlet_model_compile(model, &how, &error));
  moonlet_optimizer_release(adam);
  moonlet_loss_release(mse);
  return model;
}

static void add_to_bias(moonlet_model *model, float amount) {
  const char *name = "head.bias";
  int index;
  moonlet_tensor *bias;
  check(moonlet_model_find_weight(model, name, &index, &error));
  check(moonlet_model_get_weight(model, index, &bias, &error));
  *(float *)moonlet_tensor_data(bias) += amount;
  check(moonlet_model_set_weights(model, &name, &bias, 1, &error));
  moonlet_tensor_release(bias);
}

int main(void) {
  float pairs[] = {0, 0, 0, 1, 1, 0, 1, 1}, differ[] = {0, 1, 1, 0};
  moonlet_batch batch = {.input_count = 1, .label_count = 1};
  check(moonlet_tensor_wrap(MOONLET_F32, &MOONLET_SHAPE(4, 2), pairs, &batch.inputs[0], &error));
  check(moonlet_tensor_wrap(MOONLET_F32, &MOONLET_SHAPE(4, 1), differ, &batch.labels[0], &error));

  moonlet_model *model = build();
  double loss;
  for (int step = 0; step < 300; step++)
    check(moonlet_model_step(model, &batch, &loss, &error));
  add_to_bias(model, 10);
  check(moonlet_model_save(model, "xor", &error));
  moonlet_model_release(model);

  moonlet_tensor *output;
  check(moonlet_model_load("xor", NULL, &model, &error));
  check(moonlet_model_predict(model, batch.inputs, 1, &output, &error));
  const float *y = moonlet_tensor_data(output);
  printf("loss %.2g; outputs %.2f %.2f %.2f %.2f\n", loss, y[0], y[1], y[2], y[3]);
  bool learned = fabsf(y[0] - 10) < 0.1F && fabsf(y[1] - 11) < 0.1F;

  moonlet_tensor_release(output);
  moonlet_tensor_release(batch.inputs[0]);
  moonlet_tensor_release(batch.labels[0]);
  moonlet_model_release(model);
  return learned ? EXIT_SUCCESS : EXIT_FAILURE;
}
