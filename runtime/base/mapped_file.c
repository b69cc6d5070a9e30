#include "base/mapped_file.h"

#include "kernels/integers.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static moonlet_status inspect(const mapped_file *file, struct stat *about, moonlet_error *error) {
  return fstat(file->input.descriptor, about) ? fail_file(error, file->path, "read") : MOONLET_OK;
}

static moonlet_status open_and_map(mapped_file *file, moonlet_error *error) {
  struct stat about;
  TRY(input_file_open(file->path, &file->input, error));
  TRY(inspect(file, &about, error));
  file->modified = about.st_mtim;
  if (!file->input.size)
    return MOONLET_OK;
  void *bytes = mmap(NULL, (size_t)file->input.size, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_NORESERVE, file->input.descriptor, 0);
  if (bytes == MAP_FAILED)
    return fail_file(error, file->path, "map");
  file->bytes = bytes;
  return MOONLET_OK;
}

moonlet_status mapped_file_open(const char *path, mapped_file **file, moonlet_error *error) {
  size_t path_size = strlen(path) + 1;
  *file = malloc(sizeof **file + path_size);
  if (!*file)
    return out_of_memory(error);
  **file = (mapped_file){.references = 1};
  memcpy((*file)->path, path, path_size);
  moonlet_status status = open_and_map(*file, error);
  if (status != MOONLET_OK) {
    mapped_file_release(*file);
    *file = NULL;
  }
  return status;
}

mapped_file *mapped_file_retain(mapped_file *file) {
  if (file)
    reference_add(&file->references);
  return file;
}

void mapped_file_release(mapped_file *file) {
  if (!file || !reference_drop(&file->references))
    return;
  if (file->bytes)
    munmap(file->bytes, (size_t)file->input.size);
  input_file_close(&file->input);
  free(file);
}

moonlet_status mapped_file_check(const mapped_file *file, moonlet_error *error) {
  struct stat about;
  TRY(inspect(file, &about, error));
  if (about.st_size != file->input.size || about.st_mtim.tv_sec != file->modified.tv_sec ||
      about.st_mtim.tv_nsec != file->modified.tv_nsec)
    return bad_file(error, "%s: the file was overwritten while it was in use; load it again",
                    file->path);
  return MOONLET_OK;
}

void mapped_file_drop(const mapped_file *file, int64_t begin, int64_t end) {
  begin = round_up(begin, getpagesize());
  end -= end % getpagesize();
  if (begin < end)
    madvise(file->bytes + begin, (size_t)(end - begin), MADV_DONTNEED);
}
