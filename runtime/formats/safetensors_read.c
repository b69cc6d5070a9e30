#include "base/json.h"
#include "base/list.h"
#include "formats/foreign.h"
#include "formats/safetensors.h"

#include <inttypes.h>
#include <xxhash.h>

enum { LENGTH_SIZE = 8, WIDENED_AT_ONCE = 2048 };

const char *const safetensors_dtype_names[] = {"F32", "F16", "BF16", "I32", "I64", "U8"};

typedef union {
  double f64[WIDENED_AT_ONCE];
  int16_t i16[WIDENED_AT_ONCE];
  int8_t i8[WIDENED_AT_ONCE];
} foreign_elements;

typedef struct widening {
  const char *name;
  int64_t size;
  moonlet_dtype dtype;
  void (*convert)(void *to, const foreign_elements *from, int64_t count);
} widening;

static void from_f64(void *to, const foreign_elements *from, int64_t count) {
  for (int64_t i = 0; i < count; i++)
    ((float *)to)[i] = (float)from->f64[i];
}

static void from_i16(void *to, const foreign_elements *from, int64_t count) {
  for (int64_t i = 0; i < count; i++)
    ((int32_t *)to)[i] = from->i16[i];
}

static void from_i8(void *to, const foreign_elements *from, int64_t count) {
  for (int64_t i = 0; i < count; i++)
    ((int32_t *)to)[i] = (int32_t)from->i8[i];
}

static void from_bool(void *to, const foreign_elements *from, int64_t count) {
  for (int64_t i = 0; i < count; i++)
    ((uint8_t *)to)[i] = from->i8[i] != 0;
}

static const widening widenings[] = {{"F64", 8, MOONLET_F32, from_f64},
                                     {"I16", 2, MOONLET_I32, from_i16},
                                     {"I8", 1, MOONLET_I32, from_i8},
                                     {"BOOL", 1, MOONLET_U8, from_bool}};

static int64_t stored_size(const safetensors_entry *entry) {
  return entry->widen ? entry->widen->size : (int64_t)moonlet_dtype_size(entry->dtype);
}

static bool find_dtype(const char *name, safetensors_entry *entry) {
  for (entry->dtype = 0; !moonlet_dtype_is_quantized(entry->dtype); entry->dtype++)
    if (!strcmp(name, safetensors_dtype_names[entry->dtype]))
      return true;
  for (int i = 0; i < COUNT_OF(widenings); i++)
    if (!strcmp(name, widenings[i].name)) {
      entry->widen = &widenings[i];
      entry->dtype = widenings[i].dtype;
      return true;
    }
  return false;
}

static moonlet_status parse_entry(const cJSON *item, int64_t data_start, safetensors_entry *entry,
                                  moonlet_error *error) {
  json_work j = {error};
  int64_t offsets[2] = {0};
  const char *dtype = json_text(&j, json_object(&j, item, NULL), "dtype");
  entry->shape.rank = json_integers(&j, item, "shape", 0, entry->shape.dims, MOONLET_MAX_RANK);
  if (json_integers(&j, item, "data_offsets", 0, offsets, 2) != 2)
    json_fail(&j, "'data_offsets' must be two numbers");
  TRY(j.status);
  if (!find_dtype(dtype, entry))
    return bad_file(error, "its dtype %.40s is not supported", dtype);
  if (shape_check(&entry->shape, error) != MOONLET_OK)
    return error->status = MOONLET_BAD_FILE;
  int64_t bytes = moonlet_shape_count(&entry->shape) * stored_size(entry);
  if (offsets[1] - offsets[0] != bytes)
    return bad_file(error, "%s %s takes %" PRId64 " bytes, but its offsets span %" PRId64,
                    SHAPE_TEXT(&entry->shape), dtype, bytes, offsets[1] - offsets[0]);
  entry->begin = data_start + offsets[0];
  entry->end = data_start + offsets[1];
  entry->name = strdup(item->string);
  return entry->name ? MOONLET_OK : out_of_memory(error);
}

static int by_place(const void *left, const void *right) {
  const safetensors_entry *a = left, *b = right;
  if (a->begin != b->begin)
    return a->begin < b->begin ? -1 : 1;
  return (a->end > b->end) - (a->end < b->end);
}

static int by_name(const void *left, const void *right) {
  return strcmp(((const safetensors_entry *)left)->name, ((const safetensors_entry *)right)->name);
}

/* The format allows neither gaps nor overlaps. */
static moonlet_status check_places(safetensors_reader *r, int64_t data_start,
                                   moonlet_error *error) {
  qsort(r->entries, (size_t)r->count, sizeof *r->entries, by_place);
  int64_t reached = data_start;
  for (int i = 0; i < r->count; i++) {
    const safetensors_entry *entry = &r->entries[i];
    if (entry->begin != reached)
      return bad_file(error, "tensor '%s' %s", entry->name,
                      entry->begin < reached ? "overlaps another" : "has unused bytes before it");
    if (entry->end > r->file.size)
      return bad_file(error,
                      "the file is cut off: it has %" PRId64
                      " bytes, but tensor '%s' ends at byte %" PRId64,
                      r->file.size, entry->name, entry->end);
    reached = entry->end;
  }
  if (reached != r->file.size)
    return bad_file(error, "the file has %" PRId64 " bytes, but its tensors end at byte %" PRId64,
                    r->file.size, reached);
  return MOONLET_OK;
}

