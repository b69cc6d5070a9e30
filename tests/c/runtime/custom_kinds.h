/* Registered kinds for tests, and models made of them. */
#ifndef TESTS_RUNTIME_CUSTOM_KINDS_H
#define TESTS_RUNTIME_CUSTOM_KINDS_H

#include "checks.h"

#define NUMBER MOONLET_NUMBER
#define TEXT MOONLET_TEXT
#define OPTIONS MOONLET_OPTIONS
/* Starts a `forward` or a `backward`. */
#define PASS(name)                                                                                 \
  static moonlet_status name(const moonlet_call *call, moonlet_error *why __attribute__((unused)))

PASS(cube_forward) {
  for (int64_t i = 0; i < call->inputs->count; i++)
    call->outputs->data[i] = call->inputs->data[i] * call->inputs->data[i] * call->inputs->data[i];
  return MOONLET_OK;
}

PASS(cube_backward) {
  for (int64_t i = 0; i < call->inputs->count; i++)
    call->input_gradients->data[i] =
        3 * call->inputs->data[i] * call->inputs->data[i] * call->output_gradients->data[i];
  return MOONLET_OK;
}

/* wave: y = sin(gain * x + shift + noise) along the last axis, and `penalty` times the mean of y^2
 * for the loss. It goes through scratch on threads, and saves its cosines. */
typedef struct {
  double noise, penalty;
} wave_settings;

static moonlet_status wave_setup(moonlet_setup *setup, moonlet_error *why) {
  (void)why;
  int64_t width = setup->inputs->dims[setup->inputs->rank - 1];
  setup->weight_count = 2;
  setup->weights[0] = (moonlet_weight_request){"gain", MOONLET_SHAPE(width), .value = 1.5};
  setup->weights[1] = (moonlet_weight_request){"shift", MOONLET_SHAPE(width), .init = "normal"};
  setup->scratch_bytes = (size_t)(setup->threads * width) * sizeof(float);
  setup->saved_bytes = (size_t)moonlet_shape_count(setup->inputs) * sizeof(float);
  return MOONLET_OK;
}

static void wave_rows(const moonlet_call *call, int64_t begin, int64_t end, int thread) {
  const wave_settings *s = call->settings;
  const moonlet_array *x = call->inputs;
  int64_t width = call->weights->count;
  int64_t before = call->first_sample * x->count / x->shape.dims[0];
  float *angles = (float *)call->scratch + thread * width, *cosines = call->saved;
  for (int64_t at = begin * width; at < end * width; at += width) {
    moonlet_random random = {call->seed, (uint64_t)(before + at)};
    for (int64_t f = 0; f < width; f++) {
      double noise = call->training * s->noise * (double)moonlet_random_next(&random) * 0x1p-64;
      angles[f] =
          call->weights[0].data[f] * x->data[at + f] + call->weights[1].data[f] + (float)noise;
    }
    for (int64_t f = 0; f < width; f++) {
      call->outputs->data[at + f] = sinf(angles[f]);
      cosines[at + f] = cosf(angles[f]);
    }
  }
}

PASS(wave_forward) {
  const wave_settings *s = call->settings;
  const moonlet_array *y = call->outputs;
  moonlet_parallel(y->count / call->weights->count, 1e9, wave_rows, call);
  double squares = 0;
  for (int64_t i = 0; i < y->count; i++)
    squares += y->data[i] * y->data[i];
  *call->loss = (float)(s->penalty * squares / (double)y->count);
  return MOONLET_OK;
}

PASS(wave_backward) {
  const wave_settings *s = call->settings;
  const moonlet_array *y = call->outputs;
  const float *cosines = call->saved;
  float pull = call->loss_gradient * 2 * (float)s->penalty / (float)y->count;
  for (int64_t i = 0; i < y->count; i++) {
    int64_t f = i % call->weights->count;
    float slope = (call->output_gradients->data[i] + pull * y->data[i]) * cosines[i];
    if (call->input_gradients->data)
      call->input_gradients->data[i] += slope * call->weights->data[f];
    if (call->weight_gradients[0].data)
      call->weight_gradients[0].data[f] += slope * call->inputs->data[i];
    if (call->weight_gradients[1].data)
      call->weight_gradients[1].data[f] += slope;
  }
  return MOONLET_OK;
}

/* miss: a loss of `scale` times the squared distance of the labelled class's score from 1. */
static moonlet_status miss_setup(moonlet_setup *setup, moonlet_error *why) {
  (void)why;
  setup->outputs[0] = setup->label;
  return MOONLET_OK;
}

static int64_t miss_place(const moonlet_call *call, int64_t row) {
  return row * (call->inputs->count / call->label.count) + call->label.ids[row];
}

PASS(miss_forward) {
  for (int64_t row = 0; row < call->label.count; row++) {
    int64_t id = call->label.ids[row];
    if (id < 0 || id >= call->inputs->count / call->label.count)
      return moonlet_fail(why, "there is no class %lld", (long long)id);
    float miss = call->inputs->data[miss_place(call, row)] - 1;
    call->outputs->data[row] = (float)*(const double *)call->settings * miss * miss;
  }
  return MOONLET_OK;
}

PASS(miss_backward) {
  for (int64_t row = 0; row < call->label.count; row++)
    call->input_gradients->data[miss_place(call, row)] =
        call->output_gradients->data[row] * 2 * (float)*(const double *)call->settings *
        (call->inputs->data[miss_place(call, row)] - 1);
  return MOONLET_OK;
}

