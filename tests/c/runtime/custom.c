/* Registered kinds, as ordinary ops to the rest of the runtime. */
#include "custom_kinds.h"

enum { MOST_WEIGHTS = 16 };

/* Keeps the gradients only if `gradients` is not NULL. */
static double loss_of(moonlet_model *model, const moonlet_batch *batch,
                      moonlet_tensor **gradients) {
  moonlet_tensor *unwanted[MOST_WEIGHTS] = {0};
  double loss = 0;
  assert_ok(moonlet_model_gradients(model, batch, &loss, gradients ? gradients : unwanted, &error));
  for (int i = 0; i < MOST_WEIGHTS; i++)
    moonlet_tensor_release(unwanted[i]);
  return loss;
}

static void nudge(moonlet_model *model, int index, int64_t at, float amount) {
  const char *name = moonlet_model_weight(model, index).name;
  moonlet_tensor *weight;
  assert_ok(moonlet_model_get_weight(model, index, &weight, &error));
  ((float *)moonlet_tensor_data(weight))[at] += amount;
  assert_ok(moonlet_model_set_weights(model, &name, &weight, 1, &error));
  moonlet_tensor_release(weight);
}

/* Against finite differences. Releases the model. */
static void check_gradients(moonlet_model *model, moonlet_shape input) {
  const float h = 1.0F / 256;
  moonlet_batch batch = batch_of(input);
  moonlet_tensor *gradients[MOST_WEIGHTS];
  assert_ok(compile_with(model, "miss", NULL, NULL));
  loss_of(model, &batch, gradients);
  for (int i = 0; i < moonlet_model_weight_count(model); i++) {
    assert_int_equal(gradients[i] != NULL, moonlet_model_weight(model, i).trained);
    for (int64_t at = 0;
         gradients[i] && at < moonlet_shape_count(moonlet_tensor_shape(gradients[i])); at++) {
      nudge(model, i, at, h);
      double above = loss_of(model, &batch, NULL);
      nudge(model, i, at, -2 * h);
      double slope = (above - loss_of(model, &batch, NULL)) / (2 * h);
      nudge(model, i, at, h);
      assert_near(ISA_PLAIN, ((float *)moonlet_tensor_data(gradients[i]))[at], slope, 1e-3);
    }
    moonlet_tensor_release(gradients[i]);
  }
  release_batch(&batch);
  moonlet_model_release(model);
}

#define NOISY OPTIONS(NUMBER("noise", 0.5))

TEST(gradients_match_finite_differences) {
  check_gradients(stack_of("cube", NULL, 1, 4), MOONLET_SHAPE(5, FEATURES));
  check_gradients(stack_of("wave", NOISY, 2, 4), MOONLET_SHAPE(5, FEATURES));
}

TEST(frozen_and_narrowed_weights_get_no_gradient) {
  moonlet_model *model = stack_of("wave", NULL, 1, 4);
  for (int i = 0; i < 3; i++) /* the first layer, and the gain */
    assert_ok(moonlet_model_freeze(model, i, true, &error));
  check_gradients(model, MOONLET_SHAPE(5, FEATURES));

  model = stack_of("wave", NULL, 1, 4);
  moonlet_tensor *gain = counting_tensor(MOONLET_F32, MOONLET_SHAPE(4)), *narrow;
  assert_ok(moonlet_tensor_clone(gain, MOONLET_INT8, &narrow, &error));
  assert_ok(moonlet_model_set_weights(model, (const char *[]){"wave_1.gain"}, &narrow, 1, &error));
  moonlet_tensor_release(gain);
  moonlet_tensor_release(narrow);
  check_gradients(model, MOONLET_SHAPE(5, FEATURES));
}

