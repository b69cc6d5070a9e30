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
  char *text = j->status == MOONLET_OK ? cJSON_PrintUnformatted(item) : NULL;
  uint64_t checksum = json_allocated(j, text) && text ? XXH3_64bits(text, strlen(text)) : 0;
  cJSON_free(text);
  return checksum;
}

/* The weights' flags and initial seeds are left out, but not their names and shapes. */
static uint64_t checksum_shapes(const archive_list *list, uint64_t checksum) {
  for (int i = 0; i < list->entries.count; i++) {
    const char *name = list->entries.items[i].name;
    const moonlet_shape *shape = &list->entries.items[i].shape;
    checksum = XXH3_64bits_withSeed(name, strlen(name), checksum);
    checksum = XXH3_64bits_withSeed(shape->dims, (size_t)shape->rank * sizeof(int64_t), checksum);
  }
  return checksum;
}

static void put_fixed(json_work *j, cJSON *to, const moonlet_model *model,
                      const archive_list *list) {
  for (int i = 0; i < list->items.count && j->status == MOONLET_OK; i++) {
    const archive_item *item = &list->items.items[i];
    const char *name = list->entries.items[i].name;
    int index = model_find_weight(model, name);
    if (index == NOT_FOUND ||
        (item->parameter->role == PARAMETER_WEIGHT && !model_trains(model, index)))
      json_put_bits(j, to, name, checksum_values(j, item));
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
  model_make_room(model);
  put_fixed(j, json_put_object(j, root, "fixed"), model, &w.tensors);
  put_own_settings(j, json_put_object(j, root, "own_settings"), model->graph);
  put_origins(j, json_put_object(j, root, "origins"), model);
  graph_writer_close(&w);
  cJSON_Delete(description);
}

/* The budget is left out: a run that ran short of memory may go on with a smaller one. */
static void put_settings(json_work *j, cJSON *to, const moonlet_run *run) {
  const compile_settings *settings = &run->model->settings;
  json_put_integer(j, to, "samples", moonlet_dataset_count(run->data));
  json_put_integer(j, to, "batch", settings->batch);
  json_put_integer(j, to, "accumulate", settings->accumulate);
  json_put_number(j, to, "clip_norm", settings->clip_norm);
  json_put_text(j, to, "precision", moonlet_dtype_names[settings->precision]);
  json_put_bool(j, to, "shuffle", run->shuffle);
  if (run->drop_last)
    json_put_bool(j, to, "drop_last", true);
}

char *identity_of(json_work *j, moonlet_run *run) {
  cJSON *root = cJSON_CreateObject();
  uint64_t data = 0;
  put_model(j, root, run->model);
  if (j->status == MOONLET_OK)
    json_check(j, run_data_checksum(run, &data, j->error));
  json_put_bits(j, root, "data", data);
  put_settings(j, json_put_object(j, root, "settings"), run);
  optimizer_settings_to_json(j, json_put_object(j, root, "optimizer"), run->model->optimizer);
  char *text = j->status == MOONLET_OK ? cJSON_PrintUnformatted(root) : NULL;
  cJSON_Delete(root);
  json_allocated(j, text);
  return text;
}

static bool same_member(const cJSON *a, const cJSON *b, const char *key) {
  const cJSON *first = json_find(a, key), *second = json_find(b, key);
  return first && second ? json_checksum(first) == json_checksum(second) : first == second;
}

/* The key of a member that differs or that only one has, or NULL. */
static const char *find_difference(const cJSON *a, const cJSON *b) {
  for (const cJSON *item = json_first(a); item; item = item->next)
    if (!same_member(a, b, item->string))
      return item->string;
  for (const cJSON *item = json_first(b); item; item = item->next)
    if (!json_find(a, item->string))
      return item->string;
  return NULL;
}

static moonlet_status fail_setting(const cJSON *saved, const cJSON *now, const char *key,
                                   const char *name, moonlet_error *error) {
  char *was = cJSON_PrintUnformatted(json_find(saved, key));
  char *is = cJSON_PrintUnformatted(json_find(now, key));
  error_set(error, MOONLET_INVALID, "its run had %s = %s, but this one has %s", name,
            was ? was : "none", is ? is : "none");
  cJSON_free(was);
  cJSON_free(is);
  return MOONLET_INVALID;
}

static moonlet_status check_settings(const cJSON *saved, const cJSON *now, const char *group,
                                     moonlet_error *error) {
  saved = json_find(saved, group);
  now = json_find(now, group);
  const char *key = find_difference(saved, now);
  return key ? fail_setting(saved, now, key, key, error) : MOONLET_OK;
}

static moonlet_status check_optimizer(const cJSON *saved, const cJSON *now, moonlet_error *error) {
  if (!same_member(saved, now, "kind"))
    return fail_setting(saved, now, "kind", "optimizer", error);
  if (!same_member(saved, now, "schedule"))
    return fail_setting(saved, now, "schedule", "the lr schedule", error);
  return check_settings(saved, now, "options", error);
}

static moonlet_status check_fixed(const cJSON *saved, const cJSON *now, moonlet_error *error) {
  const char *name = find_difference(saved, now);
  if (!name)
    return MOONLET_OK;
  if (!json_find(saved, name) || !json_find(now, name))
    return invalid(error, "'%s' was %s in its run, but not in this one", name,
                   json_find(now, name) ? "trained" : "frozen");
  if (!strncmp(name, ARCHIVE_PRIVATE, strlen(ARCHIVE_PRIVATE)))
    return invalid(error, "it is for another model: a constant in its graph or loss differs, such "
                          "as a LoRA alpha or the class weights");
  return invalid(error,
                 "it is for another model: '%s', which is not trained, has other values (random "
                 "ones need the same seed)",
                 name);
}

static moonlet_status check_origins(const cJSON *saved, const cJSON *now, moonlet_error *error) {
  for (const cJSON *item = json_first(saved); item; item = item->next)
    if (json_find(now, item->string) && !same_member(saved, now, item->string))
      return invalid(error, "it is for another model: its run started from other values of '%s'",
                     item->string);
  return MOONLET_OK;
}

static moonlet_status compare(const cJSON *saved, const cJSON *later_optimizer, const cJSON *now,
                              moonlet_error *error) {
  if (!same_member(saved, now, "graph"))
    return invalid(error, "it is for another model: the layers or their sizes differ");
  if (!same_member(saved, now, "loss"))
    return invalid(error, "its run had another loss");
  TRY(check_fixed(json_find(saved, "fixed"), json_find(now, "fixed"), error));
  TRY(check_origins(json_find(saved, "origins"), json_find(now, "origins"), error));
  const char *name =
      find_difference(json_find(saved, "own_settings"), json_find(now, "own_settings"));
  if (name)
    return invalid(error, "its run had other settings for '%s', such as lr_scale or weight_decay",
                   name);
  TRY(check_settings(saved, now, "settings", error));
  if (!same_member(saved, now, "data"))
    return invalid(error, "its run had other data");
  const cJSON *optimizer = json_find(now, "optimizer");
  if (check_optimizer(later_optimizer, optimizer, error) == MOONLET_OK)
    return MOONLET_OK;
  return check_optimizer(json_find(saved, "optimizer"), optimizer, error);
}

moonlet_status identity_check(const char *saved, const cJSON *later_optimizer, const char *now,
                              moonlet_error *error) {
  json_work j = {error};
  cJSON *first = json_parse(&j, saved, strlen(saved)), *second = json_parse(&j, now, strlen(now));
  moonlet_status status =
      j.status == MOONLET_OK ? compare(first, later_optimizer, second, error) : j.status;
  cJSON_Delete(first);
  cJSON_Delete(second);
  return status;
}
