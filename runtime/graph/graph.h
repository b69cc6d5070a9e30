/* The nodes between some inputs and outputs, in order, with names for their layers and weights. */
#ifndef GRAPH_GRAPH_H
#define GRAPH_GRAPH_H

#include "base/pointer_map.h"
#include "ops/builder.h"

enum { GRAPH_MAX_NODES = 1 << 20, NO_LAYER = -1 };

typedef struct {
  scope *scope;
  char *name; /* whole: "block1.fc" */
  int parent; /* an earlier layer, or NO_LAYER */
  const value *output;
  int first_weight, weights_end; /* a range that holds all of its weights */
} graph_layer;

typedef struct {
  parameter *parameter;
  char *name; /* "block1.fc.weight" */
  int layer;
} graph_weight;

typedef struct {
  LIST(node *) nodes; /* each after those that it reads; the inputs come first, in order */
  LIST(value *) inputs, outputs;
  LIST(graph_layer) layers;
  LIST(graph_weight) weights, states; /* states have the role PARAMETER_STATE */
  graph_weight **weights_by_name;
  pointer_map node_positions, layer_positions, weight_positions; /* by node, scope, parameter */
  bool adds_loss; /* some layer adds a term to the loss */
} graph;

moonlet_status graph_new(value *const *inputs, int input_count, value *const *outputs,
                         int output_count, graph **made, moonlet_error *error);
void graph_free(graph *g);

/* The last stage of graph_new. */
moonlet_status graph_assign_names(graph *g, moonlet_error *error);
/* NOT_FOUND if there is none. */
int graph_find_weight(const graph *g, const char *name);
/* NULL if `s` is NULL or none of its layers. */
const char *graph_layer_name(const graph *g, const scope *s);
/* Puts that layer's kind and name before the error's message. */
moonlet_status graph_blame(const graph *g, const scope *s, moonlet_error *error);

typedef struct {
  const char *prefix; /* goes before the names of layers; may be NULL */
  bool new_layers;    /* they are copies, even without a prefix */
  scope *within;      /* for nodes that belong to no layer; may be NULL */
  /* Gives the parameter to use in place of one of the graph's; may be NULL. */
  parameter *(*substitute)(void *context, parameter *original);
  void *context;
} replay_settings;

/* Emits the graph again on other inputs. `settings` may be NULL. */
void graph_replay(builder *b, const graph *g, value *const *inputs, value **outputs,
                  const replay_settings *settings);

/* Whether running a batch in pieces would change the outputs. */
bool graph_outputs_mix_samples(const graph *g);
/* Whether it would change them or a term that a layer adds to the loss. */
bool graph_mixes_samples(const graph *g);
/* For each node, whether it is a reason for either; NULL if memory ran out. The caller frees it. */
bool *graph_mixing_nodes(const graph *g, bool with_terms);

#endif
