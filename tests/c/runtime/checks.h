/* Assertions on statuses and messages, and a folder for each test to write in. */
#ifndef TESTS_RUNTIME_CHECKS_H
#define TESTS_RUNTIME_CHECKS_H

#include "moonlet.h"
#include "tests/c/kernels/support.h"

#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

/* For every call in a test. */
static moonlet_error error;

#define assert_ok(call)                                                                            \
  do {                                                                                             \
    if ((call) != MOONLET_OK)                                                                      \
      fail_msg("%s", error.text);                                                                  \
  } while (0)

#define assert_refused(call, words)                                                                \
  do {                                                                                             \
    if ((call) == MOONLET_OK)                                                                      \
      fail_msg("it did not fail with \"%s\"", words);                                              \
    if (!strstr(error.text, words))                                                                \
      fail_msg("\"%s\" lacks \"%s\"", error.text, words);                                          \
  } while (0)

/* Gives a test's function its unused argument. */
#define TEST(name) static void name(void **state __attribute__((unused)))

static inline int enter_new_folder(void **state) {
  const char *parent = getenv("TMPDIR");
  return asprintf((char **)state, "%s/moonlet-test-XXXXXX", parent ? parent : "/tmp") < 0 ||
         !mkdtemp(*state) || chdir(*state);
}

static inline int remove_entry(const char *path, const struct stat *about, int kind,
                               struct FTW *where) {
  (void)about, (void)kind, (void)where;
  return remove(path);
}

static inline int remove_folder(void **state) {
  int failed = chdir("/") || nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
  free(*state);
  return failed;
}

#define in_new_folder(test) cmocka_unit_test_setup_teardown(test, enter_new_folder, remove_folder)

static inline void write_file(const char *path, const void *bytes, size_t size) {
  remove(path); /* some file systems sync a file that is truncated and rewritten */
  FILE *file = fopen(path, "wb");
  assert_non_null(file);
  assert_int_equal(fwrite(bytes, 1, size, file), size);
  fclose(file);
}

/* With a 0 after it. The caller frees it. */
static inline char *read_file(const char *path, size_t *size) {
  FILE *file = fopen(path, "rb");
  assert_non_null(file);
  fseek(file, 0, SEEK_END);
  *size = (size_t)ftell(file);
  rewind(file);
  char *bytes = calloc(*size + 1, 1);
  assert_int_equal(fread(bytes, 1, *size, file), *size);
  fclose(file);
  return bytes;
}

/* 0, 1, 2, ... */
static inline moonlet_tensor *counting_tensor(moonlet_dtype dtype, moonlet_shape shape) {
  moonlet_tensor *tensor;
  assert_ok(moonlet_tensor_new(dtype, &shape, &tensor, &error));
  moonlet_tensor_fill_range(tensor, 0, 1);
  return tensor;
}

#endif
