/* An open file with all of its bytes in the address space. A page takes memory only once it is
 * touched, and what is written to it never reaches the file. */
#ifndef BASE_MAPPED_FILE_H
#define BASE_MAPPED_FILE_H

#include "base/file.h"
#include "base/references.h"

#include <time.h>

typedef struct mapped_file {
  references references;
  input_file input;
  uint8_t *bytes;
  struct timespec modified;
  char path[];
} mapped_file;

moonlet_status mapped_file_open(const char *path, mapped_file **file, moonlet_error *error);
mapped_file *mapped_file_retain(mapped_file *file);
void mapped_file_release(mapped_file *file);
/* Fails if the file has been written to since it was opened: touching a page that was cut off
 * would end the process. Removing the file, or putting another in its place, does no harm. */
moonlet_status mapped_file_check(const mapped_file *file, moonlet_error *error);
/* Gives back the memory of the pages within these bytes, and so undoes writes to them. */
void mapped_file_drop(const mapped_file *file, int64_t begin, int64_t end);

#endif
