#include "train/model.h"

#include "data/schema.h"
#include "train/accumulation.h"

typedef struct {
  pointer_map positions;
  LIST(parameter *) copies;
  builder *b;
} twins;

static parameter *twin_of(void *context, parameter *original) {
  twins *all = context;
  int index = pointer_map_get(&all->positions, original);
  if (index != NOT_FOUND)
    return all->copies.items[index];
  parameter *copy;
  if (all->b->failed || !builder_check(all->b, parameter_clone(original, &copy, all->b->error)))
    return original;
  if (!LIST_PUSH(all->copies, copy))
    parameter_release(copy);
  else if (pointer_map_set(&all->positions, original, all->copies.count - 1))
    return copy;
  builder_check(all->b, out_of_memory(all->b->error));
  return original;
}

static moonlet_status clone_graph(const moonlet_model *model, const moonlet_option *options,
                                  moonlet_model **clone, moonlet_error *error) {
  const graph *g = model->graph;
  value *outputs[MOONLET_MAX_FIELDS];
  builder b = builder_open(error);
  twins all = {.b = &b};
  replay_settings settings = {.new_layers = true, .substitute = twin_of, .context = &all};
  graph_replay(&b, g, g->inputs.items, outputs, &settings);
  if (!b.failed)
    builder_check(&b, moonlet_model_new(g->inputs.items, g->inputs.count, outputs, g->outputs.count,
                                        options, model->seed, clone, error));
  for (int i = 0; i < all.copies.count; i++)
    parameter_release(all.copies.items[i]);
  free(all.copies.items);
  pointer_map_clear(&all.positions);
  return builder_close(&b);
}

static moonlet_status clone_slots(const moonlet_model *model, const moonlet_model *clone,
                                  moonlet_optimizer *optimizer, moonlet_error *error) {
  for (int i = 0; i < model->graph->weights.count; i++) {
    const optimizer_slot *slot =
        optimizer_find_slot(model->optimizer, model->graph->weights.items[i].parameter);
    optimizer_slot *twin;
    if (!slot)
      continue;
    TRY(optimizer_slot_for(optimizer, clone->graph->weights.items[i].parameter, &twin, error));
    twin->updates = slot->updates;
    for (int m = 0; m < MAX_MOMENTS && slot->moments[m]; m++) {
      parameter_release(twin->moments[m]);
      TRY(parameter_clone(slot->moments[m], &twin->moments[m], error));
    }
  }
  return MOONLET_OK;
}

static moonlet_status clone_training(const moonlet_model *model, moonlet_model *clone,
                                     moonlet_error *error) {
  moonlet_optimizer *optimizer = NULL;
  clone->schema = schema_retain(model->schema);
  clone->steps = model->steps;
  clone->epochs = model->epochs;
  clone->half_updated = model->half_updated;
  if (!model->compiled)
    return MOONLET_OK;
  moonlet_status status = MOONLET_OK;
  if (model->optimizer &&
      (status = optimizer_clone_settings(model->optimizer, &optimizer, error)) == MOONLET_OK)
    status = clone_slots(model, clone, optimizer, error);
  moonlet_compilation same = {model->losses, model->loss_count, optimizer, model->train};
  if (status == MOONLET_OK)
    status = model_recompile(clone, &same, &model->settings, error);
  moonlet_optimizer_release(optimizer);
  return status == MOONLET_OK ? accumulation_clone(model->accumulation, &clone->accumulation, error)
                              : status;
}

moonlet_status moonlet_model_clone(moonlet_model *model, const moonlet_option *options,
                                   moonlet_model **clone, moonlet_error *error) {
  *clone = NULL;
  model_make_room(model);
  moonlet_status status = clone_graph(model, options, clone, error);
  if (!*clone)
    return status;
  if (!options_find(options, "name"))
    memcpy((*clone)->name, model->name, sizeof model->name);
  status = clone_training(model, *clone, error);
  if (status != MOONLET_OK) {
    moonlet_model_release(*clone);
    *clone = NULL;
  }
  return status;
}
