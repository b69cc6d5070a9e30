/* A model's weights to and from files, by name. */
#include "base/meeting.h"
#include "formats/seal.h"
#include "graph/archive.h"
#include "moonlet/files.h"
#include "tensor/quantized.h"
#include "train/saving.h"

#include <stdio.h>
#include <unistd.h>

moonlet_status model_may_replace(const moonlet_model *model, const char *path,
                                 moonlet_error *error) {
  if (model->half_updated && access(path, F_OK) == 0)
    return invalid(error,
                   "%s: a failure left the model half updated, so it will not replace this "
                   "file; save it somewhere else",
                   path);
  return MOONLET_OK;
}

static moonlet_status save_weights(moonlet_model *model, const char *path, moonlet_error *error) {
  TRY(model_may_replace(model, path, error));
  model_make_room(model);
  json_work j = {error};
  archive_list list = {0};
  for (int i = 0; i < model->graph->weights.count; i++) {
    const graph_weight *weight = &model->graph->weights.items[i];
    archive_add(&j, &list, (archive_item){weight->parameter}, "%s", weight->name);
  }
  safetensors_writer writer;
  if (j.status == MOONLET_OK && json_check(&j, archive_write(&list, path, &writer, error)))
    json_check(&j, safetensors_finish(&writer, MOONLET_OK, error));
  archive_list_clear(&list);
  return j.status;
}

moonlet_status moonlet_model_save_weights(moonlet_model *model, const char *path,
                                          moonlet_error *error) {
  return SAVE_ONCE(path, error, save_weights(model, path, error));
}

typedef struct {
  bool strict, keep_dtype;
} load_settings;

static const option_spec load_options[] = {
    {OPTION(BOOL, load_settings, strict), .fallback = "true",
     .doc = "Refuse a file unless it and the model have the same names."},
    {OPTION(BOOL, load_settings, keep_dtype),
     .doc = "Keep 16-bit matrices as they are, and frozen."},
    {0}};

/* The first few of some names, so that three such lists fit in a message. */
typedef struct {
  int count, shown;
  char text[240];
} name_list;

static void PRINTF_LIKE(2, 3) note_name(name_list *list, const char *format, ...) {
  char entry[sizeof list->text - 2];
  va_list args;
  va_start(args, format);
  vsnprintf(entry, sizeof entry, format, args);
  va_end(args);
  size_t used = strlen(list->text);
  if (list->shown == list->count++ && used + strlen(entry) < sizeof entry)
    strcat(strcat(list->text, list->shown++ ? ", " : ""), entry);
}

static void report_names(moonlet_error *error, const char *what, const name_list *list) {
  if (list->count)
    error_append(error, "\n  %s: %s", what, list->text);
  if (list->count > list->shown)
    error_append(error, " and %d more", list->count - list->shown);
}

/* PyTorch's batch counter, and the rest of a saved folder's binary. */
static bool is_passed_over(const char *name) {
  return is_batch_counter(name) || !strncmp(name, ARCHIVE_PRIVATE, strlen(ARCHIVE_PRIVATE));
}

typedef struct {
  moonlet_model *model;
  const char *const *names; /* in the file, of each weight; may be NULL */
  load_settings settings;
  weights_source *source;
  bool *wanted; /* for each of the source's entries */
} loading;

static const char *name_in_file(const loading *l, int index) {
  return l->names ? l->names[index] : l->model->graph->weights.items[index].name;
}

static const tensor_entry *entry_for(const loading *l, int index) {
  return weights_source_find(l->source, name_in_file(l, index));
}

static moonlet_status check_fit(const loading *l, moonlet_error *error) {
  name_list missing = {0}, unexpected = {0}, mismatched = {0};
  const graph *g = l->model->graph;
  const weights_source *source = l->source;
  for (int i = 0; i < g->weights.count; i++) {
    const tensor_entry *entry = entry_for(l, i);
    const moonlet_shape *shape = &g->weights.items[i].parameter->shape;
    if (!entry) {
      note_name(&missing, "'%s'", name_in_file(l, i));
      continue;
    }
    l->wanted[entry - source->entries] = true;
    if (!moonlet_shape_equal(&entry->shape, shape))
      note_name(&mismatched, "'%s' (%s in the file, %s in the model)", entry->name,
                SHAPE_TEXT(&entry->shape), SHAPE_TEXT(shape));
  }
  for (int i = 0; i < source->count; i++)
    if (!l->wanted[i] && !is_passed_over(source->entries[i].name))
      note_name(&unexpected, "'%s'", source->entries[i].name);
  /* Even when not strict, a file that gives nothing at all is the wrong file. */
  bool lenient = !l->settings.strict && missing.count < g->weights.count;
  if (!mismatched.count && (lenient || !(missing.count || unexpected.count)))
    return MOONLET_OK;
  error_set(error, MOONLET_INVALID, "%s: its tensors do not fit the model", source->file->path);
  report_names(error, "of another shape", &mismatched);
  if (!lenient) {
    report_names(error, "missing from the file", &missing);
    report_names(error, "unexpected, not in the model", &unexpected);
  }
  return MOONLET_INVALID;
}

