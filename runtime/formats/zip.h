/* Reads the members of a zip archive, stored or deflated, from start to end. */
#ifndef FORMATS_ZIP_H
#define FORMATS_ZIP_H

#include "base/file.h"

#include <zlib.h>

typedef struct {
  const char *name;
  int64_t size; /* that is still to be read */

  const input_file *file;
  int64_t offset, end; /* of the packed bytes that remain */
  bool deflated, checked;
  uLong sum;
  z_stream inflater;
  Bytef packed[16384];
} zip_member;

/* A whole plain file, to be read as if it were a member. */
void zip_member_of_file(zip_member *member, const input_file *file);
moonlet_status zip_read(zip_member *member, void *to, int64_t size, moonlet_error *error);

typedef moonlet_status (*zip_visitor)(void *context, zip_member *member, moonlet_error *error);
/* Checks the checksum of each member that is read to its end. */
moonlet_status zip_visit(const input_file *file, zip_visitor visit, void *context,
                         moonlet_error *error);

#endif
