/* Training steps through moonlet.h, served as timing.py describes: steps mlp|lenet BATCH RATE */
#include "moonlet.h"
#include "tests/bench/serve.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CLASSES = 10 };

#define RELU MOONLET_TEXT("activation", "relu")
#define DENSE(units)                                                                               \
  { "linear", MOONLET_OPTIONS(MOONLET_NUMBER("units", units), RELU) }
#define LOGITS                                                                                     \
  { "linear", MOONLET_OPTIONS(MOONLET_NUMBER("units", CLASSES)) }
#define POOL                                                                                       \
  { "max_pool2d", MOONLET_OPTIONS(MOONLET_NUMBER("size", 2)) }
#define CONV(filters, padding)                                                                     \
  {                                                                                                \
    "conv2d", MOONLET_OPTIONS(MOONLET_NUMBER("filters", filters), MOONLET_NUMBER("kernel", 5),     \
                              MOONLET_NUMBER("padding", padding), RELU)                            \
  }

static moonlet_error error;

static void check(moonlet_status status) {
  if (status != MOONLET_OK) {
    (void)fprintf(stderr, "%s\n", error.text);
    exit(EXIT_FAILURE);
  }
}

static moonlet_model *sequential(const moonlet_shape *sample, const moonlet_layer_row *rows) {
  moonlet_model *model = NULL;
  check(moonlet_model_sequential(MOONLET_F32, sample, rows, 1, &model, &error));
  return model;
}

static moonlet_model *build(const char *name) {
  if (strcmp(name, "mlp") == 0)
    return sequential(&MOONLET_SHAPE(784),
                      (moonlet_layer_row[]){DENSE(512), DENSE(256), LOGITS, {0}});
  return sequential(
      &MOONLET_SHAPE(1, 28, 28),
      (moonlet_layer_row[]){
          CONV(6, 2), POOL, CONV(16, 0), POOL, {"flatten"}, DENSE(120), DENSE(84), LOGITS, {0}});
}

static void compile(moonlet_model *model, int64_t batch, double rate) {
  moonlet_loss *loss = NULL;
  moonlet_optimizer *adam = NULL;
  check(moonlet_loss_new("cross_entropy", NULL, NULL, &loss, &error));
  check(moonlet_optimizer_new("adam", MOONLET_OPTIONS(MOONLET_NUMBER("lr", rate)), NULL, &adam,
                              &error));
  moonlet_compilation compilation = {.losses = &loss,
                                     .loss_count = 1,
                                     .optimizer = adam,
                                     .options =
                                         MOONLET_OPTIONS(MOONLET_NUMBER("batch", (double)batch))};
  check(moonlet_model_compile(model, &compilation, &error));
  moonlet_optimizer_release(adam);
  moonlet_loss_release(loss);
}

static moonlet_batch random_batch(const moonlet_model *model) {
  moonlet_batch batch = {.input_count = 1, .label_count = 1};
  moonlet_shape shape = moonlet_value_shape(moonlet_model_input(model, 0));
  shape.dims[0] = moonlet_model_batch(model);
  check(moonlet_tensor_new(MOONLET_F32, &shape, &batch.inputs[0], &error));
  check(moonlet_tensor_new(MOONLET_I32, &MOONLET_SHAPE(shape.dims[0]), &batch.labels[0], &error));
  moonlet_tensor_fill_normal(batch.inputs[0], 0, 1, 1);
  moonlet_tensor_fill_uniform(batch.labels[0], 0, CLASSES, 2);
  return batch;
}

typedef struct {
  moonlet_model *model;
  const moonlet_batch *batch;
} trainer;

static void step(void *context) {
  const trainer *t = context;
  double loss = 0;
  check(moonlet_model_step(t->model, t->batch, &loss, &error));
}

int main(int argc, char **argv) {
  if (argc != 4) {
    (void)fprintf(stderr, "usage: %s mlp|lenet BATCH RATE\n", argv[0]);
    return EXIT_FAILURE;
  }
  moonlet_model *model = build(argv[1]);
  compile(model, strtol(argv[2], NULL, DECIMAL), strtod(argv[3], NULL));
  moonlet_batch batch = random_batch(model);
  serve(step, &(trainer){model, &batch});
  moonlet_tensor_release(batch.inputs[0]);
  moonlet_tensor_release(batch.labels[0]);
  moonlet_model_release(model);
  return EXIT_SUCCESS;
}
