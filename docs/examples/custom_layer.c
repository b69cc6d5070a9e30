/* Registers a layer with a weight and a penalty, and a loss, and trains a model with both. */
#include "check.h"

#include <math.h>

static moonlet_error error;

/* snake: y = x + sin(a * x)^2, with one learned frequency `a` for each feature. */
typedef struct {
  double penalty;
} snake_settings;

static const moonlet_option_spec snake_options[] = {
    {MOONLET_FIELD(NUMBER, snake_settings, penalty), .fallback = "0", .min = 0, .max = 1,
     .doc = "Adds this much of the frequencies' squares to the loss."},
    {0}};

static moonlet_status snake_setup(moonlet_setup *setup, moonlet_error *why) {
  const moonlet_shape *x = &setup->inputs[0];
  if (x->rank != 2)
    return moonlet_fail(why, "the input must be N x F, but has %d axes", x->rank);
  setup->weights[setup->weight_count++] =
      (moonlet_weight_request){"frequency", MOONLET_SHAPE(x->dims[1]), .value = 1};
  return MOONLET_OK;
}

static void snake_elements(const moonlet_call *call, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const float *x = call->inputs[0].data, *a = call->weights[0].data;
  for (int64_t i = begin; i < end; i++) {
    float wave = sinf(a[i % call->weights[0].count] * x[i]);
    call->outputs[0].data[i] = x[i] + wave * wave;
  }
}

static moonlet_status snake_forward(const moonlet_call *call, moonlet_error *why) {
  (void)why;
  const snake_settings *settings = call->settings;
  const moonlet_array *a = &call->weights[0];
  moonlet_parallel(call->inputs[0].count, 20, snake_elements, call);
  for (int64_t f = 0; f < a->count; f++)
    *call->loss += (float)settings->penalty * a->data[f] * a->data[f];
  return MOONLET_OK;
}

static moonlet_status snake_backward(const moonlet_call *call, moonlet_error *why) {
  (void)why;
  const snake_settings *settings = call->settings;
  const float *x = call->inputs[0].data, *a = call->weights[0].data;
  const float *dy = call->output_gradients[0].data;
  float *dx = call->input_gradients[0].data, *da = call->weight_gradients[0].data;
  int64_t features = call->weights[0].count;
  for (int64_t i = 0; i < call->inputs[0].count; i++) {
    int64_t f = i % features;
    float slope = sinf(2 * a[f] * x[i]);
    if (dx)
      dx[i] += dy[i] * (1 + a[f] * slope);
    if (da)
      da[f] += dy[i] * x[i] * slope;
  }
  for (int64_t f = 0; da && f < features; f++)
    da[f] += call->loss_gradient * 2 * (float)settings->penalty * a[f];
  return MOONLET_OK;
}

static const moonlet_custom_kind snake = {.name = "snake",
                                          .catalogue = MOONLET_LAYERS,
                                          .options = snake_options,
                                          .settings_size = sizeof(snake_settings),
                                          .mixing = MOONLET_KEEPS_SAMPLES_APART,
                                          .adds_loss = true,
                                          .setup = snake_setup,
                                          .forward = snake_forward,
                                          .backward = snake_backward};

/* cauchy: the mean of log(1 + (output - label)^2), which outliers sway little. */
static moonlet_status cauchy_forward(const moonlet_call *call, moonlet_error *why) {
  (void)why;
  for (int64_t i = 0; i < call->label.count; i++) {
    float miss = call->inputs[0].data[i] - call->label.data[i];
    call->outputs[0].data[i] = log1pf(miss * miss);
  }
  return MOONLET_OK;
}

static moonlet_status cauchy_backward(const moonlet_call *call, moonlet_error *why) {
  (void)why;
  for (int64_t i = 0; i < call->label.count; i++) {
    float miss = call->inputs[0].data[i] - call->label.data[i];
    call->input_gradients[0].data[i] =
        call->output_gradients[0].data[i] * 2 * miss / (1 + miss * miss);
  }
  return MOONLET_OK;
}

static const moonlet_custom_kind cauchy = {.name = "cauchy",
                                           .catalogue = MOONLET_LOSSES,
                                           .mixing = MOONLET_KEEPS_SAMPLES_APART,
                                           .forward = cauchy_forward,
                                           .backward = cauchy_backward};

static moonlet_model *build(void) {
  const moonlet_layer_row rows[] = {{"linear", MOONLET_OPTIONS(MOONLET_NUMBER("units", 16))},
                                    {"snake", MOONLET_OPTIONS(MOONLET_NUMBER("penalty", 1e-5))},
                                    {"linear", MOONLET_OPTIONS(MOONLET_NUMBER("units", 1))},
                                    {0}};
  moonlet_model *model;
  moonlet_loss *loss;
  moonlet_optimizer *adam;
  check(moonlet_model_sequential(MOONLET_F32, &MOONLET_SHAPE(1), rows, 1, &model, &error));
  check(moonlet_loss_new("cauchy", NULL, NULL, &loss, &error));
  check(moonlet_optimizer_new("adam", MOONLET_OPTIONS(MOONLET_NUMBER("lr", 0.01)), NULL, &adam,
                              &error));
  check(moonlet_model_compile(model, &(moonlet_compilation){&loss, 1, adam}, &error));
  moonlet_optimizer_release(adam);
  moonlet_loss_release(loss);
  return model;
}

int main(void) {
  check(moonlet_register(&snake, &error));
  check(moonlet_register(&cauchy, &error));

  float x[32], y[32];
  for (int i = 0; i < 32; i++) {
    x[i] = (float)(i - 16) / 4;
    y[i] = cosf(2 * x[i]);
  }
  moonlet_batch batch = {.input_count = 1, .label_count = 1};
  check(moonlet_tensor_wrap(MOONLET_F32, &MOONLET_SHAPE(32, 1), x, &batch.inputs[0], &error));
  check(moonlet_tensor_wrap(MOONLET_F32, &MOONLET_SHAPE(32, 1), y, &batch.labels[0], &error));

  moonlet_model *model = build();
  double loss;
  for (int step = 0; step < 500; step++)
    check(moonlet_model_step(model, &batch, &loss, &error));
  printf("loss %.2g\n", loss);

  moonlet_model_release(model);
  moonlet_tensor_release(batch.inputs[0]);
  moonlet_tensor_release(batch.labels[0]);
  return loss < 0.02 ? EXIT_SUCCESS : EXIT_FAILURE;
}
