/* A model and how it is trained, to and from JSON. */
#include "data/schema.h"
#include "train/apply.h"
#include "train/plan_cache.h"
#include "train/saving.h"
#include "train/schedule.h"

#define CUSTOM "custom"

static void put_loss(graph_writer *w, cJSON *to, const moonlet_loss *loss) {
  json_work *j = w->j;
  json_put_text(j, to, "kind", loss->kind ? loss_saved_name(loss) : CUSTOM);
  json_put_number(j, to, "weight", loss->weight);
  if (loss->kind) {
    json_put_options(j, to, loss->kind->about.options, loss->settings);
  } else {
    json_put_integer(j, to, "outputs", loss->output_count);
    graph_to_json(w, json_put_object(j, to, "graph"), loss->custom);
  }
  if (loss->class_weights)
    graph_put_constant(w, to, "class_weights", loss->class_weights);
}

static moonlet_loss *get_custom_loss(graph_reader *r, const cJSON *from,
                                     const moonlet_option *options) {
  json_work *j = r->j;
  graph_ends ends;
  graph_from_json(r, json_object(j, from, "graph"), &ends);
  int outputs = (int)json_integer(j, from, "outputs", 1, MOONLET_MAX_FIELDS);
  if (ends.output_count != 1)
    json_fail(j, "a loss has one result");
  moonlet_loss *loss = NULL;
  if (j->status == MOONLET_OK)
    json_check(j, moonlet_loss_new_custom(ends.inputs, ends.input_count, outputs, ends.outputs[0],
                                          options, &loss, j->error));
  return loss;
}

static moonlet_loss *get_loss(graph_reader *r, const cJSON *from) {
  json_work *j = r->j;
  const char *kind = graph_kind_name(j, json_text(j, from, "kind"));
  json_options storage;
  const moonlet_option *options = json_get_options(j, from, &storage);
  json_options_add(j, &storage,
                   (moonlet_option)MOONLET_NUMBER("weight", json_number(j, from, "weight")));
  if (!strcmp(kind, CUSTOM))
    return get_custom_loss(r, from, options);
  moonlet_tensor *class_weights = NULL;
  if (json_find(from, "class_weights"))
    class_weights = archive_get_tensor(j, r->tensors, json_text(j, from, "class_weights"));
  moonlet_loss *loss = NULL;
  if (j->status == MOONLET_OK)
    json_check(j, moonlet_loss_new(kind, options, class_weights, &loss, j->error));
  moonlet_tensor_release(class_weights);
  return loss;
}

static void put_schedule(json_work *j, cJSON *to, const moonlet_schedule *schedule) {
  json_put_text(j, to, "kind", schedule->kind ? schedule->kind->name : CUSTOM);
  if (schedule->kind)
    json_put_options(j, to, schedule->kind->options, &schedule->settings);
  if (schedule->then)
    put_schedule(j, json_put_object(j, to, "then"), schedule->then);
}

static moonlet_status lost_rate(void *context, int64_t updates, double *rate,
                                moonlet_error *error) {
  (void)context, (void)updates, (void)rate;
  return invalid(error, "the learning rate came from a function, which a saved model does not "
                        "hold; set it again with optimizer:set { lr = ... }");
}

/* NULL if `from` is. */
static moonlet_schedule *get_schedule(json_work *j, const cJSON *from) {
  if (!from)
    return NULL;
  moonlet_schedule *then = get_schedule(j, json_find(from, "then")), *schedule = NULL;
  const char *kind = json_text(j, from, "kind");
  json_options *storage = malloc(sizeof *storage); /* too large for each level's stack frame */
  const moonlet_option *options =
      json_allocated(j, storage) ? json_get_options(j, from, storage) : NULL;
  if (j->status == MOONLET_OK)
    json_check(j, strcmp(kind, CUSTOM) != 0
                      ? moonlet_schedule_new(kind, options, then, &schedule, j->error)
                      : moonlet_schedule_new_custom(lost_rate, NULL, &schedule, j->error));
  free(storage);
  moonlet_schedule_release(then);
  return schedule;
}

static void put_slot(graph_writer *w, cJSON *slots, const char *name, const optimizer_slot *slot) {
  json_work *j = w->j;
  cJSON *item = json_put_object(j, slots, name);
  json_put_integer(j, item, "updates", slot->updates);
  for (int i = 0; i < MAX_MOMENTS; i++)
    if (slot->moments[i])
      json_put_text(j, item, slot->moments[i]->name,
                    archive_add(j, &w->tensors, (archive_item){slot->moments[i]},
                                ARCHIVE_PRIVATE "%s/%s", slot->moments[i]->name, name));
  json_fold(j, slots, item);
}

