/* Folders laid out like MNIST's. */
#include "base/file.h"
#include "data/dataset.h"
#include "formats/idx.h"

#include <dirent.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

enum { IMAGES, LABELS, FILES_IN_A_PART };

static const char *const file_names[][FILES_IN_A_PART] = {
    {"train-images-idx3-ubyte", "train-labels-idx1-ubyte"},
    {"t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte"}};

/* Unpackers turn a dash into a dot, and some file systems change the case. */
static int plain_letter(char c) {
  return c == '.' || c == '_' ? '-' : c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

/* What follows `start` in `name`, or NULL. */
static const char *after(const char *name, const char *start) {
  for (; *start; name++, start++)
    if (plain_letter(*name) != *start)
      return NULL;
  return name;
}

static bool is_spelling_of(const char *name, const char *wanted) {
  const char *rest = after(name, wanted);
  if (rest && *rest)
    rest = after(rest, "-gz");
  return rest && !*rest;
}

/* Of several spellings the shortest wins, since it need not be unpacked. */
static bool is_preferred(const char *path, const char *other) {
  size_t length = strlen(path), other_length = strlen(other);
  return !other_length || length < other_length ||
         (length == other_length && strcmp(path, other) < 0);
}

static moonlet_status find_file(const char *folder, const char *wanted, char found[PATH_MAX],
                                moonlet_error *error) {
  DIR *listing = opendir(folder);
  if (!listing)
    return fail_file(error, folder, "open the folder");
  found[0] = 0;
  for (const struct dirent *entry; (entry = readdir(listing));) {
    char path[PATH_MAX];
    struct stat about;
    if (is_spelling_of(entry->d_name, wanted) &&
        path_join(path, folder, entry->d_name, error) == MOONLET_OK && !stat(path, &about) &&
        !S_ISDIR(about.st_mode) && is_preferred(path, found))
      strcpy(found, path);
  }
  closedir(listing);
  if (!found[0])
    return fail(error, MOONLET_IO, "%s: the folder has no file '%s' or '%s.gz'", folder, wanted,
                wanted);
  return MOONLET_OK;
}

static moonlet_status join_files(char paths[][PATH_MAX], moonlet_tensor **read,
                                 moonlet_dataset **data, moonlet_error *error) {
  TRY(idx_read(paths[LABELS], 1, &read[LABELS], error));
  TRY(idx_read(paths[IMAGES], 3, &read[IMAGES], error));
  const int64_t *dims = read[IMAGES]->layout.shape.dims;
  int64_t label_count = read[LABELS]->layout.shape.dims[0];
  if (dims[0] != label_count)
    return bad_file(error, "%s has %" PRId64 " images, but %s has %" PRId64 " labels",
                    paths[IMAGES], dims[0], paths[LABELS], label_count);
  read[IMAGES]->layout = layout_contiguous(&MOONLET_SHAPE(dims[0], 1, dims[1], dims[2]));
  return dataset_of_images(read[IMAGES], read[LABELS], data, error);
}

static moonlet_status read_part(char paths[][PATH_MAX], moonlet_dataset **data,
                                moonlet_error *error) {
  moonlet_tensor *read[FILES_IN_A_PART] = {0};
  moonlet_status status = join_files(paths, read, data, error);
  moonlet_tensor_release(read[IMAGES]);
  moonlet_tensor_release(read[LABELS]);
  return status;
}

static moonlet_status read_parts(const char *folder, moonlet_dataset **train,
                                 moonlet_dataset **test, moonlet_error *error) {
  char paths[2][FILES_IN_A_PART][PATH_MAX];
  for (int part = 0; part < 2; part++)
    for (int i = 0; i < FILES_IN_A_PART; i++)
      TRY(find_file(folder, file_names[part][i], paths[part][i], error));
  TRY(read_part(paths[1], test, error));
  TRY(read_part(paths[0], train, error));
  const moonlet_shape *trained = &(*train)->fields[0].shape, *tested = &(*test)->fields[0].shape;
  if (!moonlet_shape_equal(trained, tested))
    return bad_file(error, "%s has images of %s, but %s of %s", paths[0][IMAGES],
                    SHAPE_TEXT(trained), paths[1][IMAGES], SHAPE_TEXT(tested));
  return MOONLET_OK;
}

moonlet_status moonlet_dataset_mnist(const char *folder, moonlet_dataset **train,
                                     moonlet_dataset **test, moonlet_error *error) {
  *train = *test = NULL;
  moonlet_status status = read_parts(folder, train, test, error);
  if (status != MOONLET_OK) {
    moonlet_dataset_release(*train);
    moonlet_dataset_release(*test);
    *train = *test = NULL;
  }
  return status;
}
