#include "data/prefetch.h"

#include "checks.h"
#include "tests/c/process.h"

#include <sys/wait.h>

enum { SAMPLES = 10, BATCH = 3 };

static const int64_t order[SAMPLES] = {7, 2, 9, 0, 4, 1, 8, 3, 6, 5};

/* Each sample is its own index. */
static moonlet_dataset *streaming_data(void) {
  char path[] = "/tmp/moonlet-records-XXXXXX";
  int file = mkstemp(path);
  for (int i = 0; i < SAMPLES; i++)
    assert_int_equal(write(file, &(float){(float)i}, sizeof(float)), sizeof(float));
  close(file);
  moonlet_dataset *data;
  moonlet_status status = moonlet_dataset_raw(
      path, MOONLET_OPTIONS(MOONLET_NUMBER("input", 1), MOONLET_NUMBER("memory", 1)), &data,
      &error);
  unlink(path);
  assert_ok(status);
  return data;
}

static bool reads_right(prefetcher **ahead, const moonlet_dataset *data, moonlet_batch *batch,
                        int first, int end) {
  bool right = true;
  for (; first < end && right; first += BATCH) {
    right = !prefetch_gather(ahead, data, order + first, SAMPLES - first, BATCH, batch, &error);
    const float *values = moonlet_tensor_data(batch->inputs[0]);
    for (int i = 0; i < BATCH && first + i < SAMPLES; i++)
      right &= values[i] == (float)order[first + i];
  }
  return right;
}

TEST(parent_and_child_both_finish_a_pass) {
  moonlet_dataset *data = streaming_data();
  moonlet_batch batch;
  prefetcher *ahead = NULL;
  assert_ok(dataset_batch_new(data, BATCH, &batch, &error));
  assert_true(reads_right(&ahead, data, &batch, 0, BATCH));
  assert_non_null(ahead);
  pid_t child = fork_among_threads();
  bool right = reads_right(&ahead, data, &batch, BATCH, SAMPLES);
  /* Another batch than the one that was read ahead, and a stop with one under way. */
  right =
      right && reads_right(&ahead, data, &batch, 0, 1) && reads_right(&ahead, data, &batch, 1, 2);
  prefetch_stop(&ahead);
  batch_clear(&batch);
  moonlet_dataset_release(data);
  if (child == 0)
    _exit(!right);
  int outcome;
  assert_int_equal(waitpid(child, &outcome, 0), child);
  assert_int_equal(outcome, 0);
  assert_true(right);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(parent_and_child_both_finish_a_pass)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
