#include "base/list.h"
#include "formats/foreign.h"
#include "formats/gguf_parts.h"
#include "kernels/integers.h"

#include <inttypes.h>

static moonlet_status cursor_status(const gguf_cursor *c, moonlet_error *error) {
  return c->problem ? bad_file(error, "%s", c->problem) : MOONLET_OK;
}

static moonlet_status parse_fields(gguf_reader *r, gguf_cursor *c, moonlet_error *error) {
  for (gguf_field *field = r->fields; field < r->fields + r->field_count; field++) {
    field->key = gguf_take_string(c);
    TRY(cursor_status(c, error));
    field->value = gguf_take_value(c, gguf_take_unsigned(c, sizeof(uint32_t)));
    if (c->problem)
      return bad_file(error, "metadata '%.*s': %s", (int)min64((int64_t)field->key.length, 200),
                      field->key.text, c->problem);
  }
  return MOONLET_OK;
}

/* Its place is counted from the start of the data, for now. */
static moonlet_status parse_entry(gguf_cursor *c, int64_t alignment, tensor_entry *entry,
                                  moonlet_error *error) {
  uint64_t rank = gguf_take_unsigned(c, sizeof(uint32_t));
  if (rank > GGUF_MOST_AXES)
    return bad_file(error, "it has %" PRIu64 " axes, but the limit is %d", rank, GGUF_MOST_AXES);
  entry->shape.rank = (int)rank;
  for (int axis = entry->shape.rank - 1; axis >= 0; axis--)
    entry->shape.dims[axis] = (int64_t)gguf_take_unsigned(c, sizeof(int64_t));
  uint64_t type = gguf_take_unsigned(c, sizeof(uint32_t));
  uint64_t offset = gguf_take_unsigned(c, sizeof offset);
  TRY(cursor_status(c, error));
  TRY(gguf_dtype_of(type, &entry->dtype, error));
  if (dtype_check_shape(entry->dtype, &entry->shape, error) != MOONLET_OK)
    return error->status = MOONLET_BAD_FILE;
  if (offset % (uint64_t)alignment || offset > INT64_MAX / 2)
    return bad_file(error, "its offset %" PRIu64 " is too large or not a multiple of %" PRId64,
                    offset, alignment);
  entry->begin = (int64_t)offset;
  entry->end = entry->begin + dtype_bytes(entry->dtype, &entry->shape, 0);
  return MOONLET_OK;
}

static moonlet_status parse_entries(gguf_reader *r, gguf_cursor *c, moonlet_error *error) {
  int64_t alignment;
  TRY(gguf_alignment(r->fields, r->field_count, &alignment, error));
  for (tensor_entry *entry = r->entries; entry < r->entries + r->count; entry++) {
    gguf_string name = gguf_take_string(c);
    TRY(cursor_status(c, error));
    entry->name = strndup(name.text, name.length);
    if (!entry->name)
      return out_of_memory(error);
    if (parse_entry(c, alignment, entry, error) != MOONLET_OK)
      return error_within(error, "tensor '%.300s'", entry->name);
  }
  int64_t header_size = c->at - r->file->bytes, data_start = round_up(header_size, alignment);
  for (tensor_entry *entry = r->entries; entry < r->entries + r->count; entry++) {
    entry->begin += data_start;
    entry->end += data_start;
    TRY(entry_check_end(entry, r->file->input.size, error));
  }
  gguf_seal_find(r, header_size, alignment);
  return entries_sort(r->entries, r->count, error);
}

static moonlet_status parse_header(gguf_reader *r, gguf_cursor *c, moonlet_error *error) {
  uint64_t version = gguf_take_unsigned(c, sizeof(uint32_t));
  uint64_t count = gguf_take_unsigned(c, sizeof count);
  uint64_t field_count = gguf_take_unsigned(c, sizeof field_count);
  TRY(cursor_status(c, error));
  if (version && version % (1 << 16) == 0)
    return bad_file(error, "it is big-endian, which is not supported");
  if (version != 2 && version != 3)
    return bad_file(error, "it is of GGUF version %" PRIu64 ", but only 2 and 3 are supported",
                    version);
  if (count > GGUF_MOST_TENSORS || field_count > GGUF_MOST_FIELDS)
    return bad_file(error,
                    "it declares %" PRIu64 " tensors and %" PRIu64
                    " metadata keys, but the limits are %d and %d",
                    count, field_count, GGUF_MOST_TENSORS, GGUF_MOST_FIELDS);
  /* Each starts with the length of its name. */
  if (count + field_count > (uint64_t)(c->end - c->at) / sizeof(uint64_t))
    return bad_file(error, "the file is cut off within its header");
  r->fields = NEW_ARRAY(gguf_field, field_count);
  r->entries = NEW_ARRAY(tensor_entry, count);
  if (!r->fields || !r->entries)
    return out_of_memory(error);
  r->field_count = (int)field_count;
  r->count = (int)count;
  TRY(parse_fields(r, c, error));
  return parse_entries(r, c, error);
}

enum { MAGIC_SIZE = sizeof GGUF_MAGIC - 1 };

bool gguf_recognizes(const mapped_file *file) {
  char start[MAGIC_SIZE];
  return input_file_read(&file->input, 0, start, MAGIC_SIZE, &(moonlet_error){0}) == MOONLET_OK &&
         !memcmp(start, GGUF_MAGIC, MAGIC_SIZE);
}

moonlet_status gguf_parse(mapped_file *file, gguf_reader *reader, moonlet_error *error) {
  *reader = (gguf_reader){mapped_file_retain(file)};
  gguf_cursor c = {file->bytes + MAGIC_SIZE, file->bytes + file->input.size};
  if (parse_header(reader, &c, error) != MOONLET_OK)
    return error_within(error, "%s", file->path);
  /* A vocabulary takes megabytes, and few readers want it. */
  mapped_file_drop(file, 0, file->input.size);
  return MOONLET_OK;
}

moonlet_status gguf_open(const char *path, gguf_reader *reader, moonlet_error *error) {
  mapped_file *file;
  *reader = (gguf_reader){0};
  TRY(mapped_file_open(path, &file, error));
  moonlet_status status = gguf_recognizes(file) ? gguf_parse(file, reader, error)
                                                : fail_foreign(&file->input, "a GGUF file", error);
  mapped_file_release(file);
  return status;
}

void gguf_close(gguf_reader *reader) {
  entries_free(reader->entries, reader->count);
  free(reader->fields);
  mapped_file_release(reader->file);
  *reader = (gguf_reader){0};
}

const gguf_value *gguf_find(const gguf_reader *reader, const char *key) {
  return gguf_find_among(reader->fields, reader->field_count, key);
}
