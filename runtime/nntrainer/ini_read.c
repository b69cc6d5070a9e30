/* What an INI file's sections mean. */
#include "nntrainer/ini.h"

#include "base/file.h"
#include "base/letters.h"
#include "base/options.h"
#include "kernels/integers.h"
#include "nntrainer/network.h"

#include <stdio.h>

enum { MAX_TEXT = 4 << 20, MAX_LAYERS = 4096, MAX_DEPTH = 16 };

#define KEYS(...) ((const char *const[]){__VA_ARGS__, NULL})

const char *const ini_source_sections[NN_MODES] = {"train_set", "valid_set", "test_set"};

static const char *const old_optimizer_keys[] = {
    "learning_rate", "decay_rate", "decay_steps", "beta1", "beta2", "epsilon", NULL};

typedef struct {
  nn_description *description;
  char folder[PATH_MAX]; /* the outermost file's, which serves its backbones too */
  int64_t allowance;
  const char *open_files[MAX_DEPTH];
  int depth;
  bool has_twins, twinned[MAX_LAYERS]; /* a later layer came with the same name */
  moonlet_error *error;
} reading;

bool ini_is_reserved(const char *name) {
  return nn_is_among(name, KEYS("model", "optimizer", "learningratescheduler", "dataset",
                                ini_source_sections[NN_TRAIN], ini_source_sections[NN_VALID],
                                ini_source_sections[NN_TEST]));
}

static bool is_named_ini(const char *path) {
  const char *extension = strrchr(path, '.');
  return extension && same_letters(extension, ".ini");
}

static moonlet_status beside_ini(const reading *r, const char *name, char path[PATH_MAX]) {
  return path_join(path, *name == '/' ? "" : r->folder, name, r->error);
}

/* Sets each entry but for those that are `passed_over`. */
static moonlet_status set_entries(const reading *r, const ini_file *file,
                                  const ini_section *section, const char *const *passed_over,
                                  nn_properties *properties, const nn_rule *const *tables) {
  for (int i = 0; i < section->entries.count; i++) {
    const ini_entry *entry = &section->entries.items[i];
    if (!nn_is_among(entry->key, passed_over) &&
        nn_properties_set(properties, tables, entry->key, entry->value, r->error))
      return ini_locate(file, section, entry, r->error);
  }
  return MOONLET_OK;
}

static moonlet_status missing(const reading *r, const ini_file *file, const ini_section *section,
                              const char *key) {
  error_set(r->error, MOONLET_INVALID, "the key '%s' is required", key);
  ini_locate(file, section, NULL, r->error);
  return MOONLET_INVALID;
}

typedef moonlet_status (*kind_finder)(const char *keyword, const nn_kind **kind,
                                      moonlet_error *error);

static moonlet_status new_part(const reading *r, const ini_file *file, const ini_section *section,
                               const ini_entry *type, kind_finder find, nn_part **part) {
  const nn_kind *kind;
  if (find(type->value, &kind, r->error) == MOONLET_OK)
    return nn_part_new(kind, part, r->error);
  error_within(r->error, "%s", type->key);
  return ini_locate(file, section, type, r->error);
}

/* `usual` is its type if it names none, and may be NULL. */
static moonlet_status read_part(const reading *r, const ini_file *file, const ini_section *section,
                                kind_finder find, const char *usual, nn_part **part) {
  const ini_entry *type = ini_find(section, "type"), fallback = {"type", usual};
  if (!type && !usual)
    return missing(r, file, section, "type");
  TRY(new_part(r, file, section, type ? type : &fallback, find, part));
  return set_entries(r, file, section, KEYS("type"), &(*part)->properties, (*part)->kind->tables);
}

static moonlet_status read_settings(const reading *r, const ini_file *file,
                                    const ini_section *model) {
  char path[PATH_MAX];
  for (int i = 0; i < model->entries.count; i++) {
    const ini_entry *entry = &model->entries.items[i];
    if (nn_is_among(entry->key, KEYS("type", "tensor_type", "tensor_format", "optimizer")) ||
        nn_is_among(entry->key, old_optimizer_keys))
      continue;
    bool beside = !strcmp(entry->key, "save_path");
    if ((beside && beside_ini(r, entry->value, path)) ||
        nn_description_set(r->description, entry->key, beside ? path : entry->value, r->error))
      return ini_locate(file, model, entry, r->error);
  }
  return MOONLET_OK;
}

