#include "base/file.h"
#include "moonlet/files.h"

#include <string.h>

moonlet_status moonlet_make_folder(const char *path, moonlet_error *error) {
  return folder_make(path, error);
}

moonlet_status moonlet_write_text(const char *path, const char *text, moonlet_error *error) {
  atomic_file file;
  TRY(atomic_file_open(path, &file, error));
  return atomic_file_close(&file, atomic_file_write(&file, 0, text, (int64_t)strlen(text), error),
                           error);
}
