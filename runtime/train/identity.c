/* Records a run's identity. */
#include "train/identity.h"

#include "train/saving.h"

#include <math.h>
#include <xxhash.h>

static uint64_t checksum_values(json_work *j, const archive_item *item) {
  if (item->tensor)
    return XXH3_64bits(moonlet_tensor_data(item->tensor), moonlet_tensor_bytes(item->tensor));
  moonlet_tensor view;
  if (!json_check(j, parameter_open(item->parameter, PARAMETER_READ, &view, j->error)))
    return 0;
  uint64_t checksum = XXH3_64bits(view.base, (size_t)parameter_bytes(item->parameter));
  json_check(j, parameter_close(item->parameter, PARAMETER_READ, j->error));
  return checksum;
}

static uint64_t checksum_text(json_work *j, const cJSON *item) {
  char *text = json_print(j, item);
  uint64_t checksum = text ? XXH3_64bits(text, strlen(text)) : 0;
  cJSON_free(text);
  return checksum;
}

static uint64_t checksum_shape(const char *name, const moonlet_shape *shape, uint64_t checksum) {
  return XXH3_64bits_withSeed(shape->dims, (size_t)shape->rank * sizeof(int64_t),
                              XXH3_64bits_withSeed(name, strlen(name), checksum));
}

/* The weights' flags and initial seeds are left out, but not their names and shapes. */
static uint64_t checksum_shapes(const archive_list *list, uint64_t checksum) {
  for (int i = 0; i < list->entries.count; i++)
    checksum = checksum_shape(list->entries.items[i].name, &list->entries.items[i].shape, checksum);
  return checksum;
}

/* What stays when a release makes layers and losses of other ops, or gives them more options. */
static uint64_t checksum_outline(const moonlet_model *model) {
  uint64_t checksum = 0;
  for (int i = 0; i < model->graph->weights.count; i++) {
    const graph_weight *weight = &model->graph->weights.items[i];
    checksum += checksum_shape(weight->name, &weight->parameter->shape, 0);
  }
  for (int i = 0; i < model->loss_count; i++) {
    const moonlet_loss *loss = model->losses[i];
    const char *kind = loss && loss->kind ? loss_saved_name(loss) : "";
    checksum = XXH3_64bits_withSeed(kind, strlen(kind), checksum);
  }
  return checksum;
}

static void put_fixed(json_work *j, cJSON *root, const moonlet_model *model,
                      const archive_list *list) {
  cJSON *constants = json_put_object(j, root, "constants"),
        *fixed = json_put_object(j, root, "fixed");
  for (int i = 0; i < list->items.count && j->status == MOONLET_OK; i++) {
    const archive_item *item = &list->items.items[i];
    const char *name = list->entries.items[i].name;
    int index = model_find_weight(model, name);
    if (index == NOT_FOUND ||
        (item->parameter->role == PARAMETER_WEIGHT && !model_trains(model, index)))
      json_put_bits(j, index == NOT_FOUND ? constants : fixed, name, checksum_values(j, item));
  }
}

/* Only for the weights whose layers set any. */
static void put_own_settings(json_work *j, cJSON *to, const graph *g) {
  for (int i = 0; i < g->weights.count; i++) {
    const parameter *p = g->weights.items[i].parameter;
    double decay = isnan(p->weight_decay) ? -1 : p->weight_decay;
    double own[] = {p->lr_scale, decay, p->l2, p->clip_norm};
    if (p->lr_scale != 1 || decay >= 0 || p->l2 != 0 || p->clip_norm != 0)
      json_put_bits(j, to, g->weights.items[i].name, XXH3_64bits(own, sizeof own));
  }
}

/* Random first values may differ, so that a script without a seed resumes. Loaded ones may not. */
static void put_origins(json_work *j, cJSON *to, const moonlet_model *model) {
  for (int i = 0; i < model->graph->weights.count; i++) {
    const graph_weight *weight = &model->graph->weights.items[i];
    if (weight->parameter->origin && model_trains(model, i))
      json_put_bits(j, to, weight->name, weight->parameter->origin);
  }
}

static void put_model(json_work *j, cJSON *root, moonlet_model *model) {
  cJSON *description = cJSON_CreateObject();
  graph_writer w = graph_writer_open(j, description);
  cJSON *nodes = json_put_object(j, description, "graph");
  graph_to_json(&w, nodes, model->graph);
  json_put_bits(j, root, "graph", checksum_shapes(&w.tensors, checksum_text(j, nodes)));
  losses_to_json(&w, description, model);
  json_put_bits(j, root, "loss", checksum_text(j, json_find(description, "losses")));
  json_put_bits(j, root, "outline", checksum_outline(model));
  model_make_room(model);
  put_fixed(j, root, model, &w.tensors);
  put_own_settings(j, json_put_object(j, root, "own_settings"), model->graph);
  put_origins(j, json_put_object(j, root, "origins"), model);
  graph_writer_close(&w);
  cJSON_Delete(description);
}

/* The budget is left out: a run that ran short of memory may go on with a smaller one. A setting
 * that is added must be left out while it has its default, or no earlier checkpoint would resume.
 */
void identity_put_settings(json_work *j, cJSON *root, const moonlet_run *run) {
  cJSON *to = json_put_object(j, root, "settings");
  const compile_settings *settings = &run->model->settings;
  json_put_integer(j, to, "samples", moonlet_dataset_count(run->data));
  json_put_integer(j, to, "batch", settings->batch);
  json_put_integer(j, to, "accumulate", settings->accumulate);
  json_put_number(j, to, "clip_norm", settings->clip_norm);
  json_put_text(j, to, "precision", moonlet_dtype_names[settings->precision]);
  json_put_bool(j, to, "shuffle", run->shuffle);
  if (run->drop_last)
    json_put_bool(j, to, "drop_last", true);
  if (settings->average_every)
    json_put_integer(j, to, "average_every", settings->average_every);
}

char *identity_of(json_work *j, moonlet_run *run) {
  cJSON *root = cJSON_CreateObject();
  uint64_t data = 0;
  json_put_text(j, root, "release", MOONLET_VERSION);
  put_model(j, root, run->model);
  if (j->status == MOONLET_OK)
    json_check(j, run_data_checksum(run, &data, j->error));
  json_put_bits(j, root, "data", data);
  identity_put_settings(j, root, run);
  optimizer_settings_to_json(j, json_put_object(j, root, "optimizer"), run->model->optimizer);
  char *text = json_print(j, root);
  cJSON_Delete(root);
  return text;
}
