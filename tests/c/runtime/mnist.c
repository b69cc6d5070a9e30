#include "tensor/tensor.h"
#include "tests/c/runtime/checks.h"

#include <zlib.h>

#define TRAIN_IMAGES "train-images-idx3-ubyte"
#define TRAIN_LABELS "train-labels-idx1-ubyte"

/* Two images of 2 x 3, and their labels. */
static const uint8_t images[] = {0, 0, 8, 3, 0, 0, 0, 2, 0, 0, 0, 2,  0,   0,
                                 0, 3, 1, 2, 3, 4, 5, 6, 0, 7, 8, 51, 254, 255};
static const uint8_t labels[] = {0, 0, 8, 1, 0, 0, 0, 2, 4, 9};

static moonlet_dataset *train, *test;

static void write_gzipped(const char *path, const void *bytes, size_t size) {
  gzFile file = gzopen(path, "wb");
  gzwrite(file, bytes, (unsigned)size);
  gzclose(file);
}

static moonlet_status load(void) {
  moonlet_dataset_release(train);
  moonlet_dataset_release(test);
  return moonlet_dataset_mnist(".", &train, &test, &error);
}

static void write_folder(void) {
  write_file(TRAIN_IMAGES, images, sizeof images);
  write_file(TRAIN_LABELS, labels, sizeof labels);
  write_gzipped("T10K-Images.idx3-ubyte.GZ", images, sizeof images);
  write_gzipped("t10k-labels.idx1-ubyte", labels, sizeof labels);
}

TEST(any_spelling_gives_scaled_pixels_and_ids) {
  write_folder();
  assert_ok(load());
  for (int part = 0; part < 2; part++) {
    moonlet_batch sample;
    assert_int_equal(moonlet_dataset_count(part ? test : train), 2);
    assert_ok(moonlet_dataset_get(part ? test : train, 1, &sample, &error));
    assert_string_equal(SHAPE_TEXT(&sample.inputs[0]->layout.shape), "1x2x3");
    assert_memory_equal(sample.inputs[0]->base,
                        ((float[]){0, 7.0F / 255, 8.0F / 255, 0.2F, 254.0F / 255, 1}),
                        6 * sizeof(float));
    assert_int_equal(*(int64_t *)sample.labels[0]->base, 9);
    moonlet_tensor_release(sample.inputs[0]);
    moonlet_tensor_release(sample.labels[0]);
  }
}

TEST(missing_and_mismatched_files_are_named) {
  assert_refused(moonlet_dataset_mnist("none", &train, &test, &error), "none: cannot open");
  assert_refused(load(), "no file '" TRAIN_IMAGES "'");
  write_folder();
  write_file(TRAIN_LABELS, (uint8_t[]){0, 0, 8, 1, 0, 0, 0, 1, 4}, 9);
  assert_refused(load(), "has 2 images, but ./" TRAIN_LABELS " has 1 labels");
  write_file(TRAIN_LABELS, images, sizeof images);
  assert_refused(load(), TRAIN_LABELS ": its number of axes is 3, not 1");
  write_file(TRAIN_LABELS, "<!DOCTYPE html>", 15);
  assert_refused(load(), "not an IDX file: it is a web page");
  write_file(TRAIN_LABELS, (uint8_t[]){0, 0, 8, 1, 255, 0, 0, 0, 4}, 9);
  assert_refused(load(), "too short");
  write_file(TRAIN_LABELS, (uint8_t[]){0, 0, 8, 1, 0, 0, 0, 2, 4, 9, 1}, 11);
  assert_refused(load(), "holds more");
  assert_true(!train && !test);
}

TEST(a_file_cut_anywhere_is_refused) {
  write_folder();
  size_t size;
  char *packed = read_file("T10K-Images.idx3-ubyte.GZ", &size);
  for (size_t kept = 0; kept < size; kept++) {
    write_file(TRAIN_IMAGES, packed, kept);
    assert_refused(load(), TRAIN_IMAGES ": the file is cut off");
    write_file(TRAIN_IMAGES, images, kept % sizeof images);
    assert_refused(load(), TRAIN_IMAGES ": the file is cut off");
  }
  packed[size - 6] ^= 1;
  write_file(TRAIN_IMAGES, packed, size);
  assert_refused(load(), "damaged");
  free(packed);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      in_new_folder(missing_and_mismatched_files_are_named),
      in_new_folder(any_spelling_gives_scaled_pixels_and_ids),
      in_new_folder(a_file_cut_anywhere_is_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
