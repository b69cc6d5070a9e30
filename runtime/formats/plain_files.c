#include "base/file.h"
#include "base/meeting.h"
#include "moonlet/files.h"

moonlet_status moonlet_make_folder(const char *path, moonlet_error *error) {
  return folder_make(path, error);
}

static moonlet_status write_bytes(const char *path, const void *bytes, size_t size,
                                  moonlet_error *error) {
  atomic_file file;
  TRY(atomic_file_open(path, &file, error));
  return atomic_file_close(&file, atomic_file_write(&file, 0, bytes, (int64_t)size, error), error);
}

moonlet_status moonlet_write_bytes(const char *path, const void *bytes, size_t size,
                                   moonlet_error *error) {
  return SAVE_ONCE(path, error, write_bytes(path, bytes, size, error));
}

moonlet_status moonlet_check_within(const char *folder, const char *name, moonlet_error *error) {
  char path[PATH_MAX];
  return path_within(path, folder, name, error);
}