static moonlet_status parse_entries(safetensors_reader *r, const cJSON *header, int64_t data_start,
                                    moonlet_error *error) {
  r->entries = NEW_ARRAY(safetensors_entry, cJSON_GetArraySize(header));
  if (!r->entries)
    return out_of_memory(error);
  for (const cJSON *item = header->child; item; item = item->next)
    if (strcmp(item->string, SAFETENSORS_METADATA) != 0 &&
        parse_entry(item, data_start, &r->entries[r->count++], error) != MOONLET_OK)
      return error_within(error, "tensor '%.300s'", item->string);
  TRY(check_places(r, data_start, error));
  qsort(r->entries, (size_t)r->count, sizeof *r->entries, by_name);
  for (int i = 1; i < r->count; i++)
    if (by_name(&r->entries[i - 1], &r->entries[i]) == 0)
      return bad_file(error, "two tensors are named '%s'", r->entries[i].name);
  return MOONLET_OK;
}

static moonlet_status read_header_length(const input_file *file, int64_t *length,
                                         moonlet_error *error) {
  unsigned char start[LENGTH_SIZE + 1] = {0};
  TRY(input_file_read(file, 0, start, min64(file->size, sizeof start), error));
  memcpy(length, start, LENGTH_SIZE);
  if (start[LENGTH_SIZE] != '{' || *length < 2 || *length > UINT32_MAX)
    return fail_foreign(file, "a safetensors file", error);
  if (*length > file->size - LENGTH_SIZE)
    return bad_file(error, "%s: the file is cut off within its header", file->path);
  if (*length > SAFETENSORS_LARGEST_HEADER)
    return bad_file(error, "%s: its header takes %s, but the limit is %s", file->path,
                    BYTES_TEXT(*length), BYTES_TEXT(SAFETENSORS_LARGEST_HEADER));
  return MOONLET_OK;
}

moonlet_status safetensors_open(const char *path, safetensors_reader *reader,
                                moonlet_error *error) {
  *reader = (safetensors_reader){0};
  int64_t length;
  char *text;
  TRY(input_file_open(path, &reader->file, error));
  TRY(read_header_length(&reader->file, &length, error));
  TRY(input_file_text(&reader->file, LENGTH_SIZE, length, &text, error));
  reader->header_checksum = XXH3_64bits(text, (size_t)length);
  json_work j = {error};
  cJSON *header = json_parse(&j, text, (size_t)length);
  free(text);
  if (header)
    json_check(&j, parse_entries(reader, header, LENGTH_SIZE + length, error));
  cJSON_Delete(header);
  if (j.status != MOONLET_OK)
    return error_within(error, "%s", path);
  return stream_open(&reader->stream, error);
}

void safetensors_close(safetensors_reader *reader) {
  for (int i = 0; i < reader->count; i++)
    free(reader->entries[i].name);
  free(reader->entries);
  stream_close(&reader->stream);
  input_file_close(&reader->file);
}

const safetensors_entry *safetensors_find(const safetensors_reader *reader, const char *name) {
  return bsearch(&(safetensors_entry){(char *)name}, reader->entries, (size_t)reader->count,
                 sizeof *reader->entries, by_name);
}

typedef struct {
  const input_file *file;
  const safetensors_entry *entry;
} stored_tensor;

static moonlet_status read_stored(const stored_tensor *from, int64_t first, void *to, int64_t count,
                                  moonlet_error *error) {
  int64_t size = stored_size(from->entry);
  return input_file_read(from->file, from->entry->begin + first * size, to, count * size, error);
}

static moonlet_status read_elements(void *context, int64_t first, void *to, int64_t count,
                                    moonlet_error *error) {
  const stored_tensor *from = context;
  const widening *widen = from->entry->widen;
  if (!widen)
    return read_stored(from, first, to, count, error);
  foreign_elements stored;
  for (int64_t done = 0; done < count; done += WIDENED_AT_ONCE) {
    int64_t part = min64(WIDENED_AT_ONCE, count - done);
    TRY(read_stored(from, first + done, &stored, part, error));
    widen->convert((char *)to + (size_t)done * moonlet_dtype_size(widen->dtype), &stored, part);
  }
  return MOONLET_OK;
}

moonlet_status safetensors_read(safetensors_reader *reader, const safetensors_entry *entry,
                                const moonlet_tensor *into, moonlet_error *error) {
  stored_tensor from = {&reader->file, entry};
  return stream_transfer(&reader->stream,
                         (transfer){into, entry->dtype, true, read_elements, &from}, error);
}

typedef struct {
  const safetensors_reader *reader;
  const bool *wanted;
  uint64_t *checksums;
  atomic_int next;
} scan;

static moonlet_status scan_entries(void *context, const stream_lane *lane, worker self,
                                   moonlet_error *error) {
  enum { STAYS_IN_CACHE = 128 * 1024 };
  (void)self;
  scan *job = context;
  for (int i; (i = atomic_fetch_add(&job->next, 1)) < job->reader->count;) {
    const safetensors_entry *entry = &job->reader->entries[i];
    if (job->wanted && !job->wanted[i])
      continue;
    XXH3_64bits_reset(lane->hash);
    for (int64_t at = entry->begin; at < entry->end; at += STAYS_IN_CACHE) {
      int64_t size = min64(STAYS_IN_CACHE, entry->end - at);
      TRY(input_file_read(&job->reader->file, at, lane->buffer, size, error));
      if (job->checksums)
        XXH3_64bits_update(lane->hash, lane->buffer, (size_t)size);
    }
    if (job->checksums)
      job->checksums[i] = XXH3_64bits_digest(lane->hash);
  }
  return MOONLET_OK;
}

moonlet_status safetensors_scan(safetensors_reader *reader, const bool *wanted, uint64_t *checksums,
                                moonlet_error *error) {
  return stream_run(&reader->stream, reader->file.size, scan_entries,
                    &(scan){reader, wanted, checksums}, error);
}
