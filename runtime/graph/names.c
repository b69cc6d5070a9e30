/* The names of a graph's layers and weights. */
#include "graph/graph.h"

#include <search.h>
#include <stdio.h>

/* The last number given to a layer of one kind. */
typedef struct {
  const char *kind;
  int last;
} counter;

static int by_text(const void *a, const void *b) {
  return strcmp(a, b);
}

static int by_kind(const void *a, const void *b) {
  return strcmp(((const counter *)a)->kind, ((const counter *)b)->kind);
}

static void keep(void *item) {
  (void)item;
}

static char *joined(const char *prefix, const char *name) {
  char *whole;
  return asprintf(&whole, "%s%s%s", prefix ? prefix : "", prefix ? "." : "", name) < 0 ? NULL
                                                                                       : whole;
}

/* The kind and its next number, passing over names that users gave. */
static char *numbered(counter *count, void *const *taken) {
  for (;;) {
    char *name;
    if (asprintf(&name, "%s_%d", count->kind, ++count->last) < 0)
      return NULL;
    if (!tfind(name, taken, by_text))
      return name;
    free(name);
  }
}

/* A name holds those of all the layers around it, so long ones would take quadratic memory. */
static moonlet_status name_layers(graph *g, counter *counters, moonlet_error *error) {
  enum { LONGEST_NAME = 1024 };
  moonlet_status status = MOONLET_OK;
  void *taken = NULL, *kinds = NULL;
  bool good = true;
  for (int i = 0; good && i < g->layers.count; i++) {
    const scope *s = g->layers.items[i].scope;
    good = !s->name || s->parent || tsearch(s->name, &taken, by_text);
  }
  for (int i = 0; good && status == MOONLET_OK && i < g->layers.count; i++) {
    graph_layer *layer = &g->layers.items[i];
    if (layer->scope->name) {
      const char *parent = layer->parent == NO_LAYER ? NULL : g->layers.items[layer->parent].name;
      layer->name = joined(parent, layer->scope->name);
    } else {
      counters[i].kind = layer->scope->kind;
      counter **count = tsearch(&counters[i], &kinds, by_kind);
      layer->name = count ? numbered(*count, &taken) : NULL;
    }
    good = layer->name;
    if (good && strlen(layer->name) > LONGEST_NAME)
      status = invalid(error, "the name of layer '%.40s...' is longer than %d bytes", layer->name,
                       LONGEST_NAME);
  }
  tdestroy(taken, keep);
  tdestroy(kinds, keep);
  return good ? status : out_of_memory(error);
}

static int by_name(const void *a, const void *b) {
  return strcmp((*(graph_weight *const *)a)->name, (*(graph_weight *const *)b)->name);
}

moonlet_status graph_assign_names(graph *g, moonlet_error *error) {
  counter *counters = NEW_ARRAY(counter, g->layers.count);
  moonlet_status status = counters ? name_layers(g, counters, error) : out_of_memory(error);
  free(counters);
  TRY(status);
  graph_weight **sorted = g->weights_by_name = NEW_ARRAY(graph_weight *, g->weights.count);
  if (!sorted)
    return out_of_memory(error);
  for (int i = 0; i < g->weights.count; i++) {
    graph_weight *weight = sorted[i] = &g->weights.items[i];
    const char *layer = weight->layer == NO_LAYER ? NULL : g->layers.items[weight->layer].name;
    if (!(weight->name = joined(layer, weight->parameter->name)))
      return out_of_memory(error);
  }
  qsort(sorted, (size_t)g->weights.count, sizeof *sorted, by_name);
  for (int i = 1; i < g->weights.count; i++)
    if (by_name(&sorted[i - 1], &sorted[i]) == 0)
      return invalid(error,
                     "two weights are named '%s': give their layers, or the models that "
                     "hold them, different names",
                     sorted[i]->name);
  return MOONLET_OK;
}

int graph_find_weight(const graph *g, const char *name) {
  graph_weight wanted = {.name = (char *)name}, *key = &wanted;
  graph_weight **found =
      bsearch(&key, g->weights_by_name, (size_t)g->weights.count, sizeof key, by_name);
  return found ? (int)(*found - g->weights.items) : NOT_FOUND;
}

const char *graph_layer_name(const graph *g, const scope *s) {
  int layer = s ? pointer_map_get(&g->layer_positions, s) : NOT_FOUND;
  return layer == NOT_FOUND ? NULL : g->layers.items[layer].name;
}

moonlet_status graph_blame(const graph *g, const scope *s, moonlet_error *error) {
  const char *name = graph_layer_name(g, s);
  if (name)
    return error_within(error, "%s '%s'", s->kind, name);
  return s ? error_within(error, "%s", s->kind) : error->status;
}
