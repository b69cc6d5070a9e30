#include "base/json.h"
#include "base/list.h"
#include "formats/foreign.h"
#include "formats/safetensors.h"
#include "formats/seal.h"

#include <inttypes.h>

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

static int64_t stored_size(const tensor_entry *entry) {
  return entry->widen ? entry->widen->size : entry_element_size(entry);
}

static bool find_dtype(const char *name, tensor_entry *entry) {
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

static moonlet_status parse_entry(const cJSON *item, int64_t data_start, tensor_entry *entry,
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
  const tensor_entry *a = left, *b = right;
  if (a->begin != b->begin)
    return a->begin < b->begin ? -1 : 1;
  return (a->end > b->end) - (a->end < b->end);
}

/* The format allows neither gaps nor overlaps. */
static moonlet_status check_places(weights_source *r, int64_t data_start, moonlet_error *error) {
  qsort(r->entries, (size_t)r->count, sizeof *r->entries, by_place);
  int64_t reached = data_start;
  for (int i = 0; i < r->count; i++) {
    const tensor_entry *entry = &r->entries[i];
    if (entry->begin != reached)
      return bad_file(error, "tensor '%s' %s", entry->name,
                      entry->begin < reached ? "overlaps another" : "has unused bytes before it");
    TRY(entry_check_end(entry, r->file->input.size, error));
    reached = entry->end;
  }
  if (reached != r->file->input.size)
    return bad_file(error, "the file has %" PRId64 " bytes, but its tensors end at byte %" PRId64,
                    r->file->input.size, reached);
  return MOONLET_OK;
}

/* Makes a vector of bytes into the tensor that `text` describes. */
static moonlet_status describe_quantized(tensor_entry *entry, const char *text,
                                         moonlet_error *error) {
  json_work j = {error};
  cJSON *about = json_parse(&j, text, strlen(text));
  const char *dtype = json_text(&j, about, "dtype");
  entry->shape.rank = json_integers(&j, about, "shape", 0, entry->shape.dims, MOONLET_MAX_RANK);
  if (json_find(about, "group"))
    entry->group = json_integer(&j, about, "group", 0, SHAPE_MAX_COUNT);
  bool known = j.status == MOONLET_OK && !moonlet_dtype_parse(dtype, &entry->dtype, error) &&
               !dtype_check_shape(entry->dtype, &entry->shape, error);
  cJSON_Delete(about);
  if (!known)
    return j.status ? j.status : (error->status = MOONLET_BAD_FILE);
  if (!moonlet_dtype_is_quantized(entry->dtype) || entry->widen ||
      (entry->group && !dtype_has_scales(entry->dtype)) ||
      dtype_bytes(entry->dtype, &entry->shape, entry->group) != entry->end - entry->begin)
    return bad_file(error, "its bytes do not fit its description as a quantized tensor");
  return MOONLET_OK;
}

static moonlet_status find_quantized(weights_source *r, const cJSON *metadata,
                                     moonlet_error *error) {
  size_t prefix = strlen(SAFETENSORS_QUANTIZED);
  for (const cJSON *item = json_first(metadata); item; item = item->next) {
    if (!item->string || !cJSON_IsString(item) ||
        strncmp(item->string, SAFETENSORS_QUANTIZED, prefix) != 0)
      continue;
    tensor_entry *entry = (tensor_entry *)weights_source_find(r, item->string + prefix);
    if (entry && describe_quantized(entry, item->valuestring, error) != MOONLET_OK)
      return error_within(error, "tensor '%.300s'", entry->name);
  }
  return MOONLET_OK;
}

static moonlet_status parse_entries(weights_source *r, const cJSON *header, int64_t data_start,
                                    moonlet_error *error) {
  r->entries = NEW_ARRAY(tensor_entry, cJSON_GetArraySize(header));
  if (!r->entries)
    return out_of_memory(error);
  for (const cJSON *item = header->child; item; item = item->next)
    if (strcmp(item->string, SAFETENSORS_METADATA) != 0 &&
        parse_entry(item, data_start, &r->entries[r->count++], error) != MOONLET_OK)
      return error_within(error, "tensor '%.300s'", item->string);
  TRY(check_places(r, data_start, error));
  TRY(entries_sort(r->entries, r->count, error));
  return find_quantized(r, json_find(header, SAFETENSORS_METADATA), error);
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

static void check_version(json_work *j, const cJSON *metadata) {
  const char *version = cJSON_GetStringValue(json_find(metadata, SAFETENSORS_VERSION_KEY));
  if (version && strcmp(version, SAFETENSORS_VERSION) != 0)
    json_fail(j, NEWER_VERSION("%.20s", SAFETENSORS_VERSION), version);
}

moonlet_status safetensors_parse(weights_source *source, moonlet_error *error) {
  const input_file *file = &source->file->input;
  int64_t length;
  char *text;
  TRY(read_header_length(file, &length, error));
  TRY(input_file_text(file, LENGTH_SIZE, length, &text, error));
  json_work j = {error};
  cJSON *header = json_parse(&j, text, (size_t)length);
  if (header && json_check(&j, seal_find(source, text, (size_t)length, error)))
    check_version(&j, json_find(header, SAFETENSORS_METADATA));
  free(text);
  if (header && j.status == MOONLET_OK)
    json_check(&j, parse_entries(source, header, LENGTH_SIZE + length, error));
  cJSON_Delete(header);
  if (j.status != MOONLET_OK)
    return error_within(error, "%s", file->path);
  return MOONLET_OK;
}

static moonlet_status read_stored(const input_file *file, const tensor_entry *entry, int64_t first,
                                  void *to, int64_t count, moonlet_error *error) {
  int64_t size = stored_size(entry);
  return input_file_read(file, entry->begin + first * size, to, count * size, error);
}

moonlet_status entry_read(const input_file *file, const tensor_entry *entry, int64_t first,
                          void *to, int64_t count, moonlet_error *error) {
  const widening *widen = entry->widen;
  if (!widen)
    return read_stored(file, entry, first, to, count, error);
  foreign_elements stored;
  for (int64_t done = 0; done < count; done += WIDENED_AT_ONCE) {
    int64_t part = min64(WIDENED_AT_ONCE, count - done);
    TRY(read_stored(file, entry, first + done, &stored, part, error));
    widen->convert((char *)to + (size_t)done * moonlet_dtype_size(widen->dtype), &stored, part);
  }
  return MOONLET_OK;
}
