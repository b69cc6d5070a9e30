/* What the files that save and load models share. */
#ifndef TRAIN_SAVING_H
#define TRAIN_SAVING_H

#include "graph/graph_json.h"
#include "train/model.h"

/* Fails if the model is half updated and `path` exists. */
moonlet_status model_may_replace(const moonlet_model *model, const char *path,
                                 moonlet_error *error);

/* Everything but the file's own members: format, version, checksums and tensor index. */
void model_to_json(graph_writer *w, cJSON *root, const moonlet_model *model);
/* Whether the model would be loaded with a memory budget. */
bool model_json_has_budget(json_work *j, const cJSON *root, const moonlet_option *options);
/* `options` override the saved compile options. The caller releases the model, even if it fails. */
void model_from_json(graph_reader *r, const cJSON *root, const moonlet_option *options,
                     moonlet_model **model);

#endif
