#include "graph/graph.h"

#include "ops/added_loss.h"

#include <math.h>

static bool visit(graph *g, node *n) {
  if (pointer_map_get(&g->node_positions, n) != NOT_FOUND)
    return true;
  if (!pointer_map_set(&g->node_positions, n, g->nodes.count) || !LIST_PUSH(g->nodes, n))
    return false;
  node_retain(n);
  return true;
}

static int by_creation(const void *a, const void *b) {
  uint64_t first = (*(node *const *)a)->serial, second = (*(node *const *)b)->serial;
  return (first > second) - (first < second);
}

static moonlet_status take_ends(graph *g, value *const *inputs, int input_count,
                                value *const *outputs, int output_count, moonlet_error *error) {
  for (int i = 0; i < input_count; i++) {
    if (!made_by(inputs[i], &op_input))
      return invalid(error, "input %d does not come from ml.input", i + 1);
    if (pointer_map_get(&g->node_positions, inputs[i]->node) != NOT_FOUND)
      return invalid(error, "input %d is listed twice", i + 1);
    if (!visit(g, inputs[i]->node) || !LIST_PUSH(g->inputs, inputs[i]))
      return out_of_memory(error);
  }
  for (int i = 0; i < output_count; i++) {
    if (!outputs[i])
      return invalid(error, "output %d is missing", i + 1);
    if (!visit(g, outputs[i]->node) || !LIST_PUSH(g->outputs, outputs[i]))
      return out_of_memory(error);
  }
  return MOONLET_OK;
}

static moonlet_status collect_nodes(graph *g, moonlet_error *error) {
  int first = g->inputs.count;
  for (int at = first; at < g->nodes.count; at++) {
    const node *n = g->nodes.items[at];
    if (n->op == &op_input)
      return invalid(error, "the outputs depend on an input (%s) that is not among the inputs",
                     OPERAND_TEXT(&n->out->type));
    if (g->nodes.count > GRAPH_MAX_NODES)
      return invalid(error, "a graph has at most %d ops", GRAPH_MAX_NODES);
    g->adds_loss |= (n->op->flags & OP_ADDS_LOSS) != 0;
    for (int i = 0; i < n->input_count; i++)
      if (n->in[i] && !visit(g, n->in[i]->node))
        return out_of_memory(error);
  }
  if (g->nodes.count > first)
    qsort(g->nodes.items + first, (size_t)(g->nodes.count - first), sizeof(node *), by_creation);
  for (int at = first; at < g->nodes.count; at++)
    if (!pointer_map_set(&g->node_positions, g->nodes.items[at], at))
      return out_of_memory(error);
  return MOONLET_OK;
}

/* Lists a scope, after its parents. Gives NO_LAYER if memory ran out. */
static int layer_of(graph *g, scope *s) {
  int index = pointer_map_get(&g->layer_positions, s);
  if (index != NOT_FOUND)
    return index;
  int parent = s->parent ? layer_of(g, s->parent) : NO_LAYER;
  if ((s->parent && parent == NO_LAYER) ||
      !pointer_map_set(&g->layer_positions, s, g->layers.count) ||
      !LIST_PUSH(g->layers, (graph_layer){.scope = s, .parent = parent}))
    return NO_LAYER;
  return g->layers.count - 1;
}

static bool add_weight(graph *g, parameter *p, int layer) {
  if (pointer_map_get(&g->weight_positions, p) != NOT_FOUND)
    return true;
  __typeof__(g->weights) *list = p->role == PARAMETER_STATE ? &g->states : &g->weights;
  if (list == &g->weights && layer != NO_LAYER) {
    graph_layer *owner = &g->layers.items[layer];
    owner->first_weight = owner->weights_end ? owner->first_weight : list->count;
    owner->weights_end = list->count + 1;
  }
  return pointer_map_set(&g->weight_positions, p, list->count) &&
         LIST_PUSH(*list, (graph_weight){.parameter = p, .layer = layer});
}

static moonlet_status collect_layers(graph *g, moonlet_error *error) {
  for (int at = g->inputs.count; at < g->nodes.count; at++) {
    node *n = g->nodes.items[at];
    int layer = n->scope ? layer_of(g, n->scope) : NO_LAYER;
    if ((n->scope && layer == NO_LAYER) || (n->parameter && !add_weight(g, n->parameter, layer)))
      return out_of_memory(error);
    for (; layer != NO_LAYER; layer = g->layers.items[layer].parent)
      if (!g->layers.items[layer].output || !value_parameter(n->out))
        g->layers.items[layer].output = n->out;
  }
  return MOONLET_OK;
}

