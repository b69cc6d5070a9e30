#include "formats/foreign.h"

#include "kernels/integers.h"

#include <string.h>

#define CONVERT_PYTORCH "; convert it with safetensors.torch.save_file(state_dict, path)"

static const struct {
  const char *start, *what;
} signatures[] = {
    {"PK\x03\x04", "a zip archive, as torch.save writes" CONVERT_PYTORCH},
    {"\x80\x02", "a Python pickle, as older PyTorch writes" CONVERT_PYTORCH},
    {"\x80\x03", "a Python pickle"},
    {"\x80\x04", "a Python pickle"},
    {"\x80\x05", "a Python pickle"},
    {"version https://git-lfs", "a Git LFS pointer; run `git lfs pull` to get the file itself"},
    {"GGUF", "a GGUF file"},
    {"\x93NUMPY", "a NumPy array"},
    {"\x89HDF", "an HDF5 file"},
    {"\x1f\x8b", "a gzip file"},
    {"<!", "a web page, perhaps from a failed download"},
    {"<html", "a web page, perhaps from a failed download"},
    {"{\"", "JSON text"},
    {"{\n", "JSON text"},
};

moonlet_status fail_foreign(const input_file *file, const char *wanted, moonlet_error *error) {
  char start[32] = "";
  TRY(input_file_read(file, 0, start, min64(file->size, sizeof start - 1), error));
  error_set(error, MOONLET_BAD_FILE, "%s: not %s", file->path, wanted);
  if (file->size == 0)
    error_append(error, ": it is empty");
  for (int i = 0; i < COUNT_OF(signatures); i++)
    if (!strncmp(start, signatures[i].start, strlen(signatures[i].start)))
      error_append(error, ": it is %s", signatures[i].what);
  return MOONLET_BAD_FILE;
}
