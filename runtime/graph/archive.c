#include "graph/archive.h"

#include "formats/seal.h"

#include <stdio.h>
#include <xxhash.h>

const char *archive_add(json_work *j, archive_list *list, archive_item item, const char *format,
                        ...) {
  const moonlet_tensor *t = item.tensor;
  const parameter *p = item.parameter;
  tensor_entry entry = t ? (tensor_entry){NULL, t->dtype, t->layout.shape, t->stored.group}
                         : (tensor_entry){NULL, p->dtype, p->shape, p->group};
  va_list args;
  va_start(args, format);
  bool named = vasprintf(&entry.name, format, args) >= 0;
  va_end(args);
  if (named && LIST_PUSH(list->items, item) && LIST_PUSH(list->entries, entry))
    return entry.name;
  if (named)
    free(entry.name);
  json_allocated(j, false);
  return "";
}

void archive_list_clear(archive_list *list) {
  for (int i = 0; i < list->entries.count; i++)
    free(list->entries.items[i].name);
  free(list->entries.items);
  free(list->items.items);
}

/* Keeps the first of two failures. */
static moonlet_status close_after(moonlet_status status, parameter *p, parameter_access access,
                                  moonlet_error *error) {
  if (status == MOONLET_OK)
    return parameter_close(p, access, error);
  parameter_close(p, access, &(moonlet_error){0});
  return status;
}

static moonlet_status write_item(safetensors_writer *writer, const tensor_entry *entry,
                                 archive_item *item, moonlet_error *error) {
  if (item->tensor)
    return safetensors_write(writer, entry, item->tensor, &item->checksum, error);
  moonlet_tensor view;
  TRY(parameter_open(item->parameter, PARAMETER_READ, &view, error));
  return close_after(safetensors_write(writer, entry, &view, &item->checksum, error),
                     item->parameter, PARAMETER_READ, error);
}

moonlet_status archive_write(archive_list *list, const char *path, safetensors_writer *writer,
                             moonlet_error *error) {
  TRY(safetensors_begin(path, list->entries.items, list->entries.count, NULL, writer, error));
  for (int i = 0; i < list->entries.count; i++) {
    moonlet_status status =
        write_item(writer, &list->entries.items[i], &list->items.items[i], error);
    if (status != MOONLET_OK)
      return safetensors_finish(writer, status, error);
  }
  return MOONLET_OK;
}

void archive_put_index(json_work *j, cJSON *index, const archive_list *list) {
  for (int i = 0; i < list->entries.count; i++) {
    const tensor_entry *entry = &list->entries.items[i];
    cJSON *item = json_put_object(j, index, entry->name);
    json_put_text(j, item, "dtype", moonlet_dtype_names[entry->dtype]);
    json_put_integers(j, item, "shape", entry->shape.dims, entry->shape.rank);
    json_put_bits(j, item, "checksum", list->items.items[i].checksum);
    json_fold(j, index, item);
  }
}

moonlet_status parameter_read(parameter *p, weights_source *source, const tensor_entry *entry,
                              moonlet_error *error) {
  moonlet_tensor view;
  TRY(parameter_open(p, PARAMETER_OVERWRITE, &view, error));
  return close_after(weights_source_read(source, entry, &view, error), p, PARAMETER_OVERWRITE,
                     error);
}

moonlet_status parameter_set_origin(parameter *p, const weights_source *source,
                                    const tensor_entry *entry, moonlet_error *error) {
  char start[256];
  int64_t size = min64(sizeof start, entry->end - entry->begin);
  TRY(input_file_read(&source->file->input, entry->begin, start, size, error));
  p->origin = XXH3_64bits(start, (size_t)size);
  return MOONLET_OK;
}

/* For a call whose error names the binary. */
static bool blame(json_work *j, moonlet_status status) {
  j->blameless |= status != MOONLET_OK;
  return json_check(j, status);
}