/* Releases the layer; gives its first output. */
static moonlet_value *call_twice(moonlet_layer *layer, moonlet_value *x) {
  moonlet_values once, twice;
  assert_ok(moonlet_layer_call(layer, &x, 1, &once, &error));
  assert_ok(moonlet_layer_call(layer, once.items, 1, &twice, &error));
  moonlet_value_release(once.items[0]);
  moonlet_layer_release(layer);
  return twice.items[0];
}

TEST(a_shared_layer_works_on_an_open_axis) {
  moonlet_value *input;
  moonlet_layer *layer;
  moonlet_model *model;
  assert_ok(moonlet_input(MOONLET_F32, &MOONLET_SHAPE(MOONLET_OPEN, FEATURES), &input, &error));
  assert_ok(moonlet_layer_new("wave", NOISY, 1, &layer, &error));
  moonlet_value *output = call_twice(layer, input);
  assert_int_equal(moonlet_value_shape(output).dims[1], MOONLET_OPEN);
  assert_ok(moonlet_model_new(&input, 1, &output, 1, NULL, 1, &model, &error));
  assert_int_equal(moonlet_model_weight_count(model), 2);
  check_gradients(moonlet_model_retain(model), MOONLET_SHAPE(2, 7, FEATURES));
  check_gradients(model, MOONLET_SHAPE(3, 2, FEATURES));
  moonlet_value_release(input);
  moonlet_value_release(output);
}

static void assert_applies_as(const char *name, moonlet_tensor *first, moonlet_tensor *second,
                              const float *expected, int64_t count) {
  const moonlet_kind *kind;
  moonlet_value *inputs[2] = {0};
  moonlet_values outputs;
  assert_ok(moonlet_kind_find(MOONLET_FUNCTIONS, name, &kind, &error));
  assert_ok(moonlet_value_of(first, &inputs[0], &error));
  if (second)
    assert_ok(moonlet_value_of(second, &inputs[1], &error));
  assert_ok(moonlet_apply(kind, inputs, second ? 2 : 1, NULL, &outputs, &error));
  moonlet_tensor *result = moonlet_value_tensor(outputs.items[0]);
  assert_int_equal(moonlet_shape_count(moonlet_tensor_shape(result)), count);
  assert_all_near(ISA_PLAIN, (float *)moonlet_tensor_data(result), expected, count, 1e-6);
  moonlet_value_release(outputs.items[0]);
  moonlet_value_release(inputs[0]);
  moonlet_value_release(inputs[1]);
  moonlet_tensor_release(first);
  moonlet_tensor_release(second);
}

TEST(a_call_on_tensors_of_any_dtype_is_computed_at_once) {
  assert_applies_as("cube", counting_tensor(MOONLET_F16, MOONLET_SHAPE(2, 2)), NULL,
                    (const float[]){0, 1, 8, 27}, 4);
  assert_applies_as("miss", counting_tensor(MOONLET_F32, MOONLET_SHAPE(2, 3)),
                    counting_tensor(MOONLET_U8, MOONLET_SHAPE(2)), (const float[]){(1 + 9) / 2.0F},
                    1);
}

enum { SAMPLES = 32, WIDE = 1024, DEEP = 6 };
#define BATCH NUMBER("batch", SAMPLES)

/* A step under these settings gives the weights that it gives under none. */
static moonlet_plan check_training(const char *kind, const moonlet_option *settings,
                                   double tolerance) {
  moonlet_model *plain = stack_of(kind, NOISY, DEEP, WIDE),
                *model = stack_of(kind, NOISY, DEEP, WIDE);
  moonlet_batch batch = batch_of(MOONLET_SHAPE(SAMPLES, FEATURES));
  assert_ok(compile_with(plain, "cross_entropy", NULL, OPTIONS(BATCH)));
  assert_ok(compile_with(model, "cross_entropy", NULL, settings));
  assert_near(ISA_PLAIN, step_on(model, &batch), step_on(plain, &batch), 1e-5);
  assert_same_weights(model, plain, tolerance);
  moonlet_plan *plan;
  assert_ok(moonlet_model_plan(model, &plan, &error));
  moonlet_plan figures = *plan;
  moonlet_plan_release(plan);
  moonlet_model_release(plain);
  moonlet_model_release(model);
  release_batch(&batch);
  return figures;
}

