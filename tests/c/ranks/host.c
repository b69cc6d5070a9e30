/* host [mpi]: a C program for mpirun, which with an argument starts and ends MPI itself.
 * ranks_spec.lua runs it. */
#include "tests/c/runtime/custom_kinds.h"
#include "tests/c/runtime/small_net.h"

#include <mpi.h>

static bool hosts_mpi;

static bool cancel_on_last_rank(void *model, const moonlet_fit_report *report) {
  if (report->step == 2 && moonlet_rank() == moonlet_rank_count() - 1)
    moonlet_model_cancel(model);
  return true;
}

static void assert_same_on_all(double number) {
  uint64_t own, first;
  memcpy(&own, &number, sizeof own);
  first = own;
  assert_ok(moonlet_ranks_first(&first, &error));
  assert_int_equal(first, own);
}

TEST(a_cancel_stops_every_rank_and_the_fit_resumes) {
  moonlet_model *model = small_net();
  moonlet_batch batch = small_batch();
  moonlet_dataset *data;
  moonlet_fit_report last;
  assert_int_equal(moonlet_rank_count(), 2);
  assert_ok(moonlet_dataset_tensors(&batch, &data, &error));
  assert_ok(compile_small_net(model, MOONLET_OPTIONS(MOONLET_NUMBER("batch", 5))));
  moonlet_fitting fitting = {MOONLET_OPTIONS(MOONLET_TEXT("checkpoint", "run")), data,
                             cancel_on_last_rank, .context = model};
  assert_int_equal(moonlet_model_fit(model, data, &fitting, &last, &error), MOONLET_CANCELLED);
  assert_int_equal(last.step, 2);
  assert_ok(moonlet_model_fit(model, data, &fitting, &last, &error));
  assert_int_equal(last.step, 4);
  assert_same_on_all(last.validation.loss);
  if (moonlet_rank() == 0) /* which must not wait for the other */
    assert_ok(moonlet_model_save(model, "model", &error));
  if (hosts_mpi)
    MPI_Barrier(MPI_COMM_WORLD);
  moonlet_dataset_release(data);
  release_all(model, &batch);
}

static double federated_loss(const char *folder, moonlet_fit_callback on_step) {
  moonlet_model *model = small_net();
  moonlet_batch batch = small_batch();
  moonlet_dataset *data;
  moonlet_fit_report last;
  assert_ok(moonlet_dataset_tensors(&batch, &data, &error));
  assert_ok(compile_small_net(
      model, MOONLET_OPTIONS(MOONLET_NUMBER("batch", 5), MOONLET_NUMBER("average_every", 3))));
  moonlet_fitting fitting = {MOONLET_OPTIONS(MOONLET_TEXT("checkpoint", folder)), data, on_step,
                             .context = model};
  if (on_step)
    assert_int_equal(moonlet_model_fit(model, data, &fitting, &last, &error), MOONLET_CANCELLED);
  assert_ok(moonlet_model_fit(model, data, &fitting, &last, &error));
  moonlet_dataset_release(data);
  release_all(model, &batch);
  return last.validation.loss;
}

TEST(a_cancel_leaves_no_federated_rank_a_step_ahead) {
  double unbroken = federated_loss("unbroken", NULL);
  assert_true(federated_loss("broken", cancel_on_last_rank) == unbroken);
}

/* Federated ranks with the same data do what one process would. */
TEST(ranks_share_a_batch_through_registered_kinds) {
  moonlet_batch batch = batch_of(MOONLET_SHAPE(5, FEATURES));
  moonlet_model *models[2];
  for (int every = 0; every < 2; every++) {
    models[every] = stack_of("wave", OPTIONS(NUMBER("noise", 0.5)), 2, 4);
    assert_ok(compile_with(models[every], "miss", NULL, OPTIONS(NUMBER("average_every", every))));
    step_on(models[every], &batch);
  }
  assert_same_weights(models[0], models[1], 1e-5);
  moonlet_model_release(models[0]);
  release_all(models[1], &batch);
}

static void assert_not_shared(moonlet_custom_kind kind, const char *reason) {
  moonlet_batch batch = batch_of(MOONLET_SHAPE(5, FEATURES));
  assert_ok(moonlet_register(&kind, &error));
  moonlet_model *model = stack_of(kind.name, NULL, 1, 4);
  assert_ok(compile_with(model, "miss", NULL, NULL));
  assert_refused(moonlet_model_step(model, &batch, &(double){0}, &error), reason);
  release_all(model, &batch);
}

static moonlet_status tally_setup(moonlet_setup *setup, moonlet_error *why) {
  (void)why;
  setup->weight_count = 1;
  setup->weights[0] = (moonlet_weight_request){"seen", .statistic = true};
  return MOONLET_OK;
}

TEST(kinds_that_need_the_whole_batch_are_refused) {
  moonlet_custom_kind mixer = cube, tally = cube;
  mixer.name = "mixer";
  mixer.mixing = MOONLET_MIXES_SAMPLES_IN_TRAINING;
  assert_not_shared(mixer, "'custom:mixer' mixes the samples");
  tally.name = "tally";
  tally.catalogue = MOONLET_LAYERS;
  tally.setup = tally_setup;
  assert_not_shared(tally, "'tally_1.seen' is learned from whole batches");
}

int main(int count, char **arguments) {
  if ((hosts_mpi = count > 1))
    MPI_Init(&count, &arguments);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_cancel_stops_every_rank_and_the_fit_resumes),
      cmocka_unit_test(a_cancel_leaves_no_federated_rank_a_step_ahead),
      cmocka_unit_test(ranks_share_a_batch_through_registered_kinds),
      cmocka_unit_test(kinds_that_need_the_whole_batch_are_refused)};
  int failures = cmocka_run_group_tests(tests, register_kinds, NULL);
  return failures || (hosts_mpi && MPI_Finalize() != MPI_SUCCESS);
}