static const tensor_entry *find_entry(json_work *j, const archive *a, const char *name) {
  const tensor_entry *entry = j->status == MOONLET_OK ? weights_source_find(a->source, name) : NULL;
  if (!entry)
    json_fail(j, "the binary has no tensor '%s'", name);
  return entry;
}

static void verify_tensors(json_work *j, const archive *a, const cJSON *index) {
  weights_source *source = a->source;
  uint64_t *checksums = NEW_ARRAY(uint64_t, source->count);
  if (!checksums) {
    json_allocated(j, false);
    return;
  }
  blame(j, weights_source_scan(source, NULL, checksums, j->error));
  JSON_EACH (j, item, index) {
    uint64_t stated = json_bits(j, item, "checksum");
    const tensor_entry *entry = find_entry(j, a, item->string);
    if (entry && checksums[entry - source->entries] != stated)
      blame(j, bad_file(j->error, "%s: tensor '%s' is damaged: its checksum does not match",
                        source->file->path, entry->name));
  }
  if (j->status == MOONLET_OK)
    blame(j, seal_check(source, checksums, j->error));
  free(checksums);
}

void archive_open(json_work *j, archive *a, const char *path, uint64_t header_checksum,
                  const cJSON *index, bool budgeted) {
  *a = (archive){.budgeted = budgeted};
  if (!blame(j, weights_source_open(path, &a->source, j->error)))
    return;
  if (a->source->header_checksum != header_checksum)
    blame(j, bad_file(j->error, "%s: its header is damaged, or from another save", path));
  else
    verify_tensors(j, a, index);
}

void archive_close(archive *a) {
  weights_source_release(a->source);
}

static const tensor_entry *find_shaped(json_work *j, const archive *a, const char *name,
                                       const moonlet_shape *shape) {
  const tensor_entry *entry = find_entry(j, a, name);
  if (!entry || moonlet_shape_equal(&entry->shape, shape))
    return entry;
  json_fail(j, "tensor '%s' is %s, not %s", name, SHAPE_TEXT(&entry->shape), SHAPE_TEXT(shape));
  return NULL;
}

/* A model that is loaded only to predict never needs its optimizer's moments. */
static bool can_wait(const archive *a, const parameter *p) {
  enum { WORTH_KEEPING_OPEN = 2 << 20 };
  return !a->in_place && parameter_may_leave(p) &&
         (a->budgeted ||
          (p->role == PARAMETER_MOMENT && a->source->file->input.size > WORTH_KEEPING_OPEN));
}

void archive_get_parameter(json_work *j, archive *a, const char *name, parameter *p) {
  const tensor_entry *entry = find_shaped(j, a, name, &p->shape);
  if (entry && parameter_may_narrow(p) && !entry->widen &&
      (moonlet_dtype_is_float(entry->dtype) || moonlet_dtype_is_quantized(entry->dtype)))
    parameter_retype(p, entry->dtype, entry->group);
  if (entry && !a->in_place && p->role == PARAMETER_WEIGHT &&
      !blame(j, parameter_set_origin(p, a->source, entry, j->error)))
    return;
  if (entry && can_wait(a, p))
    parameter_defer(p, a->source, entry);
  else if (entry)
    blame(j, parameter_read(p, a->source, entry, j->error));
}

void archive_fill_tensor(json_work *j, archive *a, const char *name, const moonlet_tensor *into) {
  const tensor_entry *entry = find_shaped(j, a, name, &into->layout.shape);
  if (entry)
    blame(j, weights_source_read(a->source, entry, into, j->error));
}

moonlet_tensor *archive_get_tensor(json_work *j, archive *a, const char *name) {
  const tensor_entry *entry = find_entry(j, a, name);
  moonlet_tensor *tensor = NULL;
  if (entry)
    blame(j, weights_source_tensor(a->source, entry, false, &tensor, j->error));
  return tensor;
}
