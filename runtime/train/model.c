/* Making models, and what they say about their graphs. */
#include "train/model.h"

#include "base/ranks.h"
#include "layers/layer.h"
#include "layers/values.h"
#include "train/accumulation.h"
#include "train/room.h"

static const option_spec model_options[] = {
    {OPTION(TEXT, moonlet_model, name), .doc = "Goes before its weights' names in another model."},
    {0},
};

static moonlet_status check_field_count(int count, const char *what, moonlet_error *error) {
  if (count >= 1 && count <= MOONLET_MAX_FIELDS)
    return MOONLET_OK;
  return invalid(error, "a model has 1 to %d %s, got %d", MOONLET_MAX_FIELDS, what, count);
}

static void measure_samples(moonlet_model *model) {
  const graph *g = model->graph;
  model->separable = !g->states.count && !graph_outputs_mix_samples(g);
  for (int i = 0; i < g->outputs.count; i++)
    model->separable &=
        value_rank(g->outputs.items[i]) && value_axis_has_batch(g->outputs.items[i], 0);
  for (int i = 0; i < g->nodes.count; i++) {
    const value *v = g->nodes.items[i]->out;
    static const int64_t batch[PROBES] = BATCH_PROBES;
    if (value_rank(v) && value_axis_has_batch(v, 0))
      model->largest_sample_bytes = max64(
          model->largest_sample_bytes,
          min64(operand_count(&v->type) / batch[0], SHAPE_MAX_COUNT) * (int64_t)sizeof(float));
  }
}

static moonlet_status set_up(moonlet_model *model, value *const *inputs, int input_count,
                             value *const *outputs, int output_count, const moonlet_option *options,
                             moonlet_error *error) {
  TRY(ranks_join(error));
  TRY(options_parse(model_options, options, model, error));
  TRY(options_parse(moonlet_compile_options(), NULL, &model->settings, error));
  model->piece = model->share = model->settings.batch;
  TRY(check_field_count(input_count, "inputs", error));
  TRY(check_field_count(output_count, "outputs", error));
  for (int i = 0; i < output_count; i++)
    if (made_by(outputs[i], &op_constant))
      return invalid(error, "output %d is a tensor, not a value computed from the inputs", i + 1);
  TRY(graph_new(inputs, input_count, outputs, output_count, &model->graph, error));
  for (int i = 0; i < input_count; i++)
    if (value_rank(inputs[i]) == 0 || !value_axis_has_batch(inputs[i], 0))
      return invalid(error, "input %d has no batch axis", i + 1);
  measure_samples(model);
  return MOONLET_OK;
}

moonlet_status moonlet_model_new(moonlet_value *const *inputs, int input_count,
                                 moonlet_value *const *outputs, int output_count,
                                 const moonlet_option *options, uint64_t seed,
                                 moonlet_model **model, moonlet_error *error) {
  if (!(*model = malloc(sizeof **model)))
    return out_of_memory(error);
  **model = (moonlet_model){.references = 1, .seed = seed};
  if (set_up(*model, inputs, input_count, outputs, output_count, options, error) == MOONLET_OK)
    return MOONLET_OK;
  moonlet_model_release(*model);
  *model = NULL;
  return error_within(error, "model");
}

moonlet_model *moonlet_model_retain(moonlet_model *model) {
  reference_add(&model->references);
  return model;
}

void moonlet_model_release(moonlet_model *model) {
  if (!model || !reference_drop(&model->references))
    return;
  model_release_compilation(model);
  moonlet_model_forget_data(model);
  moonlet_model_drop_best(model);
  graph_free(model->graph);
  free(model);
}

static void check_argument(builder *b, const value *given, const value *declared, int index) {
  bool fits = given && value_rank(given) == value_rank(declared);
  for (int axis = 1; fits && axis < value_rank(declared); axis++)
    fits = value_is_open(declared, axis) ||
           (!value_is_open(given, axis) && value_dim(given, axis) == value_dim(declared, axis));
  if (!fits)
    builder_fail(b, "input %d must be %s, got %s", index + 1, OPERAND_TEXT(&declared->type),
                 given ? OPERAND_TEXT(&given->type) : "nothing");
}

