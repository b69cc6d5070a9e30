/* A small network and a batch for it. */
#ifndef TESTS_RUNTIME_SMALL_NET_H
#define TESTS_RUNTIME_SMALL_NET_H

#include "checks.h"

enum { SAMPLES = 16, WIDTH = 256, CLASSES = 5 };

/* Releases `x`. */
static inline moonlet_value *through(moonlet_value *x, const char *kind,
                                     const moonlet_option *options, uint64_t seed) {
  moonlet_layer *layer;
  moonlet_values outputs;
  assert_ok(moonlet_layer_new(kind, options, seed, &layer, &error));
  assert_ok(moonlet_layer_call(layer, &x, 1, &outputs, &error));
  moonlet_layer_release(layer);
  moonlet_value_release(x);
  return outputs.items[0];
}

static inline moonlet_model *small_net(void) {
  moonlet_value *input;
  moonlet_model *model;
  assert_ok(moonlet_input(MOONLET_F32, &MOONLET_SHAPE(3, 12, 12), &input, &error));
  moonlet_value *x = moonlet_value_retain(input);
  for (int i = 0; i < 3; i++) {
    x = through(x, "conv2d",
                MOONLET_OPTIONS(MOONLET_NUMBER("filters", 16), MOONLET_NUMBER("kernel", 3)), 1 + i);
    x = through(through(x, "batch_norm", NULL, 0), "relu", NULL, 0);
  }
  x = through(through(x, "max_pool2d", MOONLET_OPTIONS(MOONLET_NUMBER("size", 2)), 0), "flatten",
              NULL, 0);
  for (int i = 0; i < 4; i++) {
    x = through(x, "linear", MOONLET_OPTIONS(MOONLET_NUMBER("units", WIDTH)), 10 + i);
    x = through(through(x, "tanh", NULL, 0), "dropout",
                MOONLET_OPTIONS(MOONLET_NUMBER("rate", 0.1)), 0);
  }
  x = through(x, "linear", MOONLET_OPTIONS(MOONLET_NUMBER("units", CLASSES)), 20);
  assert_ok(moonlet_model_new(&input, 1, &x, 1, NULL, 7, &model, &error));
  moonlet_value_release(x);
  moonlet_value_release(input);
  return model;
}

static inline moonlet_status compile_small_net(moonlet_model *model,
                                               const moonlet_option *options) {
  moonlet_loss *loss;
  moonlet_optimizer *adam;
  assert_ok(moonlet_loss_new("cross_entropy", NULL, NULL, &loss, &error));
  assert_ok(moonlet_optimizer_new("adam", NULL, NULL, &adam, &error));
  moonlet_status status =
      moonlet_model_compile(model, &(moonlet_compilation){&loss, 1, adam, NULL, options}, &error);
  moonlet_loss_release(loss);
  moonlet_optimizer_release(adam);
  return status;
}

static inline moonlet_batch small_batch(void) {
  moonlet_batch batch = {.input_count = 1, .label_count = 1};
  batch.inputs[0] = counting_tensor(MOONLET_F32, MOONLET_SHAPE(SAMPLES, 3, 12, 12));
  batch.labels[0] = counting_tensor(MOONLET_I32, MOONLET_SHAPE(SAMPLES));
  moonlet_tensor_fill_normal(batch.inputs[0], 0, 1, 1);
  moonlet_tensor_fill_uniform(batch.labels[0], 0, CLASSES, 2);
  return batch;
}

static inline void release_all(moonlet_model *model, const moonlet_batch *batch) {
  moonlet_model_release(model);
  moonlet_tensor_release(batch->inputs[0]);
  moonlet_tensor_release(batch->labels[0]);
}

#endif
