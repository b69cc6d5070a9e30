#include "base/json.h"
#include "base/list.h"
#include "formats/safetensors.h"
#include "formats/seal.h"

#include <stdio.h>
#include <xxhash.h>

/* Other readers refuse a header that is not UTF-8. */
static bool is_utf8(const char *text) {
  static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
  for (const unsigned char *at = (const unsigned char *)text; *at;) {
    uint32_t code = *at++;
    if (code < 0x80)
      continue;
    int more = (code >= 0xc0) + (code >= 0xe0) + (code >= 0xf0);
    if (more == 0 || code >= 0xf8)
      return false;
    code &= 0x3fU >> more;
    for (int i = 0; i < more; i++, at++) {
      if ((*at & 0xc0) != 0x80)
        return false;
      code = code << 6 | (*at & 0x3f);
    }
    if (code < least[more] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
      return false;
  }
  return true;
}

static int by_text(const void *left, const void *right) {
  return strcmp(*(char *const *)left, *(char *const *)right);
}

static moonlet_status check_names(const tensor_entry *entries, int count, moonlet_error *error) {
  const char **names = NEW_ARRAY(const char *, count);
  if (!names)
    return out_of_memory(error);
  for (int i = 0; i < count; i++)
    names[i] = entries[i].name;
  qsort(names, (size_t)count, sizeof *names, by_text);
  moonlet_status status = MOONLET_OK;
  for (int i = 0; i < count && status == MOONLET_OK; i++) {
    if (i > 0 && !strcmp(names[i - 1], names[i]))
      status = invalid(error, "two tensors are named '%s'", names[i]);
    else if (!strcmp(names[i], SAFETENSORS_METADATA))
      status = invalid(error, "the format keeps the name '%s' for itself", names[i]);
    else if (!is_utf8(names[i]))
      status = invalid(error, "the name '%s' is not UTF-8", names[i]);
  }
  free(names);
  return status;
}

/* By what follows a tensor of this dtype. */
static int64_t alignment_kept(moonlet_dtype dtype) {
  return dtype_has_scales(dtype) ? 1 : dtype_alignment(dtype);
}

/* The widest elements come first, so each tensor is aligned for readers that map the file. */
static void choose_places(tensor_entry *entries, int count) {
  int64_t reached = 0;
  for (int64_t size = sizeof(int64_t); size; size /= 2)
    for (int i = 0; i < count; i++)
      if (alignment_kept(entries[i].dtype) == size) {
        entries[i].begin = reached;
        entries[i].end = reached +=
            dtype_bytes(entries[i].dtype, &entries[i].shape, entries[i].group);
      }
}

/* Metadata holds only strings, so the description is JSON within JSON. */
static void describe_quantized(json_work *j, cJSON *metadata, const tensor_entry *entry) {
  cJSON *about = cJSON_CreateObject();
  json_put_text(j, about, "dtype", moonlet_dtype_names[entry->dtype]);
  json_put_integers(j, about, "shape", entry->shape.dims, entry->shape.rank);
  if (dtype_has_scales(entry->dtype))
    json_put_integer(j, about, "group", entry->group);
  char *key, *text = cJSON_PrintUnformatted(about);
  if (text && asprintf(&key, SAFETENSORS_QUANTIZED "%s", entry->name) >= 0) {
    json_put_text(j, metadata, key, text);
    free(key);
  } else {
    json_allocated(j, false);
  }
  cJSON_free(text);
  cJSON_Delete(about);
}

static moonlet_status print_header(const tensor_entry *entries, int count, const char *note,
                                   char **text, moonlet_error *error) {
  json_work j = {error};
  cJSON *header = cJSON_CreateObject();
  cJSON *metadata = json_put_object(&j, header, SAFETENSORS_METADATA);
  /* Hugging Face's loaders ask whose conventions the weights follow. */
  json_put_text(&j, metadata, "format", "pt");
  json_put_text(&j, metadata, SAFETENSORS_VERSION_KEY, SAFETENSORS_VERSION);
  if (note)
    json_put_text(&j, metadata, "moonlet.note", note);
  for (const tensor_entry *entry = entries; entry < entries + count; entry++) {
    cJSON *item = json_put_object(&j, header, entry->name);
    bool quantized = moonlet_dtype_is_quantized(entry->dtype);
    moonlet_shape shape = quantized ? MOONLET_SHAPE(entry->end - entry->begin) : entry->shape;
    if (quantized)
      describe_quantized(&j, metadata, entry);
    json_put_text(&j, item, "dtype",
                  safetensors_dtype_names[quantized ? MOONLET_U8 : entry->dtype]);
    json_put_integers(&j, item, "shape", shape.dims, shape.rank);
    json_put_integers(&j, item, "data_offsets", (int64_t[]){entry->begin, entry->end}, 2);
    json_fold(&j, header, item);
  }
  char *plain = j.status == MOONLET_OK ? cJSON_PrintUnformatted(header) : NULL;
  cJSON_Delete(header);
  bool printed = plain && asprintf(text, SEAL_START "%0*d\",%s", SEAL_DIGITS, 0,
                                   plain + strlen("{\"" SAFETENSORS_METADATA "\":{")) >= 0;
  cJSON_free(plain);
  return printed ? MOONLET_OK : out_of_memory(error);
}

static moonlet_status write_header(safetensors_writer *w, const char *text, tensor_entry *entries,
                                   int count, moonlet_error *error) {
  int64_t used = (int64_t)strlen(text), start = sizeof used;
  int64_t data_start = round_up(start + used, CACHE_LINE), length = data_start - start;
  if (length > SAFETENSORS_LARGEST_HEADER)
    return invalid(error, "%s: the header would take %s, but the limit is %s", w->file.target,
                   BYTES_TEXT(length), BYTES_TEXT(SAFETENSORS_LARGEST_HEADER));
  for (int i = 0; i < count; i++) {
    entries[i].begin += data_start;
    entries[i].end += data_start;
  }
  TRY(stream_open(&w->stream, error));
  char *spaces = memset(w->stream.lanes->buffer, ' ', CACHE_LINE);
  XXH3_64bits_reset(w->stream.lanes->hash);
  lane_hash(w->stream.lanes, text + SEAL_END, used - SEAL_END);
  lane_hash(w->stream.lanes, spaces, length - used);
  w->seal = w->header_checksum = XXH3_64bits_digest(w->stream.lanes->hash);
  TRY(atomic_file_write(&w->file, 0, &length, start, error));
  TRY(atomic_file_write(&w->file, start, text, used, error));
  return atomic_file_write(&w->file, start + used, spaces, length - used, error);
}

moonlet_status safetensors_begin(const char *path, tensor_entry *entries, int count,
                                 const char *note, safetensors_writer *writer,
                                 moonlet_error *error) {
  if (check_names(entries, count, error) != MOONLET_OK)
    return error_within(error, "%s", path);
  choose_places(entries, count);
  char *text;
  TRY(print_header(entries, count, note, &text, error));
  writer->stream = (tensor_stream){0};
  moonlet_status status = atomic_file_open(path, &writer->file, error);
  if (status == MOONLET_OK && write_header(writer, text, entries, count, error) != MOONLET_OK)
    status = safetensors_finish(writer, error->status, error);
  free(text);
  return status;
}

moonlet_status safetensors_write(safetensors_writer *writer, const tensor_entry *entry,
                                 const moonlet_tensor *from, uint64_t *checksum,
                                 moonlet_error *error) {
  uint64_t digest;
  moonlet_tensor *whole = NULL; /* some rows of int4 or int8 lie apart from their scales */
  if (moonlet_dtype_is_quantized(from->dtype) && !moonlet_tensor_is_contiguous(from))
    TRY(moonlet_tensor_clone(from, from->dtype, &whole, error));
  moonlet_status status = seal_write_tensor(&writer->file, &writer->stream, entry,
                                            whole ? whole : from, &digest, error);
  moonlet_tensor_release(whole);
  TRY(status);
  writer->seal += seal_share(entry, digest);
  if (checksum)
    *checksum = digest;
  return MOONLET_OK;
}

moonlet_status safetensors_finish(safetensors_writer *writer, moonlet_status status,
                                  moonlet_error *error) {
  stream_close(&writer->stream);
  if (status == MOONLET_OK)
    status = seal_write(&writer->file, sizeof(int64_t) + SEAL_OFFSET, writer->seal, error);
  return atomic_file_close(&writer->file, status, error);
}
