/* Whole files of tensors. */
#include "base/list.h"
#include "formats/safetensors.h"
#include "moonlet/files.h"

void moonlet_named_tensors_clear(moonlet_named_tensors *tensors) {
  for (int i = 0; i < tensors->count; i++) {
    free(tensors->names[i]);
    moonlet_tensor_release(tensors->tensors[i]);
  }
  free(tensors->names);
  free(tensors->tensors);
  *tensors = (moonlet_named_tensors){0};
}

static moonlet_status read_all(safetensors_reader *reader, moonlet_named_tensors *read,
                               moonlet_error *error) {
  read->names = NEW_ARRAY(char *, reader->count);
  read->tensors = NEW_ARRAY(moonlet_tensor *, reader->count);
  if (!read->names || !read->tensors)
    return out_of_memory(error);
  read->count = reader->count;
  for (int i = 0; i < reader->count; i++) {
    safetensors_entry *entry = &reader->entries[i];
    TRY(moonlet_tensor_new(entry->dtype, &entry->shape, &read->tensors[i], error));
    TRY(safetensors_read(reader, entry, read->tensors[i], error));
    read->names[i] = entry->name;
    entry->name = NULL;
  }
  return MOONLET_OK;
}

moonlet_status moonlet_read(const char *path, moonlet_named_tensors *tensors,
                            moonlet_error *error) {
  *tensors = (moonlet_named_tensors){0};
  safetensors_reader reader;
  moonlet_status status = safetensors_open(path, &reader, error);
  if (status == MOONLET_OK)
    status = read_all(&reader, tensors, error);
  safetensors_close(&reader);
  if (status != MOONLET_OK)
    moonlet_named_tensors_clear(tensors);
  return status;
}

static moonlet_status write_all(const char *path, safetensors_entry *entries,
                                moonlet_tensor *const *tensors, int count, moonlet_error *error) {
  safetensors_writer writer;
  TRY(safetensors_begin(path, entries, count, &writer, error));
  moonlet_status status = MOONLET_OK;
  for (int i = 0; i < count && status == MOONLET_OK; i++)
    status = safetensors_write(&writer, &entries[i], tensors[i], NULL, error);
  return safetensors_finish(&writer, status, error);
}

moonlet_status moonlet_write(const char *path, const char *const *names,
                             moonlet_tensor *const *tensors, int count, moonlet_error *error) {
  safetensors_entry *entries = NEW_ARRAY(safetensors_entry, count);
  if (!entries)
    return out_of_memory(error);
  for (int i = 0; i < count; i++)
    entries[i] = (safetensors_entry){(char *)names[i], tensors[i]->dtype, tensors[i]->layout.shape};
  moonlet_status status = write_all(path, entries, tensors, count, error);
  free(entries);
  return status;
}
