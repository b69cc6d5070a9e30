#include "tests/fuzz/harness.h"

/* An input is a header and a part with the data, so that the header may change its length. */
moonlet_status fuzz_target(slice input, moonlet_error *error) {
  slice rest = input, header = take_part(&rest);
  buffer file = {0};
  REQUIRE(buffer_add(&file, (slice){(char *)&(uint64_t){header.length}, sizeof(uint64_t)}) &&
          buffer_add(&file, header) && buffer_add(&file, rest));
  bool is_whole_file = !slice_starts(input, slice_of("{"));
  const char *path = scratch_write("input", is_whole_file ? input : buffer_slice(&file));
  free(file.text);
  return use_file_of_tensors(path, error);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
  return mutate_json(data, size, room, seed);
}
