#include "base/list.h"
#include "base/meeting.h"
#include "base/text_stream.h"
#include "formats/gguf_parts.h"
#include "formats/seal.h"
#include "moonlet/files.h"

#include <stdio.h>

typedef struct {
  const moonlet_tensor_supply *supply;
  int field_count;
  gguf_field *fields;
  tensor_entry
      *entries; /* their places are counted from the data's start, until the header is written */
  int64_t alignment, size, seal_offset;
  uint64_t seal;
  atomic_file file;
  tensor_stream stream;
} writer;

static moonlet_status take_field(const char *key, const moonlet_tensor *encoded, gguf_field *field,
                                 moonlet_error *error) {
  TRY(moonlet_tensor_check(encoded, error));
  if (encoded->dtype == MOONLET_U8 && moonlet_tensor_is_contiguous(encoded)) {
    const uint8_t *bytes = moonlet_tensor_data(encoded);
    gguf_cursor c = {bytes, bytes + moonlet_tensor_bytes(encoded)};
    *field = (gguf_field){{key, strlen(key)},
                          gguf_take_value(&c, gguf_take_unsigned(&c, sizeof(uint32_t)))};
    if (!c.problem && c.at == c.end)
      return MOONLET_OK;
  }
  return invalid(error, "metadata '%s' is not an encoded value", key);
}

static moonlet_status place_entry(writer *w, int index, moonlet_error *error) {
  const moonlet_tensor_header *header = &w->supply->headers[index];
  uint32_t type;
  TRY(dtype_check_shape(header->dtype, &header->shape, error));
  TRY(gguf_type_of(header->dtype, &type, error));
  if (header->shape.rank > GGUF_MOST_AXES || strlen(header->name) > GGUF_LONGEST_NAME)
    return invalid(error, "GGUF allows at most %d axes, and names of %d bytes", GGUF_MOST_AXES,
                   GGUF_LONGEST_NAME);
  tensor_entry *entry = &w->entries[index];
  *entry = (tensor_entry){(char *)header->name, header->dtype, header->shape, .begin = w->size};
  entry->end = entry->begin + dtype_bytes(entry->dtype, &entry->shape, 0);
  w->size = round_up(entry->end, w->alignment);
  return MOONLET_OK;
}

static moonlet_status lay_out(writer *w, const moonlet_named_tensors *metadata,
                              moonlet_error *error) {
  int count = w->supply->count, given = metadata ? metadata->count : 0;
  if (count > GGUF_MOST_TENSORS || given >= GGUF_MOST_FIELDS)
    return invalid(error,
                   "a file holds at most %d tensors and %d metadata keys, its checksum among them",
                   GGUF_MOST_TENSORS, GGUF_MOST_FIELDS);
  w->fields = NEW_ARRAY(gguf_field, given);
  w->entries = NEW_ARRAY(tensor_entry, 2 * count);
  if (!w->fields || !w->entries)
    return out_of_memory(error);
  for (int i = 0; i < given; i++)
    if (strcmp(metadata->names[i], GGUF_SEAL_KEY) != 0)
      TRY(take_field(metadata->names[i], metadata->tensors[i], &w->fields[w->field_count++],
                     error));
  int64_t alignment;
  TRY(gguf_alignment(w->fields, w->field_count, &alignment, error));
  w->alignment = alignment;
  for (int i = 0; i < count; i++)
    if (place_entry(w, i, error) != MOONLET_OK)
      return error_within(error, "tensor '%s'", w->supply->headers[i].name);
  /* Sorting a copy finds names that are used twice. */
  tensor_entry *copy = w->entries + count;
  for (int i = 0; i < count; i++)
    copy[i] = w->entries[i];
  return entries_sort(copy, count, error);
}

static void put_unsigned(FILE *out, uint64_t number, size_t size) {
  fwrite(&number, size, 1, out);
}

static void put_string(FILE *out, const char *text) {
  put_unsigned(out, strlen(text), sizeof(uint64_t));
  fputs(text, out);
}

static void put_blank_seal(writer *w, const text_stream *header) {
  char text[GGUF_SEAL_SIZE];
  put_string(header->out, GGUF_SEAL_KEY);
  put_unsigned(header->out, GGUF_STRING, sizeof(uint32_t));
  fflush(header->out);
  w->seal_offset = (int64_t)(header->size + sizeof(uint64_t));
  gguf_seal_blank(w->seal_offset, w->size, text);
  put_string(header->out, text);
}

