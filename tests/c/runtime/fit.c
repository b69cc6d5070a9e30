#include "small_net.h"

#include <math.h>

enum { BATCH = 3, STEPS = (SAMPLES + BATCH - 1) / BATCH, EPOCHS = 3 };

typedef struct {
  moonlet_model *model;
  moonlet_batch batch;
  moonlet_dataset *data;
  int64_t cancel_at, stop_at;
  int steps, epochs;
  moonlet_fit_report last;
} trial;

static bool on_step(void *context, const moonlet_fit_report *report) {
  trial *t = context;
  t->steps++;
  assert_int_equal(report->epoch, (report->step - 1) / STEPS + 1);
  assert_true(isnan(report->validation.loss));
  if (report->step == t->cancel_at)
    moonlet_model_cancel(t->model);
  return report->step != t->stop_at;
}

static bool on_epoch(void *context, const moonlet_fit_report *report) {
  ((trial *)context)->epochs++;
  assert_int_equal(report->step, report->epoch * STEPS);
  assert_true(report->validation.accuracy >= 0);
  return true;
}

static trial start(void) {
  trial t = {small_net(), small_batch()};
  assert_ok(compile_small_net(
      t.model, MOONLET_OPTIONS(MOONLET_NUMBER("batch", BATCH), MOONLET_NUMBER("accumulate", 4))));
  assert_ok(moonlet_dataset_tensors(&t.batch, &t.data, &error));
  return t;
}

static moonlet_status fit_with(trial *t, const moonlet_option *options) {
  moonlet_fitting fitting = {options, t->data, on_step, on_epoch, t};
  return moonlet_model_fit(t->model, t->data, &fitting, &t->last, &error);
}

static moonlet_status fit_in(trial *t, const char *folder, int epochs) {
  return fit_with(
      t, MOONLET_OPTIONS(MOONLET_NUMBER("epochs", epochs), MOONLET_TEXT("checkpoint", folder)));
}

static void finish(const trial *t) {
  moonlet_dataset_release(t->data);
  release_all(t->model, &t->batch);
}

static void assert_same_weights(moonlet_model *a, moonlet_model *b) {
  for (int i = 0; i < moonlet_model_weight_count(a); i++) {
    moonlet_tensor *first, *second;
    assert_ok(moonlet_model_get_weight(a, i, &first, &error));
    assert_ok(moonlet_model_get_weight(b, i, &second, &error));
    assert_memory_equal(moonlet_tensor_data(first), moonlet_tensor_data(second),
                        moonlet_tensor_bytes(first));
    moonlet_tensor_release(first);
    moonlet_tensor_release(second);
  }
}

TEST(reports_each_step_and_epoch) {
  trial t = start();
  moonlet_evaluation before, after;
  assert_ok(moonlet_model_evaluate(t.model, t.data, &before, &error));
  assert_ok(fit_with(&t, MOONLET_OPTIONS(MOONLET_NUMBER("epochs", EPOCHS))));
  assert_ok(moonlet_model_evaluate(t.model, t.data, &after, &error));
  assert_int_equal(t.steps, EPOCHS * STEPS);
  assert_int_equal(t.epochs, EPOCHS);
  assert_true(after.loss < before.loss && after.loss == t.last.validation.loss);
  assert_ok(moonlet_model_fit(t.model, t.data, NULL, NULL, &error));
  assert_int_equal(moonlet_optimizer_updates(moonlet_model_optimizer(t.model)), 2 * (EPOCHS + 1));
  finish(&t);
}

TEST(drops_a_last_partial_batch_if_asked) {
  trial t = start();
  moonlet_fitting fitting = {MOONLET_OPTIONS(MOONLET_BOOL("drop_last", true))};
  assert_ok(moonlet_model_fit(t.model, t.data, &fitting, &t.last, &error));
  assert_int_equal(t.last.step, STEPS - 1);
  finish(&t);
}

