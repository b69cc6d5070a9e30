/* safetensors files, streamed through a small buffer. Every error starts with the path. */
#ifndef FORMATS_SAFETENSORS_H
#define FORMATS_SAFETENSORS_H

#include "base/file.h"
#include "formats/stream.h"

enum { SAFETENSORS_LARGEST_HEADER = 32 << 20 };
#define SAFETENSORS_METADATA "__metadata__"

/* Each dtype's name in a file. */
extern const char *const safetensors_dtype_names[MOONLET_DTYPE_COUNT];

typedef struct {
  char *name;
  moonlet_dtype dtype; /* as it is read */
  moonlet_shape shape;
  int64_t begin, end;           /* in the file */
  const struct widening *widen; /* for a type that is not one of ours */
} safetensors_entry;

typedef struct {
  input_file file;
  int count;
  safetensors_entry *entries; /* by name */
  uint64_t header_checksum;
  tensor_stream stream;
} safetensors_reader;

/* Checks the whole header against the file's size. It must be closed even after a failure. */
moonlet_status safetensors_open(const char *path, safetensors_reader *reader, moonlet_error *error);
void safetensors_close(safetensors_reader *reader);
/* NULL if there is none. */
const safetensors_entry *safetensors_find(const safetensors_reader *reader, const char *name);
/* `into` has the entry's shape, and any dtype and layout. */
moonlet_status safetensors_read(safetensors_reader *reader, const safetensors_entry *entry,
                                const moonlet_tensor *into, moonlet_error *error);
/* Reads through the entries that are `wanted` (NULL: all), and keeps only their XXH3 checksums,
 * or nothing if `checksums` is NULL. */
moonlet_status safetensors_scan(safetensors_reader *reader, const bool *wanted, uint64_t *checksums,
                                moonlet_error *error);

typedef struct {
  atomic_file file;
  uint64_t header_checksum;
  tensor_stream stream;
} safetensors_writer;

/* Takes each entry's name, dtype and shape, and sets its place in the file. After success it must
 * be finished. */
moonlet_status safetensors_begin(const char *path, safetensors_entry *entries, int count,
                                 safetensors_writer *writer, moonlet_error *error);
/* Once for each entry. `checksum` may be NULL. */
moonlet_status safetensors_write(safetensors_writer *writer, const safetensors_entry *entry,
                                 const moonlet_tensor *from, uint64_t *checksum,
                                 moonlet_error *error);
/* As atomic_file_close. */
moonlet_status safetensors_finish(safetensors_writer *writer, moonlet_status status,
                                  moonlet_error *error);

#endif