void optimizer_settings_to_json(json_work *j, cJSON *to, const moonlet_optimizer *optimizer) {
  json_put_text(j, to, "kind", optimizer->kind->name);
  json_put_options(j, to, optimizer->kind->options, &optimizer->settings);
  if (optimizer->schedule)
    put_schedule(j, json_put_object(j, to, "schedule"), optimizer->schedule);
}

static void put_optimizer(graph_writer *w, cJSON *to, const moonlet_model *model) {
  json_work *j = w->j;
  const moonlet_optimizer *optimizer = model->optimizer;
  optimizer_settings_to_json(j, to, optimizer);
  json_put_integer(j, to, "updates", optimizer->updates);
  cJSON *slots = json_put_object(j, to, "slots");
  for (int i = 0; i < model->graph->weights.count; i++) {
    const graph_weight *weight = &model->graph->weights.items[i];
    const optimizer_slot *slot = optimizer_find_slot(optimizer, weight->parameter);
    if (slot && slot->updates)
      put_slot(w, slots, weight->name, slot);
  }
}

/* NOT_FOUND after a failure. */
static int get_weight_index(json_work *j, const moonlet_model *model, const char *name) {
  int index = model_find_weight(model, name);
  if (index == NOT_FOUND)
    json_fail(j, "the graph has no weight '%s'", name);
  return index;
}

static void get_slot(graph_reader *r, const cJSON *item, const moonlet_model *model,
                     moonlet_optimizer *optimizer) {
  json_work *j = r->j;
  int index = get_weight_index(j, model, item->string);
  optimizer_slot *slot;
  if (index == NOT_FOUND ||
      !json_check(j, optimizer_slot_for(optimizer, model->graph->weights.items[index].parameter,
                                        &slot, j->error)))
    return;
  slot->updates = json_integer(j, item, "updates", 0, INT64_MAX);
  for (int i = 0; i < MAX_MOMENTS; i++)
    if (slot->moments[i] && json_find(item, slot->moments[i]->name))
      archive_get_parameter(j, r->tensors, json_text(j, item, slot->moments[i]->name),
                            slot->moments[i]);
}

static void get_optimizer_state(graph_reader *r, const cJSON *from, const moonlet_model *model,
                                moonlet_optimizer *optimizer) {
  optimizer->updates = json_integer(r->j, from, "updates", 0, INT64_MAX);
  JSON_EACH (r->j, item, json_object(r->j, from, "slots"))
    get_slot(r, item, model, optimizer);
}

moonlet_optimizer *optimizer_settings_from_json(json_work *j, const cJSON *from) {
  json_options storage;
  const moonlet_option *options = json_get_options(j, from, &storage);
  const char *kind = json_text(j, from, "kind");
  moonlet_schedule *schedule = get_schedule(j, json_find(from, "schedule"));
  moonlet_optimizer *optimizer = NULL;
  if (j->status == MOONLET_OK)
    json_check(j, moonlet_optimizer_new(kind, options, schedule, &optimizer, j->error));
  moonlet_schedule_release(schedule);
  return optimizer;
}

/* NULL if `from` is. */
static moonlet_optimizer *get_optimizer(graph_reader *r, const cJSON *from,
                                        const moonlet_model *model) {
  moonlet_optimizer *optimizer = from ? optimizer_settings_from_json(r->j, from) : NULL;
  if (optimizer)
    get_optimizer_state(r, from, model, optimizer);
  return optimizer;
}

static void put_gathered(graph_writer *w, cJSON *to, const moonlet_model *model) {
  json_work *j = w->j;
  accumulation *a = model->accumulation;
  json_put_integer(j, to, "steps", a->steps);
  cJSON *groups = json_put_list(j, to, "groups");
  for (int group = 0; group < a->group_count; group++) {
    cJSON *item = json_put_object(j, groups, NULL);
    json_put_number(j, item, "count", a->counts[group]);
    cJSON *sums = json_put_object(j, item, "sums");
    for (int i = 0; i < a->weight_count; i++) {
      const gathered_gradient *gradient = accumulation_at(a, group, i);
      const char *name = model->graph->weights.items[i].name;
      if (gradient->filled)
        json_put_text(j, sums, name,
                      archive_add(j, &w->tensors, (archive_item){.tensor = gradient->sum},
                                  ARCHIVE_PRIVATE "gradient%d/%s", group, name));
    }
  }
}

static void get_gathered_group(graph_reader *r, const cJSON *from, moonlet_model *model,
                               int group) {
  json_work *j = r->j;
  accumulation *a = model->accumulation;
  a->counts[group] = json_number(j, from, "count");
  JSON_EACH (j, item, json_object(j, from, "sums")) {
    int index = get_weight_index(j, model, item->string);
    if (index == NOT_FOUND ||
        !json_check(j, accumulation_reserve(a, group, model->graph, index, j->error)))
      return;
    gathered_gradient *gradient = accumulation_at(a, group, index);
    archive_fill_tensor(j, r->tensors, json_text(j, item, NULL), gradient->sum);
    gradient->filled = true;
  }
}