TEST(budgets_leave_training_as_it_is) {
  moonlet_custom_kind whole = wave;
  whole.name = "whole_wave";
  whole.mixing = MOONLET_MIXES_SAMPLES_IN_TRAINING;
  assert_ok(moonlet_register(&whole, &error));
  assert_ok(moonlet_set_threads(2, &error));

  assert_true(check_training("wave", OPTIONS(BATCH, TEXT("memory", "512KiB")), 1e-5).micro_batch <
              SAMPLES);
  moonlet_plan plan = check_training("whole_wave", OPTIONS(BATCH, TEXT("memory", "1500KiB")), 0);
  assert_true(plan.micro_batch == SAMPLES && plan.recomputed > 0);
  plan =
      check_training("whole_wave", OPTIONS(BATCH, TEXT("memory", "800KiB"), TEXT("swap", ".")), 0);
  assert_true(plan.written > 0);
  assert_true(check_training("wave", OPTIONS(BATCH, TEXT("precision", "f16")), 1e-3).narrowed > 0);
  check_training("wave", OPTIONS(BATCH, NUMBER("clip_norm", 1e9)), 1e-6);
  check_training("wave", OPTIONS(BATCH, MOONLET_BOOL("reuse", false)), 0);
}

TEST(accumulation_matches_one_batch) {
  moonlet_model *whole = stack_of("wave", NULL, 2, 4), *parts = stack_of("wave", NULL, 2, 4);
  moonlet_batch batch = batch_of(MOONLET_SHAPE(6, FEATURES)), part = batch;
  assert_ok(compile_with(whole, "miss", NULL, OPTIONS(NUMBER("clip_norm", 0.5))));
  assert_ok(compile_with(parts, "miss", NULL,
                         OPTIONS(NUMBER("clip_norm", 0.5), NUMBER("accumulate", 2))));
  step_on(whole, &batch);
  for (int64_t first = 0, count = 2; first < 6; first += count, count = 4) {
    assert_ok(moonlet_tensor_wrap(MOONLET_F32, &MOONLET_SHAPE(count, FEATURES),
                                  (float *)moonlet_tensor_data(batch.inputs[0]) + first * FEATURES,
                                  part.inputs, &error));
    assert_ok(moonlet_tensor_wrap(MOONLET_I32, &MOONLET_SHAPE(count),
                                  (int32_t *)moonlet_tensor_data(batch.labels[0]) + first,
                                  part.labels, &error));
    step_on(parts, &part);
    release_batch(&part);
  }
  assert_same_weights(whole, parts, 1e-6);
  release_batch(&batch);
  moonlet_model_release(whole);
  moonlet_model_release(parts);
}

TEST(a_saved_model_goes_on_with_the_same_bits) {
  moonlet_model *model = stack_of("wave", NOISY, 2, 4), *loaded;
  moonlet_batch batch = batch_of(MOONLET_SHAPE(5, FEATURES));
  assert_ok(compile_with(model, "miss", "adam", NULL));
  step_on(model, &batch);
  assert_ok(moonlet_model_save(model, "model", &error));
  assert_ok(moonlet_model_load("model", NULL, &loaded, &error));
  assert_true(step_on(model, &batch) == step_on(loaded, &batch));
  assert_same_weights(model, loaded, 0);
  release_batch(&batch);
  moonlet_model_release(model);
  moonlet_model_release(loaded);
}

static bool stop_at_once(void *context, const moonlet_fit_report *report) {
  (void)context, (void)report;
  return false;
}

