#include "tests/fuzz/harness.h"

/* The bits of the first byte choose the options. */
moonlet_status fuzz_target(slice input, moonlet_error *error) {
  static const char *const empties[] = {"error", "skip", "mean", "zero"};
  static const moonlet_option choices[] = {
      MOONLET_TEXT("label", "y"), MOONLET_BOOL("header", false), MOONLET_BOOL("regression", true),
      MOONLET_TEXT("decimal", ","), MOONLET_TEXT("encoding", "windows-1252")};
  if (!input.length)
    return MOONLET_OK;
  uint8_t bits = (uint8_t)input.text[0];
  moonlet_option options[COUNT_OF(choices) + 2] = {MOONLET_TEXT("empty", empties[bits & 3])};
  for (int i = 0, count = 1; i < COUNT_OF(choices); i++)
    if (bits & 4 << i)
      options[count++] = choices[i];
  moonlet_csv_columns roles = {(const char *[]){"a", NULL}, (const char *[]){"b", NULL}};
  const char *path = scratch_write("input", slice_part(input, 1, input.length));
  moonlet_dataset *data;
  TRY(moonlet_dataset_csv(path, bits & 128 ? &roles : NULL, options, &data, error));
  char *schema = NULL;
  REQUIRE(moonlet_schema_json(moonlet_dataset_schema(data), &schema, error) == MOONLET_OK);
  free(schema);
  return use_and_release_data(data, error);
}
