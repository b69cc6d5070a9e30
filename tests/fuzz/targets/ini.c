/* NNTrainer's models. A second part is the backbone b.ini. */
#include "nntrainer/ini.h"
#include "moonlet/nntrainer_files.h"
#include "tests/fuzz/harness.h"

static bool holds(slice text, const char *part) {
  for (size_t at = 0; at + strlen(part) <= text.length; at++)
    if (!strncasecmp(text.text + at, part, strlen(part)))
      return true;
  return false;
}

/* What is written must read back. */
static moonlet_status read_and_copy(const char *path, moonlet_error *error) {
  nn_description description = {0}, copied = {0};
  char copy[PATH_MAX];
  TRY(path_join(copy, scratch_folder(), "copy.ini", error));
  TRY(nn_ini_read(path, &description, error));
  if (nn_ini_write(&description, copy, NULL, error) == MOONLET_OK &&
      nn_ini_read(copy, &copied, error) != MOONLET_OK)
    REQUIRE(!fprintf(stderr, "%s\n", error->text));
  scratch_remove("copy.ini");
  nn_description_free(&description);
  nn_description_free(&copied);
  return MOONLET_OK;
}

moonlet_status fuzz_target(slice input, moonlet_error *error) {
  /* Where files are read and written is not for a fuzzer to choose. */
  if (holds(input, "/") || holds(input, "fsu"))
    return invalid(error, "it could name a file elsewhere");
  slice model = take_part(&input);
  char path[PATH_MAX];
  scratch_write("b.ini", input);
  snprintf(path, sizeof path, "%s", scratch_write("a.ini", model));
  TRY(read_and_copy(path, error));
  moonlet_ini *ini;
  TRY(moonlet_ini_load(path, NULL, NULL, 1, &ini, error));
  moonlet_status status = use_model(moonlet_ini_model(ini), error);
  moonlet_ini_release(ini);
  return status;
}

static buffer seed_lines;

static void add_seed(const char *name, slice contents) {
  (void)name;
  REQUIRE(buffer_add(&seed_lines, contents));
}

/* With its line break. */
static slice draw_line(slice text, moonlet_random *random) {
  size_t begin = moonlet_random_next(random) % text.length, end = begin;
  while (begin && text.text[begin - 1] != '\n')
    begin--;
  while (end < text.length && text.text[end++] != '\n')
    continue;
  return slice_part(text, begin, end);
}

/* Most changes to bytes only misspell a key, so half of these put in a line of some seed. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
  if (!seed_lines.length)
    each_file("ini", add_seed);
  moonlet_random random = {seed};
  slice line = draw_line(buffer_slice(&seed_lines), &random);
  if (seed % 2 || !size || size + line.length > room)
    return LLVMFuzzerMutate(data, size, room);
  slice old = draw_line((slice){(char *)data, size}, &random);
  size_t at = (size_t)(old.text - (char *)data), dropped = seed % 4 ? old.length : 0;
  memmove(data + at + line.length, data + at + dropped, size - at - dropped);
  memcpy(data + at, line.text, line.length);
  return size - dropped + line.length;
}
