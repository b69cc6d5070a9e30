/* safetensors files, streamed through a small buffer. Every error starts with the path. */
#ifndef FORMATS_SAFETENSORS_H
#define FORMATS_SAFETENSORS_H

#include "formats/weights_source.h"

enum { SAFETENSORS_LARGEST_HEADER = 32 << 20 };
#define SAFETENSORS_METADATA "__metadata__"

/* Of our conventions in the metadata: the seal, the note and quantized tensors. */
#define SAFETENSORS_VERSION_KEY "moonlet.version"
#define SAFETENSORS_VERSION "1"

#define NEWER_VERSION(found, known)                                                                \
  "it has format version " found ", from a newer Moonlet; this one reads up to version " known

/* A quantized tensor is stored as its bytes, and described under this and its name in the metadata.
 */
#define SAFETENSORS_QUANTIZED "quantized:"

/* The name in a file of each dtype up to u8. */
extern const char *const safetensors_dtype_names[];

/* Checks the whole header against the size of the source's file, and fills in its entries. */
moonlet_status safetensors_parse(weights_source *source, moonlet_error *error);
/* Reads `count` elements from number `first` on, in the entry's dtype. */
moonlet_status entry_read(const input_file *file, const tensor_entry *entry, int64_t first,
                          void *to, int64_t count, moonlet_error *error);

typedef struct {
  atomic_file file;
  uint64_t header_checksum, seal; /* the seal is whole once every tensor is written */
  tensor_stream stream;
} safetensors_writer;

/* Takes each entry's name, dtype, shape and group, and sets its place in the file. After success it
 * must be finished. `note` may be NULL. */
moonlet_status safetensors_begin(const char *path, tensor_entry *entries, int count,
                                 const char *note, safetensors_writer *writer,
                                 moonlet_error *error);
/* Once for each entry. `checksum` may be NULL. */
moonlet_status safetensors_write(safetensors_writer *writer, const tensor_entry *entry,
                                 const moonlet_tensor *from, uint64_t *checksum,
                                 moonlet_error *error);
/* As atomic_file_close. */
moonlet_status safetensors_finish(safetensors_writer *writer, moonlet_status status,
                                  moonlet_error *error);

#endif