/* Mid-epoch with gradients gathered, and at an epoch's end, where validation meets the cancel. */
TEST(resumes_to_the_same_bits_after_a_cancel_or_a_stop) {
  trial whole = start();
  assert_ok(fit_in(&whole, "whole", EPOCHS));
  const trial breaks[] = {
      {.cancel_at = 2}, {.cancel_at = STEPS}, {.stop_at = STEPS + 1}, {.stop_at = 2 * STEPS}};
  for (size_t i = 0; i < sizeof breaks / sizeof *breaks; i++) {
    trial first = start(), second = start();
    const char folder[] = {(char)('a' + i), 0};
    first.cancel_at = breaks[i].cancel_at;
    first.stop_at = breaks[i].stop_at;
    assert_int_equal(fit_in(&first, folder, EPOCHS),
                     first.stop_at ? MOONLET_OK : MOONLET_CANCELLED);
    assert_int_equal(first.steps, first.cancel_at + first.stop_at);
    assert_ok(fit_in(&second, folder, EPOCHS));
    assert_int_equal(first.steps + second.steps, whole.steps);
    assert_int_equal(first.epochs + second.epochs, EPOCHS);
    assert_true(second.last.loss == whole.last.loss);
    assert_same_weights(second.model, whole.model);
    finish(&first);
    finish(&second);
  }
  finish(&whole);
}

TEST(restores_a_finished_run_and_refuses_fewer_epochs) {
  trial first = start(), second = start();
  assert_ok(fit_in(&first, "run", 2));
  assert_refused(fit_in(&second, "run", 1), "has reached epoch 2, but this one has epochs = 1");
  assert_ok(fit_in(&second, "run", 2));
  assert_int_equal(second.steps + second.epochs, 0);
  assert_true(second.last.validation.loss == first.last.validation.loss);
  assert_same_weights(first.model, second.model);
  finish(&first);
  finish(&second);
}

TEST(a_cancel_changes_nothing_and_is_used_up) {
  moonlet_model *model = small_net(), *twin = small_net();
  moonlet_batch batch = small_batch();
  moonlet_tensor *output;
  double loss;
  assert_ok(compile_small_net(model, NULL));
  assert_ok(compile_small_net(twin, NULL));
  moonlet_model_cancel(model);
  assert_int_equal(moonlet_model_step(model, &batch, &loss, &error), MOONLET_CANCELLED);
  moonlet_model_cancel(model);
  assert_refused(moonlet_model_predict(model, batch.inputs, 1, &output, &error), "cancelled");
  assert_ok(moonlet_model_step(model, &batch, &loss, &error));
  moonlet_model_cancel(twin);
  moonlet_model_withdraw_cancel(twin);
  assert_ok(moonlet_model_step(twin, &batch, &loss, &error));
  assert_same_weights(model, twin);
  moonlet_model_release(twin);
  release_all(model, &batch);
}

TEST(a_refused_budget_gives_the_least_that_works) {
  moonlet_model *model = small_net();
  assert_refused(compile_small_net(model, MOONLET_OPTIONS(MOONLET_NUMBER("memory", 1))),
                 "smallest");
  double least = (double)moonlet_model_least_memory(model);
  assert_refused(compile_small_net(model, MOONLET_OPTIONS(MOONLET_NUMBER("memory", least - 2e5))),
                 "smallest");
  assert_ok(compile_small_net(model, MOONLET_OPTIONS(MOONLET_NUMBER("memory", least))));
  assert_int_equal(moonlet_model_least_memory(model), 0);
  moonlet_model_release(model);
}

TEST(names_the_cause_in_the_last_error_too) {
  trial t = start();
  moonlet_model *model;
  int index;
  assert_refused(fit_with(&t, MOONLET_OPTIONS(MOONLET_NUMBER("epoch", 2))),
                 "did you mean 'epochs'");
  assert_refused(fit_with(&t, MOONLET_OPTIONS(MOONLET_NUMBER("checkpoint_every", 2))), "needs");
  assert_refused(moonlet_model_find_weight(t.model, "linear1.bias", &index, &error),
                 "linear_1.bias");
  const moonlet_layer_row rows[] = {{"relu"}, {"linaer"}, {0}};
  assert_refused(moonlet_model_sequential(MOONLET_F32, &MOONLET_SHAPE(2), rows, 0, &model, &error),
                 "row 2: no layer 'linaer'");
  assert_null(model);
  assert_string_equal(moonlet_last_error(), error.text);
  finish(&t);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(reports_each_step_and_epoch),
      cmocka_unit_test(drops_a_last_partial_batch_if_asked),
      in_new_folder(resumes_to_the_same_bits_after_a_cancel_or_a_stop),
      in_new_folder(restores_a_finished_run_and_refuses_fewer_epochs),
      cmocka_unit_test(a_cancel_changes_nothing_and_is_used_up),
      cmocka_unit_test(a_refused_budget_gives_the_least_that_works),
      cmocka_unit_test(names_the_cause_in_the_last_error_too)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
