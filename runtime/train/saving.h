/* What the files that save and load models share. */
#ifndef TRAIN_SAVING_H
#define TRAIN_SAVING_H

#include "graph/graph_json.h"
#include "train/model.h"

/* Fails if the model is half updated and `path` exists. */
moonlet_status model_may_replace(const moonlet_model *model, const char *path,
                                 moonlet_error *error);

typedef struct {
  const char *name, *noun;          /* in the file, and in messages */
  const char *description, *prefix; /* the JSON file, and how the binary's name starts */
} folder_format;

typedef struct folder_contents {
  const folder_format *format;
  moonlet_model *model;
  void (*put)(graph_writer *w, cJSON *root, const struct folder_contents *contents);
  void *context;
} folder_contents;

moonlet_status folder_save(const folder_contents *contents, const char *folder,
                           moonlet_error *error);
/* Removes the binaries that a broken save left. A save does so itself. */
moonlet_status folder_tidy(const folder_format *format, const char *folder, moonlet_error *error);
/* The checked description, which the caller deletes. */
cJSON *folder_read(json_work *j, const folder_format *format, const char *folder);
/* Takes the binary's index out of `root`. If it gives true, the archive must be closed. */
bool folder_open_binary(json_work *j, const folder_format *format, const char *folder, cJSON *root,
                        bool budgeted, archive *tensors);
/* The status of reading. An error that lies in the description gets that file's name. */
moonlet_status folder_blame(const json_work *j, const folder_format *format, const char *folder);

/* The list "losses". */
void losses_to_json(graph_writer *w, cJSON *root, const moonlet_model *model);
/* Its kind, options and schedule. */
void optimizer_settings_to_json(json_work *j, cJSON *to, const moonlet_optimizer *optimizer);
/* A new optimizer with those, or NULL after a failure. */
moonlet_optimizer *optimizer_settings_from_json(json_work *j, const cJSON *from);
/* Whether it holds a function, which was not saved. */
bool schedule_json_has_function(const cJSON *schedule);
/* The optimizer and its state, the gathered gradients, the seed and the counts. */
void training_to_json(graph_writer *w, cJSON *root, const moonlet_model *model);
/* Into a model that is compiled as the saved one was. */
void training_from_json(graph_reader *r, const cJSON *root, moonlet_model *model);

/* Everything but the file's own members: format, version, checksums and tensor index. */
void model_to_json(graph_writer *w, cJSON *root, const moonlet_model *model);
/* Whether the model would be loaded with a memory budget. */
bool model_json_has_budget(json_work *j, const cJSON *root, const moonlet_option *options);
/* `options` override the saved compile options. The caller releases the model, even if it fails. */
void model_from_json(graph_reader *r, const cJSON *root, const moonlet_option *options,
                     moonlet_model **model);

#endif
