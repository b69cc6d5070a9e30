/* Small models, made through NNTrainer's C API. */
#ifndef TESTS_RUNTIME_ML_TRAIN_H
#define TESTS_RUNTIME_ML_TRAIN_H

#include "checks.h"
#include "nntrainer/twister.h"
#include "nntrainer_internal.h"

#include <math.h>

#define assert_done(call)                                                                          \
  do {                                                                                             \
    if ((call) != ML_ERROR_NONE)                                                                   \
      fail_msg("%s", moonlet_last_error());                                                        \
  } while (0)

#define assert_code(call, code, words)                                                             \
  do {                                                                                             \
    assert_int_equal(call, code);                                                                  \
    if (!strstr(moonlet_last_error(), words))                                                      \
      fail_msg("\"%s\" lacks \"%s\"", moonlet_last_error(), words);                                \
  } while (0)

#define assert_invalid(call, words) assert_code(call, ML_ERROR_INVALID_PARAMETER, words)

#define TRAIN ML_TRAIN_DATASET_MODE_TRAIN
#define VALID ML_TRAIN_DATASET_MODE_VALID
#define BIN ML_TRAIN_MODEL_FORMAT_BIN

enum { TRAINING_LOSS = 101, VALIDATION_LOSS, VALIDATION_ACCURACY };

/* The next model to be compiled starts as the first of a program does. */
static inline void restart_weights(void) {
  nn_weight_stream = (twister){0};
}

static inline ml_train_layer_h new_layer(ml_train_layer_type_e type, const char *properties) {
  ml_train_layer_h layer;
  assert_done(ml_train_layer_create(&layer, type));
  assert_done(ml_train_layer_set_property(layer, properties, NULL));
  return layer;
}

static inline ml_train_optimizer_h new_optimizer(ml_train_optimizer_type_e type,
                                                 const char *properties) {
  ml_train_optimizer_h optimizer;
  assert_done(ml_train_optimizer_create(&optimizer, type));
  assert_done(ml_train_optimizer_set_property(optimizer, properties, NULL));
  return optimizer;
}

/* An input, then the dense layer "fc". */
static inline ml_train_model_h new_model(const char *input, const char *dense,
                                         ml_train_optimizer_h optimizer) {
  ml_train_model_h model;
  ml_train_layer_h fc = new_layer(ML_TRAIN_LAYER_TYPE_FC, dense);
  assert_done(ml_train_layer_set_property(fc, "name=fc", NULL));
  assert_done(ml_train_model_construct(&model));
  assert_done(ml_train_model_add_layer(model, new_layer(ML_TRAIN_LAYER_TYPE_INPUT, input)));
  assert_done(ml_train_model_add_layer(model, fc));
  assert_done(ml_train_model_set_optimizer(model, optimizer));
  return model;
}

/* Of three floats into two classes; not compiled. */
static inline ml_train_model_h new_classifier(void) {
  return new_model("input_shape=3", "unit=2 | activation=softmax",
                   new_optimizer(ML_TRAIN_OPTIMIZER_TYPE_ADAM, "learning_rate=0.1"));
}

typedef struct {
  int count, calls;
  int fails_at; /* a count of calls */
  bool inverted;
  void (*also)(void);
} samples;

/* For the classifier: the class is the sign of the first input. */
static inline int give_sample(float **input, float **label, bool *last, void *user_data) {
  samples *s = user_data;
  int index = s->calls++ % s->count;
  input[0][0] = index % 2 ? 1 : -1;
  input[0][1] = sinf((float)index);
  input[0][2] = cosf((float)index);
  label[0][0] = (float)(index % 2 != s->inverted);
  label[0][1] = 1 - label[0][0];
  *last = index == s->count - 1;
  if (s->also)
    s->also();
  return s->calls == s->fails_at;
}

static inline ml_train_dataset_h feed(ml_train_model_h model, ml_train_datagen_cb generator,
                                      void *user_data) {
  ml_train_dataset_h data;
  assert_done(ml_train_dataset_create(&data));
  assert_done(ml_train_dataset_add_generator(data, TRAIN, generator, user_data));
  assert_done(ml_train_model_set_dataset(model, data));
  return data;
}

/* Each starts from the same weights. */
static inline ml_train_model_h new_fed_classifier(samples *training) {
  restart_weights();
  ml_train_model_h model = new_classifier();
  feed(model, give_sample, training);
  assert_done(ml_train_model_compile(model, "loss=cross", "batch_size=4", NULL));
  return model;
}

static inline void write_samples(const char *path, int count) {
  float records[count][5];
  samples s = {count};
  for (int i = 0; i < count; i++)
    give_sample(&(float *){records[i]}, &(float *){records[i] + 3}, &(bool){0}, &s);
  write_file(path, records, sizeof records);
}

static inline double score(ml_train_model_h model, int which) {
  char *text;
  assert_done(ml_train_model_get_summary(model, (ml_train_summary_type_e)which, &text));
  double value = strtod(text, NULL);
  free(text);
  return value;
}

/* Of the layer "fc". */
static inline float first_weight(ml_train_model_h model) {
  ml_tensors_data_h data;
  ml_tensors_info_h info;
  void *values;
  assert_done(ml_train_model_get_weight(model, "fc", &data, &info));
  assert_done(ml_tensors_data_get_tensor_data(data, 0, &values, &(size_t){0}));
  float first = *(float *)values;
  assert_done(ml_tensors_data_destroy(data));
  assert_done(ml_tensors_info_destroy(info));
  return first;
}

#endif
