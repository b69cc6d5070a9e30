#include "tests/fuzz/harness.h"

#include "moonlet/plan.h"

#include <dirent.h>
#include <ftw.h>
#include <unistd.h>

static char scratch[PATH_MAX];

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *place) {
  (void)about, (void)kind, (void)place;
  return remove(path);
}

static void remove_scratch(void) {
  nftw(scratch, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_folder(void) {
  if (!*scratch) {
    const char *parent = getenv("TMPDIR");
    snprintf(scratch, sizeof scratch, "%s/moonlet-fuzz-XXXXXX", parent ? parent : "/tmp");
    REQUIRE(mkdtemp(scratch) && !atexit(remove_scratch));
  }
  return scratch;
}

static const char *scratch_path(const char *name) {
  static char path[PATH_MAX];
  REQUIRE(path_join(path, scratch_folder(), name, &(moonlet_error){0}) == MOONLET_OK);
  return path;
}

const char *scratch_write(const char *name, slice contents) {
  const char *path = scratch_path(name);
  FILE *file = fopen(path, "wb");
  REQUIRE(file && fwrite(contents.text, 1, contents.length, file) == contents.length);
  REQUIRE(fclose(file) == 0);
  return path;
}

void scratch_remove(const char *name) {
  unlink(scratch_path(name));
}

int each_file(const char *folder, void (*use)(const char *name, slice contents)) {
  int count = 0;
  DIR *listing = opendir(folder);
  REQUIRE(listing);
  for (const struct dirent *entry; (entry = readdir(listing));) {
    char path[PATH_MAX], *text;
    size_t size;
    moonlet_error error;
    if (entry->d_name[0] == '.')
      continue;
    REQUIRE(!path_join(path, folder, entry->d_name, &error) &&
            !file_read_whole(path, INT_MAX, &text, &size, &error));
    use(entry->d_name, (slice){text, size});
    free(text);
    count++;
  }
  closedir(listing);
  return count;
}

slice take_part(slice *rest) {
  const char *mark = memmem(rest->text, rest->length, "\f\f", 2);
  slice part = {rest->text, mark ? (size_t)(mark - rest->text) : rest->length};
  *rest = slice_part(*rest, part.length + (mark ? 2 : 0), rest->length);
  return part;
}

void use_tensor(const moonlet_tensor *tensor) {
  moonlet_tensor *floats;
  if (moonlet_tensor_clone(tensor, MOONLET_F32, &floats, &(moonlet_error){0}) == MOONLET_OK)
    moonlet_tensor_release(floats);
}

static void use_and_clear(moonlet_named_tensors *named) {
  for (int i = 0; i < named->count; i++)
    use_tensor(named->tensors[i]);
  if (named->metadata)
    use_and_clear(named->metadata);
  moonlet_named_tensors_clear(named);
}

moonlet_status use_file_of_tensors(const char *path, moonlet_error *error) {
  moonlet_named_tensors named;
  TRY(moonlet_read(path, &named, error));
  use_and_clear(&named);
  TRY(moonlet_map(path, &named, error));
  use_and_clear(&named);
  return MOONLET_OK;
}

static moonlet_status use_samples(const moonlet_dataset *data, moonlet_error *error) {
  enum { MOST_SAMPLES = 16 };
  for (int64_t i = 0; i < moonlet_dataset_count(data) && i < MOST_SAMPLES; i++) {
    moonlet_batch sample;
    TRY(moonlet_dataset_get(data, i, &sample, error));
    for (int field = 0; field < sample.input_count; field++)
      moonlet_tensor_release(sample.inputs[field]);
    for (int field = 0; field < sample.label_count; field++)
      moonlet_tensor_release(sample.labels[field]);
  }
  return MOONLET_OK;
}

moonlet_status use_and_release_data(moonlet_dataset *data, moonlet_error *error) {
  moonlet_status status = use_samples(data, error);
  moonlet_dataset_release(data);
  return status;
}

static bool is_small(const moonlet_plan *plan) {
  enum { MOST_BYTES = 4 << 20, MOST_WORK = 4 << 20 };
  double work = 0;
  for (int i = 0; i < plan->step_count; i++)
    work += plan->steps[i].flops + (double)plan->steps[i].bytes;
  return plan->peak <= MOST_BYTES && work <= MOST_WORK;
}

moonlet_status use_model(moonlet_model *model, moonlet_error *error) {
  for (int i = 0; i < moonlet_model_layer_count(model); i++)
    REQUIRE(moonlet_model_layer(model, i).name);
  moonlet_plan *plan;
  TRY(moonlet_model_plan(model, &plan, error));
  bool small = is_small(plan);
  moonlet_plan_release(plan);
  if (!small)
    return invalid(error, "the step is too large to take");
  TRY(moonlet_model_profile(model, NULL, 1, &plan, error));
  moonlet_plan_release(plan);
  return MOONLET_OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  moonlet_error error = {0};
  moonlet_status status = fuzz_target((slice){(const char *)data, size}, &error);
  REQUIRE(status == MOONLET_OK || (status == error.status && error.text[0]));
  return 0;
}
