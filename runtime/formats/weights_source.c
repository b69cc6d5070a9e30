#include "formats/weights_source.h"

#include "formats/safetensors.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

static moonlet_status parse_gguf(weights_source *source, moonlet_error *error) {
  gguf_reader parsed;
  moonlet_status status = gguf_parse(source->file, &parsed, error);
  source->count = parsed.count;
  source->entries = parsed.entries;
  source->field_count = parsed.field_count;
  source->fields = parsed.fields;
  source->header_checksum = parsed.header_checksum;
  memcpy(source->seal, parsed.seal, sizeof parsed.seal);
  mapped_file_release(parsed.file);
  return status;
}

moonlet_status weights_source_open(const char *path, weights_source **source,
                                   moonlet_error *error) {
  weights_source *s = *source = malloc(sizeof *s);
  if (!s)
    return out_of_memory(error);
  *s = (weights_source){.references = 1, .reading = PTHREAD_MUTEX_INITIALIZER};
  if (mapped_file_open(path, &s->file, error) ||
      (gguf_recognizes(s->file) ? parse_gguf : safetensors_parse)(s, error) ||
      stream_open(&s->stream, error)) {
    weights_source_release(s);
    *source = NULL;
    return error->status;
  }
  return MOONLET_OK;
}

weights_source *weights_source_retain(weights_source *source) {
  reference_add(&source->references);
  return source;
}

void weights_source_release(weights_source *source) {
  if (!source || !reference_drop(&source->references))
    return;
  entries_free(source->entries, source->count);
  free(source->fields);
  stream_close(&source->stream);
  mapped_file_release(source->file);
  free(source);
}

typedef struct {
  const input_file *file;
  const tensor_entry *entry;
} stored_tensor;

static moonlet_status read_elements(void *context, int64_t first, void *to, int64_t count,
                                    moonlet_error *error) {
  const stored_tensor *from = context;
  return entry_read(from->file, from->entry, first, to, count, error);
}

moonlet_status weights_source_read(weights_source *source, const tensor_entry *entry,
                                   const moonlet_tensor *into, moonlet_error *error) {
  stored_tensor from = {&source->file->input, entry};
  bool quantized =
      moonlet_dtype_is_quantized(entry->dtype) || moonlet_dtype_is_quantized(into->dtype);
  if (quantized && (into->dtype != entry->dtype || into->stored.group != entry->group))
    return bad_file(error, "%s: tensor '%s' is %s, not %s", source->file->path, entry->name,
                    moonlet_dtype_names[entry->dtype], moonlet_dtype_names[into->dtype]);
  pthread_mutex_lock(&source->reading);
  moonlet_status status = stream_transfer(
      &source->stream, (transfer){into, entry->dtype, true, read_elements, &from}, error);
  pthread_mutex_unlock(&source->reading);
  TRY(mapped_file_check(source->file, error));
  return status;
}

moonlet_status weights_source_tensor(weights_source *source, const tensor_entry *entry, bool map,
                                     moonlet_tensor **tensor, moonlet_error *error) {
  if (map && entry_is_mappable(entry))
    return tensor_map(entry->dtype, &entry->shape, entry->group, source->file, entry->begin, tensor,
                      error);
  TRY(tensor_new(entry->dtype, &entry->shape, entry->group, tensor, error));
  if (weights_source_read(source, entry, *tensor, error) == MOONLET_OK)
    return MOONLET_OK;
  moonlet_tensor_release(*tensor);
  *tensor = NULL;
  return error->status;
}

typedef struct {
  const weights_source *source;
  const bool *wanted;
  uint64_t *checksums;
  atomic_int next;
} scan;

/* A first round takes the large tensors, so that the threads finish together. */
static moonlet_status scan_entries(void *context, const stream_lane *lane, worker self,
                                   moonlet_error *error) {
  enum { STAYS_IN_CACHE = 128 * 1024 };
  scan *job = context;
  int count = job->source->count;
  int64_t large = job->source->file->input.size / (8 * self.count);
  for (int turn; (turn = atomic_fetch_add(&job->next, 1)) < 2 * count;) {
    int i = turn % count;
    const tensor_entry *entry = &job->source->entries[i];
    if ((entry->end - entry->begin > large) != (turn < count) || (job->wanted && !job->wanted[i]))
      continue;
    XXH3_64bits_reset(lane->hash);
    for (int64_t at = entry->begin; at < entry->end; at += STAYS_IN_CACHE) {
      int64_t size = min64(STAYS_IN_CACHE, entry->end - at);
      TRY(input_file_read(&job->source->file->input, at, lane->buffer, size, error));
      if (job->checksums)
        lane_hash(lane, lane->buffer, size);
    }
    if (job->checksums)
      job->checksums[i] = XXH3_64bits_digest(lane->hash);
  }
  return MOONLET_OK;
}

moonlet_status weights_source_scan(weights_source *source, const bool *wanted, uint64_t *checksums,
                                   moonlet_error *error) {
  return stream_run(&source->stream, source->file->input.size, scan_entries,
                    &(scan){source, wanted, checksums}, error);
}
