/* A task for the examples: is a point of the plane inside the unit circle? */
#ifndef EXAMPLES_POINTS_H
#define EXAMPLES_POINTS_H

#include "check.h"

#include <math.h>

static inline int32_t make_point(int64_t index, float point[2]) {
  point[0] = 1.25F * sinf(1.7F * (float)index);
  point[1] = 1.25F * cosf(2.9F * (float)index);
  return hypotf(point[0], point[1]) < 1;
}

/* A moonlet_generator. */
static inline moonlet_status give_point(void *context, int64_t index, moonlet_sample_slot *slot,
                                        moonlet_error *error) {
  (void)context;
  float point[2];
  int32_t inside = make_point(index, point);
  moonlet_batch sample = {.input_count = 1, .label_count = 1};
  check(moonlet_tensor_wrap(MOONLET_F32, &MOONLET_SHAPE(2), point, &sample.inputs[0], error));
  check(moonlet_tensor_wrap(MOONLET_I32, &(moonlet_shape){0}, &inside, &sample.labels[0], error));
  moonlet_status status = moonlet_sample_store(slot, &sample, error);
  moonlet_tensor_release(sample.inputs[0]);
  moonlet_tensor_release(sample.labels[0]);
  return status;
}

static inline moonlet_model *new_classifier(void) {
  const moonlet_layer_row rows[] = {
      {"linear", MOONLET_OPTIONS(MOONLET_NUMBER("units", 32), MOONLET_TEXT("activation", "relu"))},
      {"linear", MOONLET_OPTIONS(MOONLET_NUMBER("units", 2))},
      {0}};
  moonlet_error error;
  moonlet_model *model;
  moonlet_loss *loss;
  moonlet_optimizer *adam;
  check(moonlet_model_sequential(MOONLET_F32, &MOONLET_SHAPE(2), rows, 1, &model, &error));
  check(moonlet_loss_new("cross_entropy", NULL, NULL, &loss, &error));
  check(moonlet_optimizer_new("adam", MOONLET_OPTIONS(MOONLET_NUMBER("lr", 0.02)), NULL, &adam,
                              &error));
  check(moonlet_model_compile(model, &(moonlet_compilation){&loss, 1, adam}, &error));
  moonlet_optimizer_release(adam);
  moonlet_loss_release(loss);
  return model;
}

#endif
