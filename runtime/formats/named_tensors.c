/* Whole files of tensors. */
#include "base/list.h"
#include "base/meeting.h"
#include "formats/npy.h"
#include "formats/safetensors.h"
#include "formats/seal.h"
#include "moonlet/files.h"

void moonlet_named_tensors_clear(moonlet_named_tensors *tensors) {
  for (int i = 0; i < tensors->count; i++) {
    free(tensors->names[i]);
    moonlet_tensor_release(tensors->tensors[i]);
  }
  if (tensors->metadata)
    moonlet_named_tensors_clear(tensors->metadata);
  free(tensors->metadata);
  free(tensors->names);
  free(tensors->tensors);
  *tensors = (moonlet_named_tensors){0};
}

static moonlet_status make_room(moonlet_named_tensors *named, int count, moonlet_error *error) {
  named->names = NEW_ARRAY(char *, count);
  named->tensors = NEW_ARRAY(moonlet_tensor *, count);
  if (!named->names || !named->tensors)
    return out_of_memory(error);
  named->count = count;
  return MOONLET_OK;
}

static moonlet_status map_metadata(const weights_source *source, moonlet_named_tensors *metadata,
                                   moonlet_error *error) {
  TRY(make_room(metadata, source->field_count, error));
  for (int i = 0; i < source->field_count; i++) {
    const gguf_field *field = &source->fields[i];
    const uint8_t *type = field->value.begin - sizeof(uint32_t);
    if (!(metadata->names[i] = strndup(field->key.text, field->key.length)))
      return out_of_memory(error);
    TRY(tensor_map(MOONLET_U8, &MOONLET_SHAPE(field->value.end - type), 0, source->file,
                   type - source->file->bytes, &metadata->tensors[i], error));
  }
  return MOONLET_OK;
}

static moonlet_status read_all(weights_source *source, bool map, moonlet_named_tensors *read,
                               moonlet_error *error) {
  if (!map)
    TRY(seal_verify(source, error));
  TRY(make_room(read, source->count, error));
  for (int i = 0; i < source->count; i++) {
    tensor_entry *entry = &source->entries[i];
    TRY(weights_source_tensor(source, entry, map || source->fields, &read->tensors[i], error));
    read->names[i] = entry->name;
    entry->name = NULL;
  }
  if (!source->fields)
    return MOONLET_OK;
  read->metadata = calloc(1, sizeof *read->metadata);
  return read->metadata ? map_metadata(source, read->metadata, error) : out_of_memory(error);
}

static moonlet_status read_file(const char *path, bool map, moonlet_named_tensors *tensors,
                                moonlet_error *error) {
  *tensors = (moonlet_named_tensors){0};
  if (is_numpy_file(path))
    return numpy_read(path, tensors, error);
  weights_source *source;
  TRY(weights_source_open(path, &source, error));
  moonlet_status status = read_all(source, map, tensors, error);
  weights_source_release(source);
  if (status != MOONLET_OK)
    moonlet_named_tensors_clear(tensors);
  return status;
}

moonlet_status moonlet_read(const char *path, moonlet_named_tensors *tensors,
                            moonlet_error *error) {
  return read_file(path, false, tensors, error);
}

moonlet_status moonlet_map(const char *path, moonlet_named_tensors *tensors, moonlet_error *error) {
  return read_file(path, true, tensors, error);
}

static moonlet_status write_all(const char *path, tensor_entry *entries,
                                moonlet_tensor *const *tensors, int count, const char *note,
                                moonlet_error *error) {
  safetensors_writer writer;
  TRY(safetensors_begin(path, entries, count, note, &writer, error));
  moonlet_status status = MOONLET_OK;
  for (int i = 0; i < count && status == MOONLET_OK; i++)
    status = safetensors_write(&writer, &entries[i], tensors[i], NULL, error);
  return safetensors_finish(&writer, status, error);
}

moonlet_status moonlet_write_noted(const char *path, const char *const *names,
                                   moonlet_tensor *const *tensors, int count, const char *note,
                                   moonlet_error *error) {
  tensor_entry *entries = NEW_ARRAY(tensor_entry, count);
  if (!entries)
    return out_of_memory(error);
  for (int i = 0; i < count; i++)
    entries[i] = (tensor_entry){(char *)names[i], tensors[i]->dtype, tensors[i]->layout.shape,
                                tensors[i]->stored.group};
  moonlet_status status =
      SAVE_ONCE(path, error, write_all(path, entries, tensors, count, note, error));
  free(entries);
  return status;
}

moonlet_status moonlet_write(const char *path, const char *const *names,
                             moonlet_tensor *const *tensors, int count, moonlet_error *error) {
  return moonlet_write_noted(path, names, tensors, count, NULL, error);
}
