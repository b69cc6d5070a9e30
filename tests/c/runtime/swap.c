/* What happens to a swapping model when its files fail. */
#include "small_net.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define SWAPPING                                                                                   \
  MOONLET_OPTIONS(MOONLET_NUMBER("batch", SAMPLES), MOONLET_TEXT("memory", "1.6MiB"),              \
                  MOONLET_TEXT("swap", "."))

/* Calls `act` on each swap file that this process has open, and counts them. */
static int each_swap_file(void (*act)(int descriptor)) {
  int count = 0;
  for (int descriptor = 0; descriptor < 256; descriptor++) {
    char link[64], target[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    if (readlink(link, target, sizeof target - 1) > 0 && strstr(target, ".moonlet-swap-")) {
      act(descriptor);
      count++;
    }
  }
  return count;
}

static void check_private(int descriptor) {
  struct stat about;
  assert_int_equal(fstat(descriptor, &about), 0);
  assert_int_equal(about.st_nlink, 0);
  assert_int_equal(about.st_mode & (S_IRWXG | S_IRWXO), 0);
  assert_true(fcntl(descriptor, F_GETFD) & FD_CLOEXEC);
}

static void cut_off(int descriptor) {
  assert_int_equal(ftruncate(descriptor, 0), 0);
}

/* As on a full disk, writes past this size fail. */
static void limit_files(rlim_t bytes) {
  struct rlimit limit;
  signal(SIGXFSZ, SIG_IGN);
  getrlimit(RLIMIT_FSIZE, &limit);
  limit.rlim_cur = bytes < limit.rlim_max ? bytes : limit.rlim_max;
  assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
}

static moonlet_model *swapping_net(const moonlet_batch *batch) {
  moonlet_model *model = small_net();
  double loss;
  assert_ok(compile_small_net(model, SWAPPING));
  assert_ok(moonlet_model_step(model, batch, &loss, &error));
  return model;
}

TEST(its_files_are_private_and_go_with_it) {
  moonlet_batch batch = small_batch();
  moonlet_model *model = swapping_net(&batch);
  assert_true(each_swap_file(check_private) > 0);
  release_all(model, &batch);
  assert_int_equal(each_swap_file(check_private), 0);
}

TEST(a_full_disk_fails_the_compile_and_loses_nothing) {
  moonlet_batch batch = small_batch();
  moonlet_model *model = small_net(), *twin = small_net();
  double loss, expected;
  assert_ok(compile_small_net(model, NULL));
  assert_ok(compile_small_net(twin, NULL));
  for (rlim_t room = 4096; room < 2 << 20; room *= 8) {
    limit_files(room);
    moonlet_status status = compile_small_net(model, SWAPPING);
    limit_files(RLIM_INFINITY);
    assert_refused(status, "swap file");
    assert_ok(moonlet_model_step(model, &batch, &loss, &error));
    assert_ok(moonlet_model_step(twin, &batch, &expected, &error));
    assert_true(loss == expected);
  }
  moonlet_model_release(twin);
  release_all(model, &batch);
}

TEST(a_failed_write_is_an_error_and_never_an_old_value) {
  moonlet_batch batch = small_batch();
  moonlet_model *model = swapping_net(&batch);
  double loss;
  assert_ok(moonlet_model_save(model, "saved", &error));
  limit_files(1 << 20);
  moonlet_status status = moonlet_model_step(model, &batch, &loss, &error);
  limit_files(RLIM_INFINITY);
  assert_refused(status, "cannot write the swap file");
  assert_refused(moonlet_model_step(model, &batch, &loss, &error), "was lost");
  assert_refused(moonlet_model_save(model, "saved", &error), "half updated");
  release_all(model, &batch);
}

TEST(a_failed_read_is_an_error) {
  moonlet_batch batch = small_batch();
  moonlet_model *model = swapping_net(&batch);
  double loss;
  each_swap_file(cut_off);
  assert_refused(moonlet_model_step(model, &batch, &loss, &error), "the swap file is cut off");
  assert_refused(moonlet_model_save(model, "saved", &error), "the swap file is cut off");
  release_all(model, &batch);
}

TEST(a_forked_child_cannot_touch_its_parents_swap) {
  moonlet_batch batch = small_batch();
  moonlet_model *model = swapping_net(&batch), *twin = swapping_net(&batch);
  double loss, expected;
  int outcome;
  if (fork() == 0)
    _exit(moonlet_model_step(model, &batch, &loss, &error) == MOONLET_OK ||
          !strstr(error.text, "forked"));
  wait(&outcome);
  assert_int_equal(outcome, 0);
  assert_ok(moonlet_model_step(model, &batch, &loss, &error));
  assert_ok(moonlet_model_step(twin, &batch, &expected, &error));
  assert_true(loss == expected);
  moonlet_model_release(twin);
  release_all(model, &batch);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      in_new_folder(its_files_are_private_and_go_with_it),
      in_new_folder(a_full_disk_fails_the_compile_and_loses_nothing),
      in_new_folder(a_failed_write_is_an_error_and_never_an_old_value),
      in_new_folder(a_failed_read_is_an_error),
      in_new_folder(a_forked_child_cannot_touch_its_parents_swap),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