static void put_header(writer *w, const text_stream *header) {
  enum { VERSION = 3 };
  FILE *out = header->out;
  fputs(GGUF_MAGIC, out);
  put_unsigned(out, VERSION, sizeof(uint32_t));
  put_unsigned(out, (uint64_t)w->supply->count, sizeof(uint64_t));
  put_unsigned(out, (uint64_t)w->field_count + 1, sizeof(uint64_t));
  for (const gguf_field *field = w->fields; field < w->fields + w->field_count; field++) {
    put_string(out, field->key.text);
    put_unsigned(out, field->value.type, sizeof(uint32_t));
    fwrite(field->value.begin, 1, (size_t)(field->value.end - field->value.begin), out);
  }
  put_blank_seal(w, header);
  for (const tensor_entry *entry = w->entries; entry < w->entries + w->supply->count; entry++) {
    uint32_t type;
    gguf_type_of(entry->dtype, &type, &(moonlet_error){0});
    put_string(out, entry->name);
    put_unsigned(out, (uint64_t)entry->shape.rank, sizeof(uint32_t));
    for (int axis = entry->shape.rank - 1; axis >= 0; axis--)
      put_unsigned(out, (uint64_t)entry->shape.dims[axis], sizeof(uint64_t));
    put_unsigned(out, type, sizeof type);
    put_unsigned(out, (uint64_t)entry->begin, sizeof(uint64_t));
  }
}

static moonlet_status write_header(writer *w, moonlet_error *error) {
  text_stream header;
  TRY(text_stream_open(&header, error));
  put_header(w, &header);
  TRY(text_stream_close(&header, error));
  int64_t size = (int64_t)header.size;
  moonlet_status status = atomic_file_write(&w->file, 0, header.text, size, error);
  w->seal = gguf_header_checksum(header.text, size, w->seal_offset);
  free(header.text);
  TRY(status);
  int64_t data_start = round_up(size, w->alignment), last = data_start + w->size - 1;
  for (int i = 0; i < w->supply->count; i++) {
    w->entries[i].begin += data_start;
    w->entries[i].end += data_start;
  }
  /* Padding is left as holes, but ggml reads that of the last tensor too. */
  return last < size ? MOONLET_OK : atomic_file_write(&w->file, last, "", 1, error);
}

static moonlet_status write_tensor(writer *w, const tensor_entry *entry, const moonlet_tensor *from,
                                   moonlet_error *error) {
  moonlet_tensor *converted = NULL;
  if (!moonlet_shape_equal(&from->layout.shape, &entry->shape))
    return invalid(error, "it was declared as %s, but is %s", SHAPE_TEXT(&entry->shape),
                   SHAPE_TEXT(&from->layout.shape));
  if (from->dtype != entry->dtype)
    TRY(moonlet_tensor_clone(from, entry->dtype, &converted, error));
  uint64_t checksum;
  moonlet_status status = seal_write_tensor(&w->file, &w->stream, entry,
                                            converted ? converted : from, &checksum, error);
  w->seal += seal_share(entry, checksum);
  moonlet_tensor_release(converted);
  return status;
}

static moonlet_status write_all(writer *w, moonlet_error *error) {
  TRY(stream_open(&w->stream, error));
  TRY(write_header(w, error));
  for (int i = 0; i < w->supply->count; i++) {
    const moonlet_tensor *tensor;
    if (w->supply->lend(w->supply->context, i, &tensor, error) ||
        write_tensor(w, &w->entries[i], tensor, error))
      return error_within(error, "%s: tensor '%s'", w->file.target, w->entries[i].name);
  }
  return seal_write(&w->file, w->seal_offset, w->seal, error);
}

static moonlet_status write_gguf(const char *path, const moonlet_tensor_supply *supply,
                                 const moonlet_named_tensors *metadata, moonlet_error *error) {
  writer w = {supply};
  moonlet_status status = lay_out(&w, metadata, error);
  if (status != MOONLET_OK)
    error_within(error, "%s", path);
  else if ((status = atomic_file_open(path, &w.file, error)) == MOONLET_OK)
    status = atomic_file_close(&w.file, write_all(&w, error), error);
  stream_close(&w.stream);
  free(w.fields);
  free(w.entries);
  return status;
}

moonlet_status moonlet_write_gguf(const char *path, const moonlet_tensor_supply *supply,
                                  const moonlet_named_tensors *metadata, moonlet_error *error) {
  return SAVE_ONCE(path, error, write_gguf(path, supply, metadata, error));
}
