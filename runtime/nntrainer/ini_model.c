/* An INI file's model, for callers of moonlet.h. */
#include "moonlet/nntrainer_files.h"

#include "base/options.h"
#include "nntrainer/bin.h"
#include "nntrainer/compile.h"
#include "nntrainer/dat.h"
#include "nntrainer/ini.h"
#include "train/model.h"

struct moonlet_ini {
  nn_description description;
  nn_network *network;
};

typedef struct {
  bool resume;
} load_settings;

static const option_spec load_options[] = {{OPTION(BOOL, load_settings, resume)}, {0}};

static moonlet_status compile(const moonlet_ini *ini, const char *path,
                              const moonlet_option *options, moonlet_error *error) {
  return nn_compile(&ini->description, ini->network, options, error)
             ? error_within(error, "%s", path)
             : MOONLET_OK;
}

/* `for_compiling` has room for all of the options. */
static moonlet_status load(moonlet_ini *ini, const char *path, const char *bin,
                           const moonlet_option *options, moonlet_option *for_compiling,
                           uint64_t seed, moonlet_error *error) {
  TRY(nn_ini_read(path, &ini->description, error));
  load_settings settings;
  const option_target targets[] = {{load_options, &settings},
                                   {moonlet_compile_options(), &(compile_settings){0}}};
  TRY(options_parse_into(targets, COUNT_OF(targets), options, error));
  if (!options_find(options, "resume"))
    settings.resume = nn_bool(&ini->description.settings, "continue_train", false);
  for (moonlet_option *next = for_compiling; options && options->name; options++)
    if (strcmp(options->name, "resume") != 0)
      *next++ = *options;

  if (nn_network_new(&ini->description, seed, &ini->network, error))
    return error_within(error, "%s", path);
  if (bin)
    TRY(nn_bin_expect(ini->network, bin, error));
  /* First, so that a budget holds while the weights come in. */
  TRY(compile(ini, path, for_compiling, error));
  if (!bin)
    return MOONLET_OK;
  nn_position position;
  TRY(nn_bin_read(ini->network, bin, &position, error));
  if (!settings.resume)
    return compile(ini, path, for_compiling, error);
  ini->network->model->epochs = position.epoch;
  ini->network->model->steps = position.iteration;
  return MOONLET_OK;
}

moonlet_status moonlet_ini_load(const char *path, const char *bin, const moonlet_option *options,
                                uint64_t seed, moonlet_ini **ini, moonlet_error *error) {
  int count = 0;
  while (options && options[count].name)
    count++;
  moonlet_option *for_compiling = NEW_ARRAY(moonlet_option, count);
  *ini = calloc(1, sizeof **ini);
  moonlet_status status = *ini && for_compiling
                              ? load(*ini, path, bin, options, for_compiling, seed, error)
                              : out_of_memory(error);
  free(for_compiling);
  if (status != MOONLET_OK) {
    moonlet_ini_release(*ini);
    *ini = NULL;
  }
  return status;
}

void moonlet_ini_release(moonlet_ini *ini) {
  if (!ini)
    return;
  nn_network_free(ini->network);
  nn_description_free(&ini->description);
  free(ini);
}

moonlet_model *moonlet_ini_model(const moonlet_ini *ini) {
  return ini->network->model;
}

moonlet_ini_settings moonlet_ini_get_settings(const moonlet_ini *ini) {
  const nn_properties *settings = &ini->description.settings;
  const nn_source *sources = ini->description.sources;
  return (moonlet_ini_settings){.epochs = nn_int(settings, "epochs", 1),
                                .finished_epochs = ini->network->model->epochs,
                                .continue_train = nn_bool(settings, "continue_train", false),
                                .save_path = nn_text(settings, "save_path"),
                                .save_best_path = nn_text(settings, "save_best_path"),
                                .train = nn_text(&sources[NN_TRAIN].properties, "path"),
                                .valid = nn_text(&sources[NN_VALID].properties, "path"),
                                .test = nn_text(&sources[NN_TEST].properties, "path")};
}

moonlet_status moonlet_ini_open_data(const moonlet_ini *ini, const char *path,
                                     moonlet_dataset **data, moonlet_error *error) {
  return nn_dat_open(ini->network, path, data, error);
}

moonlet_status moonlet_ini_save_weights(const moonlet_ini *ini, const char *path, bool with_state,
                                        moonlet_error *error) {
  const moonlet_model *model = ini->network->model;
  nn_position position = {(uint32_t)model->epochs,
                          model->optimizer ? (uint32_t)model->optimizer->updates : 0};
  return nn_bin_write(ini->network, path, position, with_state, error);
}

moonlet_status moonlet_ini_save(const moonlet_ini *ini, const char *path, const char *weights,
                                moonlet_error *error) {
  return nn_ini_write(&ini->description, path, weights, error);
}