moonlet_status moonlet_model_call(moonlet_model *model, moonlet_value *const *inputs, int count,
                                  moonlet_values *outputs, moonlet_error *error) {
  const graph *g = model->graph;
  value *taken[MOONLET_MAX_FIELDS];
  builder b = builder_open(error);
  if (count != g->inputs.count)
    builder_fail(&b, "takes %d input%s, got %d", g->inputs.count, g->inputs.count == 1 ? "" : "s",
                 count);
  for (int i = 0; i < count && !b.failed; i++) {
    check_argument(&b, inputs[i], g->inputs.items[i], i);
    taken[i] = values_snapshot(&b, inputs[i]);
  }
  replay_settings settings = {*model->name ? model->name : NULL, .within = scope_being_traced()};
  graph_replay(&b, g, taken, outputs->items, &settings);
  outputs->count = g->outputs.count;
  if (values_hand_over(&b, outputs) == MOONLET_OK)
    return MOONLET_OK;
  return *model->name ? error_within(error, "model '%s'", model->name)
                      : error_within(error, "model");
}

int moonlet_model_input_count(const moonlet_model *model) {
  return model->graph->inputs.count;
}

int moonlet_model_output_count(const moonlet_model *model) {
  return model->graph->outputs.count;
}

moonlet_value *moonlet_model_input(const moonlet_model *model, int index) {
  return model->graph->inputs.items[index];
}

moonlet_value *moonlet_model_output(const moonlet_model *model, int index) {
  return model->graph->outputs.items[index];
}

static void add_resident_bytes(parameter *p, void *bytes) {
  *(int64_t *)bytes += p->data ? parameter_bytes(p) : 0;
}

int64_t moonlet_model_bytes(const moonlet_model *model) {
  int64_t bytes =
      (model->plans ? model->plans->arena_bytes : 0) + accumulation_bytes(model->accumulation);
  model_each_parameter(model, add_resident_bytes, &bytes);
  return bytes;
}

int moonlet_model_layer_count(const moonlet_model *model) {
  return model->graph->layers.count;
}

int moonlet_model_node_count(const moonlet_model *model) {
  return model->graph->nodes.count;
}

moonlet_node_info moonlet_model_node(const moonlet_model *model, int index) {
  _Static_assert((int)OP_MAX_INPUTS <= (int)MOONLET_MAX_VALUES, "a node's inputs must fit");
  const graph *g = model->graph;
  const node *n = g->nodes.items[index];
  int layer = n->scope ? pointer_map_get(&g->layer_positions, n->scope) : NO_LAYER;
  moonlet_node_info info = {n->op->name, layer, operand_public_shape(&n->out->type)};
  for (int i = 0; i < g->outputs.count; i++)
    info.is_output |= g->outputs.items[i]->node == n;
  for (int i = 0; i < n->input_count; i++)
    if (n->in[i])
      info.inputs[info.input_count++] = pointer_map_get(&g->node_positions, n->in[i]->node);
  return info;
}

moonlet_layer_info moonlet_model_layer(const moonlet_model *model, int index) {
  const graph *g = model->graph;
  const graph_layer *layer = &g->layers.items[index];
  moonlet_layer_info info = {layer->name, layer->scope->kind,
                             operand_public_shape(&layer->output->type)};
  for (int i = layer->first_weight; i < layer->weights_end; i++) {
    const graph_weight *weight = &g->weights.items[i];
    if (weight->layer != index || weight->parameter->role != PARAMETER_WEIGHT)
      continue;
    int64_t count = moonlet_shape_count(&weight->parameter->shape);
    info.weights += count;
    info.trained_weights += model_trains(model, i) ? count : 0;
  }
  return info;
}
