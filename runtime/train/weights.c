/* A model's weights by name and number. */
#include "tensor/quantized.h"
#include "train/model.h"

int model_find_weight(const moonlet_model *model, const char *name) {
  return graph_find_weight(model->graph, name);
}

moonlet_status moonlet_model_find_weight(const moonlet_model *model, const char *name, int *index,
                                         moonlet_error *error) {
  const graph *g = model->graph;
  if ((*index = graph_find_weight(g, name)) != NOT_FOUND)
    return MOONLET_OK;
  const char **names = NEW_ARRAY(const char *, g->weights.count);
  for (int i = 0; names && i < g->weights.count; i++)
    names[i] = g->weights.items[i].name;
  fail_unknown(error, "weight", name, names, names ? (size_t)g->weights.count : 0);
  free(names);
  return MOONLET_INVALID;
}

moonlet_status model_match_weight(const moonlet_model *model, const char *name,
                                  const moonlet_shape *shape, int *index, moonlet_error *error) {
  TRY(moonlet_model_find_weight(model, name, index, error));
  const moonlet_shape *own = &model->graph->weights.items[*index].parameter->shape;
  if (moonlet_shape_equal(own, shape))
    return MOONLET_OK;
  return invalid(error, "weight '%s' is %s, got %s", name, SHAPE_TEXT(own), SHAPE_TEXT(shape));
}

bool model_trains(const moonlet_model *model, int index) {
  const parameter *p = model->graph->weights.items[index].parameter;
  return p->role == PARAMETER_WEIGHT && !p->frozen && (!model->train || model->train[index]);
}

bool model_records(const moonlet_model *model, const parameter *statistic) {
  const graph *g = model->graph;
  int index = pointer_map_get(&g->weight_positions, statistic);
  if (!model->train || index == NOT_FOUND || model->train[index])
    return true;
  int owner = g->weights.items[index].layer;
  if (owner == NO_LAYER)
    return false;
  for (int i = g->layers.items[owner].first_weight; i < g->layers.items[owner].weights_end; i++)
    if (g->weights.items[i].layer == owner && model->train[i])
      return true;
  return false;
}

int moonlet_model_weight_count(const moonlet_model *model) {
  return model->graph->weights.count;
}

moonlet_weight_info moonlet_model_weight(const moonlet_model *model, int index) {
  const graph_weight *weight = &model->graph->weights.items[index];
  const parameter *p = weight->parameter;
  return (moonlet_weight_info){weight->name,
                               p->shape,
                               p->role == PARAMETER_STATISTIC,
                               p->frozen,
                               model_trains(model, index),
                               p->dtype,
                               parameter_bytes(p)};
}

moonlet_status moonlet_model_get_weight(moonlet_model *model, int index, moonlet_tensor **tensor,
                                        moonlet_error *error) {
  parameter *p = model->graph->weights.items[index].parameter;
  moonlet_tensor view;
  *tensor = NULL;
  model_make_room(model);
  TRY(parameter_open(p, PARAMETER_READ, &view, error));
  moonlet_status status = moonlet_tensor_clone(&view, p->dtype, tensor, error);
  parameter_close(p, PARAMETER_READ, error);
  return status;
}

bool is_batch_counter(const char *name) {
  const char *dot = strrchr(name, '.');
  return strcmp(dot ? dot + 1 : name, "num_batches_tracked") == 0;
}

static moonlet_status check_weight(const moonlet_model *model, const char *name,
                                   const moonlet_tensor *values, moonlet_error *error) {
  int index;
  TRY(model_match_weight(model, name, &values->layout.shape, &index, error));
  TRY(moonlet_tensor_check(values, error));
  if (!moonlet_dtype_is_quantized(values->dtype) &&
      quantized_check_values(model->graph->weights.items[index].parameter->dtype, values, error))
    return error_within(error, "weight '%s'", name);
  return MOONLET_OK;
}

moonlet_status moonlet_model_set_weights(moonlet_model *model, const char *const *names,
                                         moonlet_tensor *const *tensors, int count,
                                         moonlet_error *error) {
  int index, set = 0;
  model_make_room(model);
  for (int i = 0; i < count; i++)
    if (!is_batch_counter(names[i]) || model_find_weight(model, names[i]) != NOT_FOUND)
      TRY(check_weight(model, names[i], tensors[i], error));
  for (int i = 0; i < count; i++) {
    if ((index = model_find_weight(model, names[i])) == NOT_FOUND)
      continue;
    parameter *p = model->graph->weights.items[index].parameter;
    const moonlet_tensor *t = tensors[i];
    bool keeps = moonlet_dtype_is_quantized(t->dtype) && parameter_may_narrow(p);
    TRY(parameter_assign(p, keeps ? t->dtype : p->dtype, keeps ? t->stored.group : p->group, t,
                         error));
    set++;
  }
  model->half_updated &= set < model->graph->weights.count;
  return MOONLET_OK;
}

moonlet_status moonlet_model_freeze(moonlet_model *model, int index, bool frozen,
                                    moonlet_error *error) {
  const graph_weight *weight = &model->graph->weights.items[index];
  if (!frozen && weight->parameter->dtype != MOONLET_F32)
    return invalid(error,
                   "weight '%s' is %s, which cannot be trained; convert it first, with "
                   "model:quantize(\"f32\")",
                   weight->name, moonlet_dtype_names[weight->parameter->dtype]);
  weight->parameter->frozen = frozen;
  return MOONLET_OK;
}

typedef struct {
  int fill;
  double amount, l2, clip_norm;
} weight_settings;

static const option_spec weight_options[] = {
    {OPTION(CHOICE, weight_settings, fill), .choices = fill_kind_names},
    {OPTION(NUMBER, weight_settings, amount), .min = -1e30, .max = 1e30},
    {OPTION(NUMBER, weight_settings, l2), .max = 1e30},
    {OPTION(NUMBER, weight_settings, clip_norm), .max = -1},
    {0},
};

moonlet_status moonlet_model_configure_weight(moonlet_model *model, int index,
                                              const moonlet_option *options, moonlet_error *error) {
  const graph_weight *weight = &model->graph->weights.items[index];
  parameter *p = weight->parameter;
  weight_settings s = {.l2 = p->l2, .clip_norm = p->clip_norm};
  bool fills = options_find(options, "fill");
  if (model->compiled)
    return invalid(error, "weights are configured before the model is compiled");
  if (fills && (p->data || p->swap || p->source || p->dtype != MOONLET_F32))
    return invalid(error, "weight '%s' has its values already", weight->name);
  if (fills != (options_find(options, "amount") != NULL))
    return invalid(error, "the options 'fill' and 'amount' go together");
  TRY(options_update(weight_options, options, &s, error));
  p->l2 = s.l2;
  p->clip_norm = s.clip_norm;
  if (fills) {
    p->init.kind = s.fill;
    p->init.amount = s.amount;
  }
  return MOONLET_OK;
}

void moonlet_model_reset_state(moonlet_model *model) {
  for (int i = 0; i < model->graph->states.count; i++) {
    parameter *state = model->graph->states.items[i].parameter;
    if (state->data)
      memset(state->data, 0, (size_t)parameter_bytes(state));
  }
}
