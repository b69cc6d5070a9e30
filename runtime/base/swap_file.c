#include "base/swap_file.h"

#include "base/file.h"
#include "base/references.h"
#include "kernels/integers.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct swap_file {
  references references;
  int descriptor;
  pid_t owner;
  int64_t size;
  char folder[];
};

moonlet_status swap_open(const char *folder, swap_file **file, moonlet_error *error) {
  char path[PATH_MAX];
  *file = NULL;
  TRY(path_join(path, folder, ".moonlet-swap-XXXXXX", error));
  int descriptor = mkostemp(path, O_CLOEXEC);
  if (descriptor < 0)
    return fail_file(error, folder, "make a swap file");
  unlink(path);
  fcntl(descriptor, F_SETFL, O_DIRECT); /* where it is refused, the file works through the cache */
  size_t folder_size = strlen(folder) + 1;
  if (!(*file = malloc(sizeof **file + folder_size))) {
    close(descriptor);
    return out_of_memory(error);
  }
  **file = (swap_file){1, descriptor, getpid(), 0};
  memcpy((*file)->folder, folder, folder_size);
  return MOONLET_OK;
}

swap_file *swap_retain(swap_file *file) {
  reference_add(&file->references);
  return file;
}

void swap_release(swap_file *file) {
  if (!file || !reference_drop(&file->references))
    return;
  close(file->descriptor);
  free(file);
}

int64_t swap_size(const swap_file *file) {
  return file->size;
}

/* A forked child shares the file, but not the memory that goes with it. */
static moonlet_status check_owner(const swap_file *file, moonlet_error *error) {
  if (file->owner == getpid())
    return MOONLET_OK;
  return invalid(error, "%s: the swap file belongs to the process that this one was forked from",
                 file->folder);
}

moonlet_status swap_grow(swap_file *file, int64_t size, moonlet_error *error) {
  size = round_up(size, SWAP_BLOCK);
  if (size <= file->size)
    return MOONLET_OK;
  TRY(check_owner(file, error));
  int failure = fallocate(file->descriptor, 0, file->size, size - file->size);
  if (failure && errno == EOPNOTSUPP)
    failure = ftruncate(file->descriptor, size);
  if (failure)
    return fail_file(error, file->folder, "make room in the swap file");
  file->size = size;
  return MOONLET_OK;
}

static moonlet_status move(const swap_file *file, bool writes, int64_t offset, char *data,
                           int64_t bytes, moonlet_error *error) {
  TRY(check_owner(file, error));
  bytes = round_up(bytes, SWAP_BLOCK);
  for (int64_t done = 0; done < bytes;) {
    size_t left = (size_t)(bytes - done);
    ssize_t moved = writes ? pwrite(file->descriptor, data + done, left, offset + done)
                           : pread(file->descriptor, data + done, left, offset + done);
    if (moved == 0)
      return fail(error, MOONLET_IO, "%s: the swap file is cut off", file->folder);
    if (moved < 0 && errno != EINTR)
      return fail_file(error, file->folder, writes ? "write the swap file" : "read the swap file");
    done += max64(moved, 0);
  }
  return MOONLET_OK;
}

moonlet_status swap_read(const swap_file *file, int64_t offset, void *to, int64_t bytes,
                         moonlet_error *error) {
  return move(file, false, offset, to, bytes, error);
}

moonlet_status swap_write(const swap_file *file, int64_t offset, const void *from, int64_t bytes,
                          moonlet_error *error) {
  return move(file, true, offset, (char *)from, bytes, error);
}
