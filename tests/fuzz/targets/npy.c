#include "tests/fuzz/harness.h"

/* A member's checksum is compared only after it has been read, so it hides nothing. */
moonlet_status fuzz_target(slice input, moonlet_error *error) {
  const char *path = scratch_write("input", input);
  moonlet_dataset *rows;
  if (moonlet_dataset_npy(path, path, &rows, error) == MOONLET_OK)
    use_and_release_data(rows, error);
  return use_file_of_tensors(path, error);
}
