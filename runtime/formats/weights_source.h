/* A safetensors or GGUF file that stays open, so that its tensors can be read when they are needed,
 * or used where they lie. Every error starts with the path. */
#ifndef FORMATS_WEIGHTS_SOURCE_H
#define FORMATS_WEIGHTS_SOURCE_H

#include "formats/gguf.h"
#include "formats/stream.h"

#include <pthread.h>

typedef struct {
  references references;
  mapped_file *file;
  int count, field_count;
  tensor_entry *entries;      /* by name */
  gguf_field *fields;         /* NULL unless it is GGUF */
  uint64_t header_checksum;   /* its share of the seal */
  char seal[SEAL_DIGITS + 1]; /* empty unless we wrote it */
  tensor_stream stream;
  pthread_mutex_t reading;
} weights_source;

moonlet_status weights_source_open(const char *path, weights_source **source, moonlet_error *error);
weights_source *weights_source_retain(weights_source *source);
void weights_source_release(weights_source *source);

static inline const tensor_entry *weights_source_find(const weights_source *source,
                                                      const char *name) {
  return entries_find(source->entries, source->count, name);
}

/* From any thread. `into` has the entry's shape, and any layout and dtype; if either is quantized,
 * though, the two have the same dtype and group. It fails as mapped_file_check does. */
moonlet_status weights_source_read(weights_source *source, const tensor_entry *entry,
                                   const moonlet_tensor *into, moonlet_error *error);
/* A new tensor. With `map`, it lies over the file if it can. */
moonlet_status weights_source_tensor(weights_source *source, const tensor_entry *entry, bool map,
                                     moonlet_tensor **tensor, moonlet_error *error);
/* Reads through the entries that are `wanted` (NULL: all), and keeps only their XXH3 checksums,
 * or nothing if `checksums` is NULL. */
moonlet_status weights_source_scan(weights_source *source, const bool *wanted, uint64_t *checksums,
                                   moonlet_error *error);

#endif