static bool takes_its_dtype(const loading *l, const parameter *p, const tensor_entry *entry) {
  return parameter_may_narrow(p) &&
         (moonlet_dtype_is_quantized(entry->dtype) ||
          (l->settings.keep_dtype && moonlet_dtype_is_float(entry->dtype)));
}

/* A model that has a budget, or may yet be given one, must not take in a large file at once. */
static bool is_large(const weights_source *source) {
  enum { LARGEST_READ_AT_ONCE = 8 << 20 };
  return source->fields || source->file->input.size > LARGEST_READ_AT_ONCE;
}

static bool will_be_mapped(const loading *l, const parameter *p, const tensor_entry *entry) {
  bool same = takes_its_dtype(l, p, entry) || entry->dtype == p->dtype;
  return is_large(l->source) && same && (p->frozen || entry->dtype != MOONLET_F32) &&
         parameter_could_map(p, entry) && entry->end - entry->begin >= SWAP_BLOCK;
}

/* Old values are not kept, so whatever can go wrong in reading has to show first. */
static moonlet_status try_reading(const loading *l, moonlet_error *error) {
  if (l->source->seal[0])
    return seal_verify(l->source, error);
  const graph *g = l->model->graph;
  for (int i = 0; i < g->weights.count; i++) {
    const tensor_entry *entry = entry_for(l, i);
    if (entry && will_be_mapped(l, g->weights.items[i].parameter, entry))
      l->wanted[entry - l->source->entries] = false;
  }
  return weights_source_scan(l->source, l->wanted, NULL, error);
}

/* To or from a quantized dtype, which cannot be streamed. */
static moonlet_status read_converted(parameter *p, weights_source *source,
                                     const tensor_entry *entry, moonlet_error *error) {
  moonlet_tensor *values;
  TRY(weights_source_tensor(source, entry, false, &values, error));
  moonlet_status status =
      quantized_check_values(p->dtype, values, error)
          ? error_within(error, "%s: tensor '%s'", source->file->path, entry->name)
          : parameter_assign(p, p->dtype, p->group, values, error);
  moonlet_tensor_release(values);
  return status;
}

static moonlet_status take_weight(const loading *l, parameter *p, const tensor_entry *entry,
                                  moonlet_error *error) {
  const moonlet_model *model = l->model;
  bool mapped = will_be_mapped(l, p, entry);
  TRY(parameter_set_origin(p, l->source, entry, error));
  if (takes_its_dtype(l, p, entry))
    parameter_retype(p, entry->dtype, entry->group);
  else if (moonlet_dtype_is_quantized(entry->dtype) || moonlet_dtype_is_quantized(p->dtype))
    return read_converted(p, l->source, entry, error);
  if (!mapped && (!is_large(l->source) || !parameter_may_leave(p) || p->data || p->swap ||
                  (model->compiled && !model->settings.memory)))
    return parameter_read(p, l->source, entry, error);
  parameter_defer(p, l->source, entry);
  return MOONLET_OK;
}

static moonlet_status read_weights(const loading *l, moonlet_error *error) {
  moonlet_model *model = l->model;
  const graph *g = model->graph;
  TRY(check_fit(l, error));
  TRY(try_reading(l, error));
  model_make_room(model);
  int replaced = 0;
  for (int i = 0; i < g->weights.count; i++) {
    const tensor_entry *entry = entry_for(l, i);
    if (entry && take_weight(l, g->weights.items[i].parameter, entry, error)) {
      model->half_updated = true;
      error_append(error, "; some weights have been replaced already");
      return error->status;
    }
    replaced += entry != NULL;
  }
  model->half_updated &= replaced < g->weights.count;
  return MOONLET_OK;
}

moonlet_status moonlet_model_load_weights_as(moonlet_model *model, const char *path,
                                             const char *const *names,
                                             const moonlet_option *options, moonlet_error *error) {
  loading l = {model, names};
  TRY(options_parse(load_options, options, &l.settings, error));
  TRY(weights_source_open(path, &l.source, error));
  l.wanted = NEW_ARRAY(bool, l.source->count);
  moonlet_status status = l.wanted ? read_weights(&l, error) : out_of_memory(error);
  free(l.wanted);
  weights_source_release(l.source);
  return status;
}

moonlet_status moonlet_model_load_weights(moonlet_model *model, const char *path,
                                          const moonlet_option *options, moonlet_error *error) {
  return moonlet_model_load_weights_as(model, path, NULL, options, error);
}
