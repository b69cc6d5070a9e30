/* What a registered op costs beside a built-in one. Both are a ReLU; a softmax between each two
 * keeps them from being fused, and the time of a model with softmaxes alone is taken off. */
#include "moonlet.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { DEPTH = 32, ROUNDS = 200 };

static moonlet_error error;

static void check(moonlet_status status) {
  if (status != MOONLET_OK) {
    (void)fprintf(stderr, "%s\n", error.text);
    exit(EXIT_FAILURE);
  }
}

static moonlet_status forward(const moonlet_call *call, moonlet_error *why) {
  (void)why;
  const float *x = call->inputs->data;
  float *y = call->outputs->data;
  for (int64_t i = 0, count = call->inputs->count; i < count; i++)
    y[i] = x[i] > 0 ? x[i] : 0;
  return MOONLET_OK;
}

/* The least seconds for one layer of `kind`, which may be NULL, and its softmax. */
static double time_layer(const char *kind, int64_t width) {
  moonlet_layer_row rows[2 * DEPTH + 1] = {0};
  for (int i = 0, count = 0; i < DEPTH; i++) {
    if (kind)
      rows[count++].kind = kind;
    rows[count++].kind = "softmax";
  }
  moonlet_model *model = NULL;
  moonlet_tensor *x = NULL, *y = NULL;
  check(moonlet_model_sequential(MOONLET_F32, &MOONLET_SHAPE(width), rows, 1, &model, &error));
  check(moonlet_tensor_new(MOONLET_F32, &MOONLET_SHAPE(1, width), &x, &error));
  moonlet_tensor_fill_normal(x, 0, 1, 1);
  double least = INFINITY;
  for (int round = 0; round < ROUNDS; round++) {
    double start = moonlet_clock();
    check(moonlet_model_predict(model, &x, 1, &y, &error));
    least = fmin(least, moonlet_clock() - start);
    moonlet_tensor_release(y);
  }
  moonlet_tensor_release(x);
  moonlet_model_release(model);
  return least / DEPTH;
}

int main(void) {
  check(moonlet_register(&(moonlet_custom_kind){"own_relu", .forward = forward}, &error));
  check(moonlet_set_threads(1, &error));
  for (int64_t width = 1; width <= 4096; width *= 64) {
    double alone = time_layer(NULL, width);
    printf("%5lld elements: built in %.0f ns, registered %.0f ns\n", (long long)width,
           1e9 * (time_layer("relu", width) - alone),
           1e9 * (time_layer("own_relu", width) - alone));
  }
  return EXIT_SUCCESS;
}