static void get_gathered(graph_reader *r, const cJSON *from, moonlet_model *model) {
  json_work *j = r->j;
  const cJSON *groups = json_list(j, from, "groups", MOONLET_MAX_FIELDS);
  if (model->settings.accumulate == 1 || cJSON_GetArraySize(groups) != model_group_count(model))
    json_fail(j, "it was saved amid the steps of one update, so it needs 'accumulate' above 1");
  if (j->status != MOONLET_OK || !json_check(j, model_start_accumulation(model, j->error)) ||
      !json_check(j, model_reserve_gradients(model, model->accumulation, j->error)))
    return;
  model->accumulation->steps = json_integer(j, from, "steps", 1, INT64_MAX);
  int group = 0;
  JSON_EACH (j, item, groups)
    get_gathered_group(r, item, model, group++);
}

static void put_updates(graph_writer *w, cJSON *to, const moonlet_model *model) {
  if (model->optimizer)
    put_optimizer(w, json_put_object(w->j, to, "optimizer"), model);
  if (model_pending_steps(model))
    put_gathered(w, json_put_object(w->j, to, "gathered"), model);
}

static void put_compilation(graph_writer *w, cJSON *to, const moonlet_model *model) {
  json_work *j = w->j;
  json_put_options(j, to, moonlet_compile_options(), &model->settings);
  cJSON *untrained = json_put_list(j, to, "untrained");
  for (int i = 0; model->train && i < model->graph->weights.count; i++)
    if (!model->train[i])
      json_put_text(j, untrained, NULL, model->graph->weights.items[i].name);
  put_updates(w, to, model);
}

bool model_json_has_budget(json_work *j, const cJSON *root, const moonlet_option *options) {
  compile_settings settings = {0};
  json_get_settings(j, json_find(root, "compile"), moonlet_compile_options(), &settings);
  return j->status == MOONLET_OK &&
         json_check(j, options_update(moonlet_compile_options(), options, &settings, j->error)) &&
         settings.memory;
}

/* What suited the machine that saved the model may not suit this one. */
static void explain_refusal(json_work *j, const moonlet_option *overrides) {
  bool is_swap = j->status == MOONLET_IO, is_memory = j->status == MOONLET_NO_MEMORY;
  const char *option = is_swap ? "swap" : "memory";
  j->blameless = is_swap || is_memory || (overrides && overrides->name);
  if ((is_swap || is_memory) && !options_find(overrides, option))
    error_append(j->error, "; ml.load takes the option '%s' in place of the saved one", option);
}

static void get_compilation(graph_reader *r, const cJSON *from, const moonlet_option *overrides,
                            moonlet_compilation compilation, moonlet_model *model) {
  json_work *j = r->j;
  json_options storage;
  compilation.options = json_get_options(j, from, &storage);
  for (int i = 0; overrides && overrides[i].name; i++)
    json_options_add(j, &storage, overrides[i]);
  bool *train = NEW_ARRAY(bool, model->graph->weights.count);
  if (!train) {
    json_allocated(j, false);
    return;
  }
  compilation.train = memset(train, true, (size_t)model->graph->weights.count);
  JSON_EACH (j, item, from ? json_list(j, from, "untrained", INT_MAX) : NULL) {
    int index = get_weight_index(j, model, json_text(j, item, NULL));
    if (index != NOT_FOUND)
      train[index] = false;
  }
  compilation.optimizer = get_optimizer(r, json_find(from, "optimizer"), model);
  if (j->status == MOONLET_OK &&
      !json_check(j, moonlet_model_compile(model, &compilation, j->error)))
    explain_refusal(j, overrides);
  if (json_find(from, "gathered"))
    get_gathered(r, json_find(from, "gathered"), model);
  moonlet_optimizer_release(compilation.optimizer);
  free(train);
}

static void put_counts(json_work *j, cJSON *root, const moonlet_model *model) {
  json_put_bits(j, root, "seed", model->seed);
  json_put_integer(j, root, "steps", model->steps);
  json_put_integer(j, root, "epochs", model->epochs);
  if (model->half_updated)
    json_put_bool(j, root, "half_updated", true);
}

static void get_counts(json_work *j, const cJSON *root, moonlet_model *model) {
  model->seed = json_bits(j, root, "seed");
  model->steps = json_integer(j, root, "steps", 0, INT64_MAX);
  model->epochs = json_integer(j, root, "epochs", 0, INT64_MAX);
  model->half_updated = json_bool(j, root, "half_updated");
}

void training_to_json(graph_writer *w, cJSON *root, const moonlet_model *model) {
  put_counts(w->j, root, model);
  put_updates(w, root, model);
}