static const moonlet_option_spec wave_options[] = {
    {MOONLET_FIELD(NUMBER, wave_settings, noise), .min = 0, .max = 1},
    {MOONLET_FIELD(NUMBER, wave_settings, penalty), .fallback = "0.25"},
    {0}};
static const moonlet_option_spec miss_options[] = {
    {"scale", MOONLET_OPTION_NUMBER, .fallback = "1"}, {0}};

static const moonlet_custom_kind cube = {"cube", .mixing = MOONLET_KEEPS_SAMPLES_APART,
                                         .forward = cube_forward, .backward = cube_backward};
static const moonlet_custom_kind wave = {"wave",
                                         .catalogue = MOONLET_LAYERS,
                                         .options = wave_options,
                                         .settings_size = sizeof(wave_settings),
                                         .mixing = MOONLET_KEEPS_SAMPLES_APART,
                                         .adds_loss = true,
                                         .backward_reads_outputs = true,
                                         .setup = wave_setup,
                                         .forward = wave_forward,
                                         .backward = wave_backward};
static const moonlet_custom_kind miss = {"miss",
                                         .catalogue = MOONLET_LOSSES,
                                         .options = miss_options,
                                         .settings_size = sizeof(double),
                                         .label = MOONLET_ID_LABEL,
                                         .mixing = MOONLET_KEEPS_SAMPLES_APART,
                                         .setup = miss_setup,
                                         .forward = miss_forward,
                                         .backward = miss_backward};

static inline int register_kinds(void **state) {
  (void)state;
  return moonlet_register(&cube, &error) || moonlet_register(&wave, &error) ||
         moonlet_register(&miss, &error);
}

/* With plain SGD at a rate of 0.1 unless `optimizer` names another. */
static inline moonlet_status compile_with(moonlet_model *model, const char *loss_kind,
                                          const char *optimizer, const moonlet_option *options) {
  moonlet_loss *loss;
  moonlet_optimizer *made;
  assert_ok(moonlet_loss_new(loss_kind, NULL, NULL, &loss, &error));
  assert_ok(moonlet_optimizer_new(optimizer ? optimizer : "sgd", OPTIONS(NUMBER("lr", 0.1)), NULL,
                                  &made, &error));
  moonlet_status status =
      moonlet_model_compile(model, &(moonlet_compilation){&loss, 1, made, NULL, options}, &error);
  moonlet_loss_release(loss);
  moonlet_optimizer_release(made);
  return status;
}

enum { FEATURES = 3 };

/* A linear layer of that width, `depth` layers of `kind`, and a linear layer with 3 outputs. */
static inline moonlet_model *stack_of(const char *kind, const moonlet_option *options, int depth,
                                      int width) {
  moonlet_layer_row rows[16] = {{"linear", OPTIONS(NUMBER("units", width))}};
  for (int i = 1; i <= depth; i++)
    rows[i] = (moonlet_layer_row){kind, options};
  rows[depth + 1] = (moonlet_layer_row){"linear", OPTIONS(NUMBER("units", FEATURES))};
  moonlet_model *model;
  assert_ok(
      moonlet_model_sequential(MOONLET_F32, &MOONLET_SHAPE(FEATURES), rows, 5, &model, &error));
  return model;
}

/* Random inputs, and an id for each of their rows. */
static inline moonlet_batch batch_of(moonlet_shape shape) {
  moonlet_batch batch = {{counting_tensor(MOONLET_F32, shape)}, .input_count = 1, .label_count = 1};
  shape.rank--;
  batch.labels[0] = counting_tensor(MOONLET_I32, shape);
  moonlet_tensor_fill_normal(batch.inputs[0], 0, 1, 1);
  moonlet_tensor_fill_uniform(batch.labels[0], 0, FEATURES, 2);
  return batch;
}

static inline void release_batch(const moonlet_batch *batch) {
  moonlet_tensor_release(batch->inputs[0]);
  moonlet_tensor_release(batch->labels[0]);
}

static inline double step_on(moonlet_model *model, const moonlet_batch *batch) {
  double loss = 0;
  assert_ok(moonlet_model_step(model, batch, &loss, &error));
  return loss;
}

static inline float first_of_weight(moonlet_model *model, const char *name) {
  int index = 0;
  moonlet_tensor *weight;
  assert_ok(moonlet_model_find_weight(model, name, &index, &error));
  assert_ok(moonlet_model_get_weight(model, index, &weight, &error));
  float first = *(float *)moonlet_tensor_data(weight);
  moonlet_tensor_release(weight);
  return first;
}

static inline void assert_same_weights(moonlet_model *a, moonlet_model *b, double tolerance) {
  for (int i = 0; i < moonlet_model_weight_count(a); i++) {
    moonlet_tensor *first, *second;
    assert_ok(moonlet_model_get_weight(a, i, &first, &error));
    assert_ok(moonlet_model_get_weight(b, i, &second, &error));
    assert_all_near(ISA_PLAIN, (float *)moonlet_tensor_data(first),
                    (float *)moonlet_tensor_data(second),
                    moonlet_shape_count(moonlet_tensor_shape(first)), tolerance);
    moonlet_tensor_release(first);
    moonlet_tensor_release(second);
  }
}

#endif
