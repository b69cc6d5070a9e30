#include "formats/weights_source.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static moonlet_status inspect(const weights_source *source, struct stat *about,
                              moonlet_error *error) {
  return fstat(source->reader.file.descriptor, about) ? fail_file(error, source->path, "read")
                                                      : MOONLET_OK;
}

moonlet_status weights_source_open(const char *path, weights_source **source,
                                   moonlet_error *error) {
  size_t path_size = strlen(path) + 1;
  weights_source *s = *source = malloc(sizeof *s + path_size);
  if (!s)
    return out_of_memory(error);
  *s = (weights_source){.references = 1, .reading = PTHREAD_MUTEX_INITIALIZER};
  struct stat about;
  if (safetensors_open(memcpy(s->path, path, path_size), &s->reader, error) ||
      inspect(s, &about, error)) {
    weights_source_release(s);
    *source = NULL;
    return error->status;
  }
  s->modified = about.st_mtim;
  return MOONLET_OK;
}

weights_source *weights_source_retain(weights_source *source) {
  reference_add(&source->references);
  return source;
}

void weights_source_release(weights_source *source) {
  if (!source || !reference_drop(&source->references))
    return;
  safetensors_close(&source->reader);
  free(source);
}

moonlet_status weights_source_read(weights_source *source, const safetensors_entry *entry,
                                   const moonlet_tensor *into, moonlet_error *error) {
  struct stat about;
  pthread_mutex_lock(&source->reading);
  moonlet_status status = safetensors_read(&source->reader, entry, into, error);
  pthread_mutex_unlock(&source->reading);
  TRY(inspect(source, &about, error));
  if (about.st_size != source->reader.file.size ||
      about.st_mtim.tv_sec != source->modified.tv_sec ||
      about.st_mtim.tv_nsec != source->modified.tv_nsec)
    return bad_file(error,
                    "%s: the file was overwritten while '%s' was still to be read from it; load "
                    "the weights again",
                    source->path, entry->name);
  return status;
}
