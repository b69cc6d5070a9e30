/* A model's weights to and from safetensors, by name. */
#include "graph/archive.h"
#include "moonlet/files.h"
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

moonlet_status moonlet_model_save_weights(moonlet_model *model, const char *path,
                                          moonlet_error *error) {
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

typedef struct {
  bool strict;
} load_settings;

static const option_spec load_options[] = {
    {OPTION(BOOL, load_settings, strict), .fallback = "true",
     .doc = "Refuse a file unless it and the model have the same names."},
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

static moonlet_status check_fit(const moonlet_model *model, const safetensors_reader *reader,
                                bool strict, moonlet_error *error) {
  name_list missing = {0}, unexpected = {0}, mismatched = {0};
  const graph *g = model->graph;
  for (const graph_weight *w = g->weights.items; w != g->weights.items + g->weights.count; w++) {
    const safetensors_entry *entry = safetensors_find(reader, w->name);
    if (!entry)
      note_name(&missing, "'%s'", w->name);
    else if (!moonlet_shape_equal(&entry->shape, &w->parameter->shape))
      note_name(&mismatched, "'%s' (%s in the file, %s in the model)", w->name,
                SHAPE_TEXT(&entry->shape), SHAPE_TEXT(&w->parameter->shape));
  }
  for (int i = 0; i < reader->count; i++) {
    const char *name = reader->entries[i].name;
    if (model_find_weight(model, name) == NOT_FOUND && !is_passed_over(name))
      note_name(&unexpected, "'%s'", name);
  }
  /* Even when not strict, a file that gives nothing at all is the wrong file. */
  bool lenient = !strict && missing.count < g->weights.count;
  if (!mismatched.count && (lenient || !(missing.count || unexpected.count)))
    return MOONLET_OK;
  error_set(error, MOONLET_INVALID, "%s: its tensors do not fit the model", reader->file.path);
  report_names(error, "of another shape", &mismatched);
  if (!lenient) {
    report_names(error, "missing from the file", &missing);
    report_names(error, "unexpected, not in the model", &unexpected);
  }
  return MOONLET_INVALID;
}

/* Old values are not kept, so whatever can go wrong in reading has to show first. */
static moonlet_status try_reading(const moonlet_model *model, safetensors_reader *reader,
                                  moonlet_error *error) {
  bool *wanted = NEW_ARRAY(bool, reader->count);
  if (!wanted)
    return out_of_memory(error);
  for (int i = 0; i < reader->count; i++)
    wanted[i] = model_find_weight(model, reader->entries[i].name) != NOT_FOUND;
  moonlet_status status = safetensors_scan(reader, wanted, NULL, error);
  free(wanted);
  return status;
}

/* A model that has a budget, or may yet be given one, must not take in a large file at once. */
static moonlet_status take_weight(const moonlet_model *model, parameter *p, weights_source *source,
                                  const safetensors_entry *entry, moonlet_error *error) {
  enum { LARGEST_READ_AT_ONCE = 8 << 20 };
  if (source->reader.file.size <= LARGEST_READ_AT_ONCE || !parameter_may_leave(p) || p->data ||
      p->swap || (model->compiled && !model->settings.memory))
    return parameter_read(p, source, entry, error);
  parameter_defer(p, source, entry);
  return MOONLET_OK;
}

static moonlet_status read_weights(moonlet_model *model, weights_source *source,
                                   moonlet_error *error) {
  const graph *g = model->graph;
  safetensors_reader *reader = &source->reader;
  TRY(try_reading(model, reader, error));
  model_make_room(model);
  int replaced = 0;
  for (int i = 0; i < g->weights.count; i++) {
    const safetensors_entry *entry = safetensors_find(reader, g->weights.items[i].name);
    if (entry && take_weight(model, g->weights.items[i].parameter, source, entry, error)) {
      model->half_updated = true;
      error_append(error, "; some weights have been replaced already");
      return error->status;
    }
    replaced += entry != NULL;
  }
  model->half_updated &= replaced < g->weights.count;
  return MOONLET_OK;
}

moonlet_status moonlet_model_load_weights(moonlet_model *model, const char *path,
                                          const moonlet_option *options, moonlet_error *error) {
  load_settings settings;
  TRY(options_parse(load_options, options, &settings, error));
  weights_source *source;
  TRY(weights_source_open(path, &source, error));
  moonlet_status status = check_fit(model, &source->reader, settings.strict, error);
  if (status == MOONLET_OK)
    status = read_weights(model, source, error);
  weights_source_release(source);
  return status;
}