static moonlet_status read_old_optimizer(const reading *r, const ini_file *file,
                                         const ini_section *model, const ini_entry *type) {
  TRY(new_part(r, file, model, type, nn_optimizer_kind, &r->description->optimizer));
  for (const char *const *key = old_optimizer_keys; *key; key++) {
    const ini_entry *entry = ini_find(model, *key);
    if (entry && nn_part_set(r->description->optimizer, *key, entry->value, r->error))
      return ini_locate(file, model, entry, r->error);
  }
  return MOONLET_OK;
}

static moonlet_status read_optimizer(const reading *r, const ini_file *file,
                                     const ini_section *model) {
  const ini_entry *old = ini_find(model, "optimizer");
  const ini_section *optimizer = ini_find_section(file, "optimizer"),
                    *scheduler = ini_find_section(file, "learningratescheduler");
  if (old && optimizer) {
    error_set(r->error, MOONLET_INVALID, "optimizer: [Optimizer], on line %d, gives one too",
              optimizer->line);
    return ini_locate(file, model, old, r->error);
  }
  if (!optimizer)
    return old ? read_old_optimizer(r, file, model, old) : MOONLET_OK;
  TRY(read_part(r, file, optimizer, nn_optimizer_kind, "adam", &r->description->optimizer));
  if (scheduler)
    TRY(read_part(r, file, scheduler, nn_scheduler_kind, NULL, &r->description->scheduler));
  return MOONLET_OK;
}

static moonlet_status set_old_source(const reading *r, const ini_entry *entry) {
  static const char *const keys[] = {"traindata",  "validdata",   "testdata",
                                     "buffersize", "buffer_size", "labeldata"};
  char path[PATH_MAX];
  for (int mode = 0; mode < NN_MODES; mode++)
    if (!strcmp(entry->key, keys[mode])) {
      TRY(beside_ini(r, entry->value, path));
      return nn_properties_set(&r->description->sources[mode].properties,
                               NN_TABLES(nn_source_rules), "path", path, r->error);
    }
  if (nn_is_among(entry->key, KEYS("buffersize", "buffer_size")))
    return nn_properties_set(&r->description->sources[NN_TRAIN].properties,
                             NN_TABLES(nn_source_rules), "buffer_size", entry->value, r->error);
  return strcmp(entry->key, "labeldata")
             ? fail_unknown(r->error, "key", entry->key, keys, COUNT_OF(keys))
             : MOONLET_OK;
}

static moonlet_status read_old_sources(const reading *r, const ini_file *file,
                                       const ini_section *section) {
  for (int i = 0; i < section->entries.count; i++)
    if (set_old_source(r, &section->entries.items[i]))
      return ini_locate(file, section, &section->entries.items[i], r->error);
  return ini_find(section, "traindata") ? MOONLET_OK : missing(r, file, section, "TrainData");
}

static moonlet_status read_source(const reading *r, const ini_file *file,
                                  const ini_section *section, nn_source *source) {
  const ini_entry *type = ini_find(section, "type");
  if (!type)
    return missing(r, file, section, "type");
  if (!same_letters(type->value, "file")) {
    error_set(r->error, MOONLET_INVALID, "type: must be 'file', got '%.80s'", type->value);
    return ini_locate(file, section, type, r->error);
  }
  TRY(set_entries(r, file, section, KEYS("type"), &source->properties, NN_TABLES(nn_source_rules)));
  return ini_find(section, "path") ? MOONLET_OK : missing(r, file, section, "path");
}

static moonlet_status read_sources(const reading *r, const ini_file *file) {
  const ini_section *section = ini_find_section(file, "dataset");
  if (section)
    TRY(read_old_sources(r, file, section));
  for (int mode = 0; mode < NN_MODES; mode++)
    if ((section = ini_find_section(file, ini_source_sections[mode])))
      TRY(read_source(r, file, section, &r->description->sources[mode]));
  return MOONLET_OK;
}

/* NNTrainer would quietly link to the first layer of that name, in another copy of a backbone. */
static moonlet_status check_links(const reading *r, const nn_part *layer) {
  nn_link link[NN_LIST_SIZE];
  int count = r->has_twins ? nn_links(&layer->properties, "input_layers", link, NN_LIST_SIZE) : 0;
  for (int i = 0; i < count; i++) {
    int index = nn_description_find(r->description, link[i].name);
    if (index >= 0 && r->twinned[index])
      return invalid(r->error, "input_layers: backbones have brought two layers named '%s'",
                     link[i].name);
  }
  return MOONLET_OK;
}

