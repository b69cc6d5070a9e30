#include "formats/gguf.h"
#include "tests/fuzz/harness.h"

static void use_value(const gguf_value *value) {
  gguf_string string;
  gguf_array array;
  gguf_as_number(value, &(double){0});
  if (gguf_as_string(value, &string))
    REQUIRE(string.text + string.length == (const char *)value->end);
  if (gguf_as_array(value, &array))
    for (gguf_value item; gguf_next(&array, &item);)
      use_value(&item);
}

/* The sanitizer cannot see a read past the end of a mapping, so the bounds are checked here. */
moonlet_status fuzz_target(slice input, moonlet_error *error) {
  const char *path = scratch_write("input", input);
  gguf_reader reader;
  moonlet_status status = gguf_open(path, &reader, error);
  for (int i = 0; status == MOONLET_OK && i < reader.field_count; i++) {
    REQUIRE(reader.fields[i].value.end <= reader.file->bytes + input.length);
    use_value(&reader.fields[i].value);
  }
  for (int i = 0; status == MOONLET_OK && i < reader.count; i++) {
    const tensor_entry *entry = &reader.entries[i];
    REQUIRE(0 < entry->begin && entry->begin <= entry->end && entry->end <= (int64_t)input.length);
  }
  gguf_close(&reader);
  return status == MOONLET_OK ? use_file_of_tensors(path, error) : status;
}
