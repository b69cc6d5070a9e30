/* A safetensors file that stays open, so that its tensors can be read when they are needed. */
#ifndef FORMATS_WEIGHTS_SOURCE_H
#define FORMATS_WEIGHTS_SOURCE_H

#include "formats/safetensors.h"

#include <pthread.h>
#include <time.h>

typedef struct {
  references references;
  safetensors_reader reader;
  pthread_mutex_t reading;
  struct timespec modified;
  char path[];
} weights_source;

moonlet_status weights_source_open(const char *path, weights_source **source, moonlet_error *error);
weights_source *weights_source_retain(weights_source *source);
void weights_source_release(weights_source *source);
/* From any thread. It fails if the file has been written to since it was opened; removing it, or
 * putting another in its place, does no harm. */
moonlet_status weights_source_read(weights_source *source, const safetensors_entry *entry,
                                   const moonlet_tensor *into, moonlet_error *error);

#endif
