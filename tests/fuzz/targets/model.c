/* An input is a model.json. It gets a true checksum, and may name the binary of any seed. */
#include "base/json.h"
#include "tests/fuzz/harness.h"

static void copy_binary(const char *name, slice contents) {
  scratch_write(name, contents);
}

/* The numbers are printed first, since cJSON may round them. */
static char *sealed(slice input) {
  cJSON *root = cJSON_ParseWithLength(input.text, input.length);
  cJSON_DeleteItemFromObjectCaseSensitive(root, "checksum");
  char *text = cJSON_IsObject(root) ? cJSON_PrintUnformatted(root) : NULL, *whole = NULL;
  cJSON_Delete(root);
  root = cJSON_Parse(text);
  if (root)
    REQUIRE(asprintf(&whole, "{\"checksum\":\"%016llx\",%s",
                     (unsigned long long)json_checksum(root), text + 1) > 0);
  cJSON_Delete(root);
  cJSON_free(text);
  return whole;
}

/* Where files are written is not for a fuzzer to choose. */
static bool names_swap_folder(const char *text) {
  static const char start[] = "\"swap\":\"";
  while ((text = strstr(text, start)))
    if (*(text += strlen(start)) != '"')
      return true;
  return false;
}

moonlet_status fuzz_target(slice input, moonlet_error *error) {
  static int binaries;
  if (!binaries)
    binaries = each_file("binaries", copy_binary);
  char *text = sealed(input);
  bool swaps = text && names_swap_folder(text);
  scratch_write("model.json", text ? slice_of(text) : input);
  free(text);
  if (swaps)
    return invalid(error, "it swaps");
  moonlet_model *model;
  TRY(moonlet_model_load(scratch_folder(), NULL, &model, error));
  moonlet_status status = use_model(model, error);
  moonlet_model_release(model);
  return status;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
  return mutate_json(data, size, room, seed);
}
