#include "graph/graph.h"

#include <stdio.h>

typedef struct {
  const graph *graph;
  const replay_settings *settings;
  value *(*results)[OP_MAX_OUTPUTS]; /* for each node */
  scope **layers;                    /* for each layer, if they are copied */
} replay;

static value *result_for(const replay *r, const value *original) {
  return r->results[pointer_map_get(&r->graph->node_positions, original->node)][original->slot];
}

static bool copies_layers(const replay_settings *settings) {
  return settings->prefix || settings->new_layers;
}

static moonlet_status copy_layers(const replay *r, moonlet_error *error) {
  for (int i = 0; i < r->graph->layers.count; i++) {
    const graph_layer *layer = &r->graph->layers.items[i];
    char *name;
    if (layer->parent != NO_LAYER || !r->settings->prefix) {
      scope *parent = layer->parent == NO_LAYER ? NULL : r->layers[layer->parent];
      TRY(scope_new(layer->scope->kind, layer->scope->name, parent, &r->layers[i], error));
    } else if (asprintf(&name, "%s.%s", r->settings->prefix, layer->name) < 0) {
      return out_of_memory(error);
    } else {
      moonlet_status status = scope_new(layer->scope->kind, name, NULL, &r->layers[i], error);
      free(name);
      TRY(status);
    }
  }
  return MOONLET_OK;
}

static void replay_node(builder *b, const replay *r, const node *n, value **results) {
  const replay_settings *settings = r->settings;
  b->scope = !n->scope ? settings->within
             : copies_layers(settings)
                 ? r->layers[pointer_map_get(&r->graph->layer_positions, n->scope)]
                 : n->scope;
  if (n->op == &op_constant) {
    results[0] = emit_constant(b, n->tensor);
  } else if (n->op == &op_parameter) {
    parameter *p = n->parameter;
    results[0] =
        emit_parameter(b, settings->substitute ? settings->substitute(settings->context, p) : p);
  } else {
    value *inputs[OP_MAX_INPUTS];
    for (int i = 0; i < n->input_count; i++)
      inputs[i] = n->in[i] ? result_for(r, n->in[i]) : NULL;
    emit_all(b, n->op, n->settings, inputs, n->input_count, results);
  }
  if (b->failed)
    graph_blame(r->graph, n->scope, b->error);
}

void graph_replay(builder *b, const graph *g, value *const *inputs, value **outputs,
                  const replay_settings *settings) {
  scope *outer = b->scope;
  replay_settings plain = {.within = outer};
  replay r = {g, settings ? settings : &plain,
              calloc((size_t)g->nodes.count + 1, sizeof *r.results),
              NEW_ARRAY(scope *, g->layers.count)};
  bool good = r.results && r.layers;
  if (!good && !b->failed)
    builder_check(b, out_of_memory(b->error));
  if (good && !b->failed && copies_layers(r.settings))
    builder_check(b, copy_layers(&r, b->error));
  for (int at = 0; good && at < g->nodes.count && !b->failed; at++)
    if (at < g->inputs.count)
      r.results[at][0] = inputs[at];
    else
      replay_node(b, &r, g->nodes.items[at], r.results[at]);
  for (int i = 0; i < g->outputs.count; i++)
    outputs[i] =
        good && !b->failed ? result_for(&r, g->outputs.items[i]) : builder_fail(b, "no output");
  b->scope = outer;
  for (int i = 0; r.layers && i < g->layers.count; i++)
    scope_release(r.layers[i]);
  free(r.layers);
  free(r.results);
}
