/* A program for NNTrainer's C API: is a point of the plane inside the unit circle? */
#include <math.h>
#include <nntrainer.h>
#include <stdio.h>
#include <stdlib.h>

enum { POINTS = 800, VALIDATION_ACCURACY = 103 };

typedef struct {
  int first, next;
} cursor;

static void check(int code) {
  if (code != ML_ERROR_NONE) {
    fprintf(stderr, "%s\n", moonlet_last_error()); /* the one call that NNTrainer lacks */
    exit(EXIT_FAILURE);
  }
}

static int give_point(float **input, float **label, bool *last, void *user_data) {
  cursor *place = user_data;
  float index = (float)(place->first + place->next), *point = input[0];
  point[0] = 1.25F * sinf(1.7F * index);
  point[1] = 1.25F * cosf(2.9F * index);
  label[0][0] = hypotf(point[0], point[1]) < 1;
  label[0][1] = 1 - label[0][0];
  place->next = (place->next + 1) % POINTS;
  *last = place->next == 0;
  return ML_ERROR_NONE;
}

static void add_layer(ml_train_model_h model, ml_train_layer_type_e type, const char *properties) {
  ml_train_layer_h layer;
  check(ml_train_layer_create(&layer, type));
  check(ml_train_layer_set_property(layer, properties, NULL));
  check(ml_train_model_add_layer(model, layer));
}

int main(void) {
  ml_train_model_h model;
  check(ml_train_model_construct(&model));
  add_layer(model, ML_TRAIN_LAYER_TYPE_INPUT, "input_shape=1:1:2");
  add_layer(model, ML_TRAIN_LAYER_TYPE_FC, "unit=32 | activation=relu");
  add_layer(model, ML_TRAIN_LAYER_TYPE_FC, "unit=2 | activation=softmax");

  ml_train_optimizer_h adam;
  check(ml_train_optimizer_create(&adam, ML_TRAIN_OPTIMIZER_TYPE_ADAM));
  check(ml_train_optimizer_set_property(adam, "learning_rate=0.02", NULL));
  check(ml_train_model_set_optimizer(model, adam));

  ml_train_dataset_h data;
  cursor training = {0}, held_out = {POINTS};
  check(ml_train_dataset_create(&data));
  check(ml_train_dataset_add_generator(data, ML_TRAIN_DATASET_MODE_TRAIN, give_point, &training));
  check(ml_train_dataset_add_generator(data, ML_TRAIN_DATASET_MODE_VALID, give_point, &held_out));
  check(ml_train_model_set_dataset(model, data));

  check(ml_train_model_compile(model, "loss=cross", "batch_size=32", NULL));
  check(ml_train_model_run(model, "epochs=20", "save_path=circle.bin", NULL));

  char *summary;
  check(ml_train_model_get_summary(model, (ml_train_summary_type_e)VALIDATION_ACCURACY, &summary));
  double accuracy = strtod(summary, NULL);
  printf("accuracy %.1f%%\n", accuracy);
  free(summary);
  check(ml_train_model_destroy(model));
  return accuracy >= 90 ? EXIT_SUCCESS : EXIT_FAILURE;
}