static moonlet_model *fitted(moonlet_dataset *data, const char *folder,
                             moonlet_fit_callback on_step, int64_t steps) {
  moonlet_model *model = stack_of("wave", NOISY, 2, 4);
  moonlet_fitting fitting = {OPTIONS(NUMBER("epochs", 2), TEXT("checkpoint", folder)), NULL,
                             on_step};
  moonlet_fit_report last;
  assert_ok(compile_with(model, "miss", "adam", OPTIONS(NUMBER("batch", 2))));
  assert_ok(moonlet_model_fit(model, data, &fitting, &last, &error));
  assert_int_equal(last.step, steps);
  return model;
}

TEST(a_checkpoint_resumes_to_the_same_bits) {
  moonlet_batch batch = batch_of(MOONLET_SHAPE(5, FEATURES));
  moonlet_dataset *data;
  assert_ok(moonlet_dataset_tensors(&batch, &data, &error));
  for (int step = 1; step <= 4; step++)
    moonlet_model_release(fitted(data, "broken", stop_at_once, step));
  moonlet_model *resumed = fitted(data, "broken", NULL, 6), *whole = fitted(data, "whole", NULL, 6);
  assert_same_weights(resumed, whole, 0);
  moonlet_model_release(resumed);
  moonlet_model_release(whole);
  moonlet_dataset_release(data);
  release_batch(&batch);
}

/* spy: passes on its input, counts training steps in a statistic, and notes what it
 * was shown. */
typedef struct {
  bool training, has_input;
  uint64_t forward_seed, backward_seed;
  int64_t first_label;
  float gradient, first_moment, second_moment;
} sightings;

static moonlet_status spy_setup(moonlet_setup *setup, moonlet_error *why) {
  (void)why;
  setup->weight_count = 2;
  setup->weights[0] = (moonlet_weight_request){"steps", .statistic = true};
  setup->weights[1] = (moonlet_weight_request){"factor", .value = 1};
  return MOONLET_OK;
}

PASS(spy_forward) {
  sightings *seen = call->context;
  seen->training = call->training;
  seen->forward_seed = call->seed;
  seen->first_label = call->label.ids ? call->label.ids[0] : -1;
  seen->first_moment = call->first_moments[1].data ? *call->first_moments[1].data : NAN;
  if (call->next_weights[0].data)
    ++*call->next_weights[0].data;
  memcpy(call->outputs->data, call->inputs->data, (size_t)call->inputs->count * sizeof(float));
  return MOONLET_OK;
}

PASS(spy_backward) {
  sightings *seen = call->context;
  seen->backward_seed = call->seed;
  seen->has_input = call->inputs->data || call->outputs->data;
  seen->second_moment = call->second_moments[1].data ? *call->second_moments[1].data : NAN;
  *call->weight_gradients[1].data = seen->gradient;
  return MOONLET_OK;
}

TEST(a_layer_sees_labels_moments_statistics_and_its_seed) {
  static sightings seen = {.gradient = 2};
  assert_ok(
      moonlet_register(&(moonlet_custom_kind){"spy", .catalogue = MOONLET_LAYERS, .context = &seen,
                                              .label = MOONLET_ID_LABEL, .reads_moments = true,
                                              .backward_skips_inputs = true, .setup = spy_setup,
                                              .forward = spy_forward, .backward = spy_backward},
                       &error));
  moonlet_model *model = stack_of("spy", NULL, 1, 4);
  moonlet_batch batch = batch_of(MOONLET_SHAPE(5, FEATURES));
  *(int32_t *)moonlet_tensor_data(batch.labels[0]) = 2;
  assert_ok(compile_with(model, "cross_entropy", "adam", NULL));
  step_on(model, &batch);
  uint64_t first_seed = seen.forward_seed;
  step_on(model, &batch);
  assert_true(seen.training && !seen.has_input && seen.first_label == 2);
  assert_true(seen.forward_seed == seen.backward_seed && seen.forward_seed != first_seed);
  assert_near(ISA_PLAIN, seen.first_moment, 0.1 * 2, 1e-6);
  assert_near(ISA_PLAIN, seen.second_moment, 0.001 * 4, 1e-6);

  moonlet_tensor *output;
  assert_ok(moonlet_model_predict(model, batch.inputs, 1, &output, &error));
  assert_true(!seen.training && seen.first_label == -1 && isnan(seen.first_moment));
  loss_of(model, &batch, NULL);
  assert_true(first_of_weight(model, "spy_1.steps") == 2);
  moonlet_tensor_release(output);
  release_batch(&batch);
  moonlet_model_release(model);
}