moonlet_status graph_new(value *const *inputs, int input_count, value *const *outputs,
                         int output_count, graph **made, moonlet_error *error) {
  graph *g = *made = calloc(1, sizeof *g);
  if (!g)
    return out_of_memory(error);
  if (take_ends(g, inputs, input_count, outputs, output_count, error) || collect_nodes(g, error) ||
      collect_layers(g, error) || graph_assign_names(g, error)) {
    graph_free(g);
    *made = NULL;
    return error->status;
  }
  return MOONLET_OK;
}

void graph_free(graph *g) {
  if (!g)
    return;
  for (int i = 0; i < g->layers.count; i++)
    free(g->layers.items[i].name);
  for (int i = 0; i < g->weights.count; i++)
    free(g->weights.items[i].name);
  for (int i = g->nodes.count - 1; i >= 0; i--)
    node_release(g->nodes.items[i]);
  void *arrays[] = {g->nodes.items,   g->inputs.items, g->outputs.items,  g->layers.items,
                    g->weights.items, g->states.items, g->weights_by_name};
  for (int i = 0; i < COUNT_OF(arrays); i++)
    free(arrays[i]);
  pointer_map_clear(&g->node_positions);
  pointer_map_clear(&g->layer_positions);
  pointer_map_clear(&g->weight_positions);
  free(g);
}

typedef enum { NO_BATCH, BATCH_FIRST, BATCH_ELSEWHERE } batch_place;

static batch_place find_batch(const value *v) {
  for (int axis = 1; axis < value_rank(v); axis++)
    if (value_axis_has_batch(v, axis))
      return BATCH_ELSEWHERE;
  return value_rank(v) && value_axis_has_batch(v, 0) ? BATCH_FIRST : NO_BATCH;
}

static bool is_multiple_of_batch_size(const value *v) {
  static const int64_t batch[PROBES] = BATCH_PROBES;
  return v->type.number != v->second_probe.number && fmod(v->type.number, (double)batch[0]) == 0;
}

/* `counts` says of each earlier node whether it is a number that follows from the batch size. */
static bool node_mixes_samples(const graph *g, int at, bool *counts) {
  const node *n = g->nodes.items[at];
  bool reads_samples = false, computes_with_count = false;
  for (int i = 0; i < n->input_count; i++) {
    if (!n->in[i])
      continue;
    bool is_count = counts[pointer_map_get(&g->node_positions, n->in[i]->node)];
    bool shape_only = n->op->shape_only >> i & 1, sizes_input_0 = shape_only && i > 0;
    computes_with_count |= is_count && !sizes_input_0;
    reads_samples |= is_count || (!shape_only && find_batch(n->in[i]) != NO_BATCH);
  }
  if (n->out->type.known) {
    counts[at] = computes_with_count || is_multiple_of_batch_size(n->out);
    return false;
  }
  call_frame frame;
  return computes_with_count ||
         (reads_samples && (find_batch(n->out) != BATCH_FIRST ||
                            (n->op->mixes_samples && n->op->mixes_samples(node_call(n, &frame)))));
}

static void mark_sources_of_outputs(const graph *g, bool *marked) {
  for (int i = 0; i < g->outputs.count; i++)
    marked[pointer_map_get(&g->node_positions, g->outputs.items[i]->node)] = true;
  for (int at = g->nodes.count - 1; at >= 0; at--) {
    const node *n = g->nodes.items[at];
    for (int i = 0; marked[at] && i < (n->op == &op_carry ? 1 : n->input_count); i++)
      if (n->in[i])
        marked[pointer_map_get(&g->node_positions, n->in[i]->node)] = true;
  }
}

bool *graph_mixing_nodes(const graph *g, bool with_terms) {
  bool *mixing = NEW_ARRAY(bool, 2 * g->nodes.count); /* the second half is for the counts */
  if (mixing && !with_terms)
    mark_sources_of_outputs(g, mixing);
  for (int at = 0; mixing && at < g->nodes.count; at++)
    mixing[at] = (with_terms || mixing[at]) && node_mixes_samples(g, at, mixing + g->nodes.count);
  return mixing;
}

static bool mixes_samples(const graph *g, bool with_terms) {
  bool *mixing = graph_mixing_nodes(g, with_terms);
  /* Without memory, the answer that is always safe. */
  bool mixes = !mixing || memchr(mixing, true, (size_t)g->nodes.count);
  free(mixing);
  return mixes;
}

bool graph_outputs_mix_samples(const graph *g) {
  return mixes_samples(g, false);
}

bool graph_mixes_samples(const graph *g) {
  return mixes_samples(g, true);
}