/* A backbone may be used twice, so a name that is taken gets a number. */
static moonlet_status add_layer(reading *r, nn_part *layer, const char *name) {
  if (r->description->layers.count == MAX_LAYERS)
    return bad_file(r->error, "a model may have at most %d layers", MAX_LAYERS);
  TRY(check_links(r, layer));
  TRY(nn_part_set(layer, "name", name, r->error));
  int twin = nn_description_find(r->description, name);
  if (twin >= 0) {
    char numbered[2 * NN_NAME_SIZE];
    r->has_twins = r->twinned[twin] = true;
    do
      snprintf(numbered, sizeof numbered, "%s%d", name, r->description->unnamed++);
    while (nn_description_find(r->description, numbered) >= 0);
    TRY(nn_part_set(layer, "name", numbered, r->error));
  }
  return nn_description_add(r->description, layer, r->error);
}

static moonlet_status read_layer(reading *r, const ini_file *file, const ini_section *section) {
  nn_part *layer = NULL;
  moonlet_status status = read_part(r, file, section, nn_layer_kind, NULL, &layer);
  if (status == MOONLET_OK && add_layer(r, layer, section->name))
    status = ini_locate(file, section, NULL, r->error);
  if (status != MOONLET_OK)
    nn_part_free(layer);
  return status;
}

static moonlet_status read_file(reading *r, const char *path);

static moonlet_status splice(reading *r, const char *name) {
  char path[PATH_MAX];
  if (!is_named_ini(name))
    return fail(r->error, MOONLET_UNSUPPORTED,
                "'%.200s' needs TFLite or NNStreamer; Moonlet takes only .ini backbones", name);
  TRY(beside_ini(r, name, path));
  for (int i = 0; i < r->depth; i++)
    if (!strcmp(r->open_files[i], path))
      return bad_file(r->error, "'%.200s' would contain itself", name);
  if (r->depth == MAX_DEPTH)
    return bad_file(r->error, "files may be nested at most %d deep", MAX_DEPTH);
  return read_file(r, path);
}

static moonlet_status read_backbone(reading *r, const ini_file *file, const ini_section *section,
                                    const ini_entry *backbone) {
  int first = r->description->layers.count;
  if (splice(r, backbone->value)) {
    /* Every place on a long way there would leave no room for the cause. */
    if (strlen(r->error->text) > MOONLET_ERROR_SIZE / 2)
      return r->error->status;
    error_within(r->error, "backbone");
    return ini_locate(file, section, backbone, r->error);
  }
  const ini_entry *trainable = ini_find(section, "trainable");
  for (int i = first; i < r->description->layers.count; i++)
    if (nn_part_set(r->description->layers.items[i], "trainable",
                    trainable ? trainable->value : "true", r->error))
      return ini_locate(file, section, trainable, r->error);
  return MOONLET_OK;
}

static moonlet_status read_layers(reading *r, const ini_file *file) {
  int before = r->description->layers.count;
  for (int i = 0; i < file->sections.count; i++) {
    const ini_section *section = file->sections.items[i];
    const ini_entry *backbone = ini_find(section, "backbone");
    if (!ini_is_reserved(section->name))
      TRY(backbone ? read_backbone(r, file, section, backbone) : read_layer(r, file, section));
  }
  if (r->description->layers.count == before)
    return invalid(r->error, "%.400s: it has no layers", file->path);
  return MOONLET_OK;
}

static moonlet_status read_model(reading *r, const ini_file *file) {
  const ini_section *model = ini_find_section(file, "model");
  if (!model)
    return invalid(r->error, "%.400s: it has no [Model] section", file->path);
  TRY(read_settings(r, file, model));
  TRY(read_optimizer(r, file, model));
  TRY(read_sources(r, file));
  return read_layers(r, file);
}

/* Of a backbone, only the layers count. */
static moonlet_status read_file(reading *r, const char *path) {
  ini_file file;
  r->open_files[r->depth++] = path;
  moonlet_status status = ini_open(path, &r->allowance, &file, r->error);
  if (status == MOONLET_OK) {
    ini_respell(&file);
    status = r->depth == 1 ? read_model(r, &file) : read_layers(r, &file);
  }
  ini_close(&file);
  r->depth--;
  return status;
}

moonlet_status nn_ini_read(const char *path, nn_description *description, moonlet_error *error) {
  reading r = {.description = description, .allowance = MAX_TEXT, .error = error};
  if (!is_named_ini(path))
    return invalid(error, "%.400s: the name of a model's file must end in .ini", path);
  if (!realpath(path, r.folder))
    return fail_file(error, path, "open");
  strrchr(r.folder, '/')[1] = 0;
  moonlet_status status = read_file(&r, path);
  if (status != MOONLET_OK)
    nn_description_free(description);
  return status;
}