/* signs: scales x by the optional ids plus 1, and gives the squares of each sign apart. */
static float signs_factor(const moonlet_call *call, int64_t i) {
  return call->input_count > 1 ? (float)call->inputs[1].ids[i % call->inputs[1].count] + 1 : 1;
}

PASS(signs_forward) {
  for (int64_t i = 0; i < call->inputs->count; i++) {
    float x = call->inputs->data[i] * signs_factor(call, i);
    call->outputs[0].data[i] = x > 0 ? x * x : 0;
    call->outputs[1].data[i] = x > 0 ? 0 : x * x;
  }
  return MOONLET_OK;
}

PASS(signs_backward) {
  for (int64_t i = 0; i < call->inputs->count; i++) {
    float factor = signs_factor(call, i), x = call->inputs->data[i] * factor;
    call->input_gradients->data[i] = 2 * x * factor * call->output_gradients[x <= 0].data[i];
  }
  return MOONLET_OK;
}

TEST(several_outputs_and_optional_ids) {
  const moonlet_kind *kind;
  assert_ok(moonlet_register(&(moonlet_custom_kind){"signs", .max_inputs = 2, .outputs = 2,
                                                    .id_inputs = 1 << 1, .forward = signs_forward,
                                                    .backward = signs_backward},
                             &error));
  assert_ok(moonlet_kind_find(MOONLET_FUNCTIONS, "signs", &kind, &error));
  moonlet_model *front = stack_of("tanh", NULL, 1, 2), *model;
  moonlet_tensor *ids = counting_tensor(MOONLET_I32, MOONLET_SHAPE(2));
  moonlet_value *input = moonlet_model_input(front, 0),
                *inputs[] = {moonlet_model_output(front, 0), NULL};
  moonlet_values outputs;
  assert_ok(moonlet_value_of(ids, &inputs[1], &error));
  for (int count = 1; count <= 2; count++) { /* each time, the other output is unused */
    assert_ok(moonlet_apply(kind, inputs, count, NULL, &outputs, &error));
    assert_ok(moonlet_model_new(&input, 1, &outputs.items[count - 1], 1, NULL, 1, &model, &error));
    check_gradients(model, MOONLET_SHAPE(5, FEATURES));
    moonlet_value_release(outputs.items[0]);
    moonlet_value_release(outputs.items[1]);
  }
  assert_refused(moonlet_apply(kind, (moonlet_value *[]){input, input}, 2, NULL, &outputs, &error),
                 "signs: input 2: it must have an integer dtype");
  moonlet_value_release(inputs[1]);
  moonlet_tensor_release(ids);
  moonlet_model_release(front);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(gradients_match_finite_differences),
      cmocka_unit_test(frozen_and_narrowed_weights_get_no_gradient),
      cmocka_unit_test(a_shared_layer_works_on_an_open_axis),
      cmocka_unit_test(a_call_on_tensors_of_any_dtype_is_computed_at_once),
      in_new_folder(budgets_leave_training_as_it_is),
      cmocka_unit_test(accumulation_matches_one_batch),
      in_new_folder(a_saved_model_goes_on_with_the_same_bits),
      in_new_folder(a_checkpoint_resumes_to_the_same_bits),
      cmocka_unit_test(a_layer_sees_labels_moments_statistics_and_its_seed),
      cmocka_unit_test(several_outputs_and_optional_ids),
  };
  return cmocka_run_group_tests(tests, register_kinds, NULL);
}