bool schedule_json_has_function(const cJSON *schedule) {
  const char *kind = cJSON_GetStringValue(json_find(schedule, "kind"));
  return kind && (!strcmp(kind, CUSTOM) || schedule_json_has_function(json_find(schedule, "then")));
}

/* A schedule that holds a function was not saved, so the present one stays. */
static void restore_settings(json_work *j, const cJSON *from, moonlet_optimizer *optimizer) {
  json_get_settings(j, from, optimizer->kind->options, &optimizer->settings);
  if (schedule_json_has_function(json_find(from, "schedule")))
    return;
  moonlet_schedule_release(optimizer->schedule);
  optimizer->schedule = get_schedule(j, json_find(from, "schedule"));
}

static void forget_slot(json_work *j, optimizer_slot *slot) {
  slot->updates = 0;
  for (int i = 0; i < MAX_MOMENTS && slot->moments[i]; i++) {
    moonlet_tensor view;
    if (!json_check(j, parameter_open(slot->moments[i], PARAMETER_OVERWRITE, &view, j->error)))
      return;
    moonlet_tensor_fill(&view, 0);
    json_check(j, parameter_close(slot->moments[i], PARAMETER_OVERWRITE, j->error));
  }
}

void training_from_json(graph_reader *r, const cJSON *root, moonlet_model *model) {
  json_work *j = r->j;
  const cJSON *saved = json_object(j, root, "optimizer");
  restore_settings(j, saved, model->optimizer);
  if (j->status != MOONLET_OK || !json_check(j, model_refresh(model, j->error)))
    return;
  model_make_room(model);
  for (int i = 0; i < model->graph->weights.count && j->status == MOONLET_OK; i++) {
    optimizer_slot *slot =
        optimizer_find_slot(model->optimizer, model->graph->weights.items[i].parameter);
    if (slot && slot->updates)
      forget_slot(j, slot);
  }
  get_optimizer_state(r, saved, model, model->optimizer);
  if (model->accumulation)
    accumulation_reset(model->accumulation);
  if (json_find(root, "gathered"))
    get_gathered(r, json_find(root, "gathered"), model);
  get_counts(j, root, model);
}

void losses_to_json(graph_writer *w, cJSON *root, const moonlet_model *model) {
  json_work *j = w->j;
  if (model->schema)
    schema_to_json(j, json_put_object(j, root, "data"), model->schema);
  cJSON *losses = json_put_list(j, root, "losses");
  for (int i = 0; i < model->loss_count; i++) {
    if (model->losses[i])
      put_loss(w, json_put_object(j, losses, NULL), model->losses[i]);
    else
      json_put(j, losses, NULL, cJSON_CreateNull());
  }
}

void model_to_json(graph_writer *w, cJSON *root, const moonlet_model *model) {
  json_work *j = w->j;
  graph_to_json(w, json_put_object(j, root, "graph"), model->graph);
  if (model->name[0])
    json_put_text(j, root, "name", model->name);
  put_counts(j, root, model);
  losses_to_json(w, root, model);
  if (model->compiled)
    put_compilation(w, json_put_object(j, root, "compile"), model);
}

static void get_training(graph_reader *r, const cJSON *root, const moonlet_option *options,
                         moonlet_model *model) {
  json_work *j = r->j;
  moonlet_loss *losses[MOONLET_MAX_FIELDS];
  int count = 0;
  JSON_EACH (j, item, json_list(j, root, "losses", MOONLET_MAX_FIELDS))
    losses[count++] = cJSON_IsNull(item) ? NULL : get_loss(r, item);
  const cJSON *compiled = json_find(root, "compile");
  if (compiled || (options && options->name))
    get_compilation(r, compiled, options, (moonlet_compilation){losses, count}, model);
  else if (count && j->status == MOONLET_OK)
    json_check(j, moonlet_model_set_losses(model, losses, count, j->error));
  for (int i = 0; i < count; i++)
    moonlet_loss_release(losses[i]);
  model->schema = schema_from_json(j, json_find(root, "data"));
  get_counts(j, root, model);
}

void model_from_json(graph_reader *r, const cJSON *root, const moonlet_option *options,
                     moonlet_model **model) {
  json_work *j = r->j;
  graph_ends ends;
  graph_from_json(r, json_object(j, root, "graph"), &ends);
  moonlet_option named[2] = {0};
  if (json_find(root, "name"))
    named[0] = (moonlet_option)MOONLET_TEXT("name", json_text(j, root, "name"));
  uint64_t seed = json_bits(j, root, "seed");
  if (j->status == MOONLET_OK &&
      json_check(j, moonlet_model_new(ends.inputs, ends.input_count, ends.outputs,
                                      ends.output_count, named, seed, model, j->error)))
    get_training(r, root, options, *model);
}
