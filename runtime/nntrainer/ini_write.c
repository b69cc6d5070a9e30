/* A description as an INI file. */
#include "nntrainer/ini.h"

#include "base/file.h"
#include "base/text_stream.h"
#include "moonlet/files.h"

#include <stdio.h>

static moonlet_status put_entry(FILE *out, const char *key, const char *value,
                                moonlet_error *error) {
  const char *quote = !strpbrk(value, "#;\\'\" \t") ? "" : strchr(value, '"') ? "'" : "\"";
  if (strpbrk(value, "\r\n") || (*quote && strchr(value, *quote)))
    return invalid(error, "%s: an INI file cannot hold a line break, or both kinds of quote", key);
  fprintf(out, "%s = %s%s%s\n", key, quote, value, quote);
  return MOONLET_OK;
}

static moonlet_status put_properties(FILE *out, const nn_properties *properties,
                                     const char *left_out, moonlet_error *error) {
  for (int i = 0; i < properties->count; i++)
    if (strcmp(properties->items[i].key, left_out) != 0)
      TRY(put_entry(out, properties->items[i].key, properties->items[i].value, error));
  return MOONLET_OK;
}

static moonlet_status put_section(FILE *out, const char *name, const char *type,
                                  const nn_properties *properties, moonlet_error *error) {
  fprintf(out, "\n[%s]\ntype = %s\n", name, type);
  return put_properties(out, properties, "name", error);
}

/* The absolute path of a file, which need not exist, but whose folder must. */
static moonlet_status resolve(const char *path, char whole[PATH_MAX], moonlet_error *error) {
  char folder[PATH_MAX], real[PATH_MAX];
  const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
  snprintf(folder, sizeof folder, "%.*s.", (int)(name - path), path);
  if (!realpath(folder, real))
    return fail_file(error, path, "find its folder");
  return path_join(whole, real, name, error);
}

/* Here it starts from the working directory, but in a file from that file's folder. */
static moonlet_status put_save_path(FILE *out, const char *weights, const char *ini,
                                    moonlet_error *error) {
  char whole[PATH_MAX], whole_ini[PATH_MAX];
  TRY(resolve(ini, whole_ini, error));
  TRY(*weights == '/' ? path_join(whole, "", weights, error) : resolve(weights, whole, error));
  size_t folder = (size_t)(strrchr(whole_ini, '/') + 1 - whole_ini);
  return put_entry(out, "save_path", whole + (strncmp(whole, whole_ini, folder) ? 0 : folder),
                   error);
}

static moonlet_status put_layer(FILE *out, const nn_part *layer, moonlet_error *error) {
  const char *name = nn_text(&layer->properties, "name");
  if (ini_is_reserved(name))
    return invalid(error, "a layer cannot be named '%s' in an INI file", name);
  return put_section(out, name, layer->kind->keyword, &layer->properties, error);
}

static moonlet_status put_description(FILE *out, const nn_description *d, const char *path,
                                      const char *weights, moonlet_error *error) {
  fputs("[Model]\ntype = NeuralNetwork\n", out);
  TRY(put_properties(out, &d->settings, "save_path", error));
  if (weights)
    TRY(put_save_path(out, weights, path, error));
  if (d->optimizer)
    TRY(put_section(out, "Optimizer", d->optimizer->kind->keyword, &d->optimizer->properties,
                    error));
  if (d->scheduler)
    TRY(put_section(out, "LearningRateScheduler", d->scheduler->kind->keyword,
                    &d->scheduler->properties, error));
  for (int mode = 0; mode < NN_MODES; mode++)
    if (nn_source_exists(&d->sources[mode]) && !d->sources[mode].generator)
      TRY(put_section(out, ini_source_sections[mode], "file", &d->sources[mode].properties, error));
  for (int i = 0; i < d->layers.count; i++)
    TRY(put_layer(out, d->layers.items[i], error));
  return MOONLET_OK;
}

moonlet_status nn_ini_write(const nn_description *description, const char *path,
                            const char *weights, moonlet_error *error) {
  text_stream ini;
  TRY(text_stream_open(&ini, error));
  moonlet_status status =
      put_description(ini.out, description, path,
                      weights ? weights : nn_text(&description->settings, "save_path"), error);
  TRY(text_stream_close(&ini, error));
  if (status == MOONLET_OK)
    status = moonlet_write_bytes(path, ini.text, ini.size, error);
  free(ini.text);
  return status;
}
