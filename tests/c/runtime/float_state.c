/* Every way into the kernels flushes denormals, and leaves the host's floating-point controls. */
#include "small_net.h"

#include <fenv.h>
#include <float.h>

static const float denormal = FLT_MIN / 4;

static int round_upward(void **state) {
  (void)state;
  return fesetround(FE_UPWARD);
}

static int round_to_nearest(void **state) {
  (void)state;
  return fesetround(FE_TONEAREST);
}

#define assert_state_kept(call)                                                                    \
  do {                                                                                             \
    assert_ok(call);                                                                               \
    volatile float smallest = FLT_MIN, one = 1;                                                    \
    assert_true(smallest / 4 > 0 && one + smallest > 1);                                           \
  } while (0)

static moonlet_tensor *denormals(moonlet_shape shape) {
  moonlet_tensor *tensor = counting_tensor(MOONLET_F32, shape);
  for (int64_t i = 0; i < moonlet_shape_count(&shape); i++)
    ((float *)moonlet_tensor_data(tensor))[i] = denormal;
  return tensor;
}

static void assert_zeros(const moonlet_tensor *tensor) {
  for (int64_t i = 0; i < moonlet_shape_count(moonlet_tensor_shape(tensor)); i++)
    assert_true(((const float *)moonlet_tensor_data(tensor))[i] == 0);
}

/* The larger size runs on several threads. */
TEST(an_eager_call_flushes_denormals) {
  const moonlet_kind *add;
  assert_ok(moonlet_kind_find(MOONLET_FUNCTIONS, "add", &add, &error));
  for (int64_t count = 10; count <= 100000; count *= 10000) {
    moonlet_tensor *tensor = denormals(MOONLET_SHAPE(count));
    moonlet_value *x;
    moonlet_values sums;
    assert_ok(moonlet_value_of(tensor, &x, &error));
    assert_state_kept(moonlet_apply(add, (moonlet_value *[]){x, x}, 2, NULL, &sums, &error));
    assert_zeros(moonlet_value_tensor(sums.items[0]));
    moonlet_value_release(sums.items[0]);
    moonlet_value_release(x);
    moonlet_tensor_release(tensor);
  }
}

static moonlet_model *linear_without_bias(void) {
  moonlet_value *input;
  moonlet_model *model;
  assert_ok(moonlet_input(MOONLET_F32, &MOONLET_SHAPE(WIDTH), &input, &error));
  moonlet_value *y =
      through(moonlet_value_retain(input), "linear",
              MOONLET_OPTIONS(MOONLET_NUMBER("units", SAMPLES), MOONLET_BOOL("bias", false)), 1);
  assert_ok(moonlet_model_new(&input, 1, &y, 1, NULL, 7, &model, &error));
  moonlet_value_release(y);
  moonlet_value_release(input);
  return model;
}

TEST(a_model_flushes_denormals) {
  moonlet_model *model = linear_without_bias();
  moonlet_batch batch = {{denormals(MOONLET_SHAPE(SAMPLES, WIDTH))},
                         {counting_tensor(MOONLET_I32, MOONLET_SHAPE(SAMPLES))},
                         1,
                         1};
  moonlet_tensor *output, *gradient;
  double loss;
  assert_ok(compile_small_net(model, MOONLET_OPTIONS(MOONLET_NUMBER("batch", SAMPLES))));
  assert_state_kept(moonlet_model_predict(model, batch.inputs, 1, &output, &error));
  assert_state_kept(moonlet_model_gradients(model, &batch, &loss, &gradient, &error));
  assert_zeros(output);
  assert_zeros(gradient);
  moonlet_tensor_release(output);
  moonlet_tensor_release(gradient);
  release_all(model, &batch);
}

static void run_a_batch(moonlet_model *model, moonlet_dataset *data, moonlet_run_mode mode) {
  moonlet_run *run;
  moonlet_progress progress;
  assert_state_kept(moonlet_run_new(model, data, mode, NULL, &run, &error));
  assert_state_kept(moonlet_run_next(run, &progress, &error));
  moonlet_run_release(run);
}

TEST(training_and_failing_keep_the_state) {
  moonlet_model *model = small_net();
  moonlet_batch batch = small_batch();
  moonlet_dataset *data;
  double loss;
  assert_ok(moonlet_dataset_tensors(&batch, &data, &error));
  assert_state_kept(compile_small_net(model, MOONLET_OPTIONS(MOONLET_NUMBER("batch", SAMPLES),
                                                             MOONLET_NUMBER("accumulate", 3),
                                                             MOONLET_NUMBER("clip_norm", 1))));
  assert_state_kept(moonlet_model_step(model, &batch, &loss, &error));
  assert_state_kept(moonlet_model_flush(model, &error));
  run_a_batch(model, data, MOONLET_TRAIN);
  run_a_batch(model, data, MOONLET_EVALUATE);
  moonlet_tensor_fill(batch.labels[0], CLASSES);
  assert_state_kept(moonlet_model_step(model, &batch, &loss, &error) == MOONLET_OK);
  moonlet_dataset_release(data);
  release_all(model, &batch);
}

#define rounding_upward(test) cmocka_unit_test_setup_teardown(test, round_upward, round_to_nearest)

int main(void) {
  const struct CMUnitTest tests[] = {
      rounding_upward(an_eager_call_flushes_denormals),
      rounding_upward(a_model_flushes_denormals),
      rounding_upward(training_and_failing_keep_the_state),
  };
  return moonlet_set_threads(2, &error) || cmocka_run_group_tests(tests, NULL, NULL);
}
