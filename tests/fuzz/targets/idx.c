#include "tests/fuzz/harness.h"

/* A second part makes the input the images and the labels of a data set. */
moonlet_status fuzz_target(slice input, moonlet_error *error) {
  slice images = take_part(&input);
  moonlet_tensor *tensor;
  TRY(moonlet_read_idx(scratch_write("train-images-idx3-ubyte", images), &tensor, error));
  use_tensor(tensor);
  moonlet_tensor_release(tensor);
  if (!input.length)
    return MOONLET_OK;
  scratch_write("t10k-images-idx3-ubyte", images);
  scratch_write("train-labels-idx1-ubyte", input);
  scratch_write("t10k-labels-idx1-ubyte", input);
  moonlet_dataset *train, *test;
  TRY(moonlet_dataset_mnist(scratch_folder(), &train, &test, error));
  moonlet_dataset_release(test);
  return use_and_release_data(train, error);
}
