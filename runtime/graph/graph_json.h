/* Graphs to and from JSON. The graphs of one file share its lists of layers and parameters. */
#ifndef GRAPH_GRAPH_JSON_H
#define GRAPH_GRAPH_JSON_H

#include "graph/archive.h"
#include "graph/graph.h"

typedef struct {
  json_work *j;
  archive_list tensors;
  cJSON *layers, *parameters;
  pointer_map layer_numbers, parameter_numbers;
  int graph_count;
} graph_writer;

/* Adds the shared lists to `root`. */
graph_writer graph_writer_open(json_work *j, cJSON *root);
void graph_writer_close(graph_writer *w);
/* The first graph's weights go into the archive under their plain names. */
void graph_to_json(graph_writer *w, cJSON *to, const graph *g);
/* Adds it to the archive, and writes its name there under `key`. */
void graph_put_constant(graph_writer *w, cJSON *to, const char *key, const moonlet_tensor *tensor);

typedef struct {
  json_work *j;
  archive *tensors;
  LIST(scope *) layers;
  LIST(parameter *) parameters;
  builder b; /* holds every node that has been read */
} graph_reader;

typedef struct {
  int input_count, output_count;
  value *inputs[MOONLET_MAX_VALUES], *outputs[MOONLET_MAX_VALUES];
} graph_ends;

/* Reads the shared lists, and the parameters' values. */
graph_reader graph_reader_open(json_work *j, archive *tensors, const cJSON *root);
void graph_reader_close(graph_reader *r);
/* A saved name without the prefix that marks a registered kind, which must be registered here. */
const char *graph_kind_name(json_work *j, const char *saved);
/* Emits each node again, so it passes the checks that it passed when first made. */
void graph_from_json(graph_reader *r, const cJSON *from, graph_ends *ends);

#endif
