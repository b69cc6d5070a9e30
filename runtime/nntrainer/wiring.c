#include "nntrainer/wiring.h"

#include "base/options.h"
#include "nntrainer/layers/families.h"

#include <stdio.h>

static const nn_properties no_properties;

/* An input of a declared layer. */
typedef struct {
  int reader, layer, output; /* in the description */
  nn_port port;              /* what stands for it among the nodes */
  bool placed;
} reading;

typedef struct {
  const nn_description *description;
  nn_wiring *wiring;
  LIST(reading) links;
  int *nodes; /* of the declared layers */
  moonlet_error *error;
} wirer;

static const nn_properties *properties_of(const wirer *w, int layer) {
  return &w->description->layers.items[layer]->properties;
}

static const nn_layer_type *type_of(const wirer *w, int layer) {
  return nn_layer_type_of(w->description->layers.items[layer]->kind->keyword);
}

static nn_node *node_at(const wirer *w, int node) {
  return &w->wiring->nodes.items[node];
}

moonlet_status nn_node_blame(const nn_node *node, moonlet_error *error) {
  return error_within(error, "%s '%s'", node->type->kind.keyword, node->name);
}

static int find_node(const nn_wiring *wiring, const char *name) {
  for (int i = 0; i < wiring->nodes.count; i++)
    if (strcmp(wiring->nodes.items[i].name, name) == 0)
      return i;
  return -1;
}

moonlet_status nn_wiring_find(const nn_wiring *wiring, const char *name, int *node,
                              moonlet_error *error) {
  if ((*node = find_node(wiring, name)) >= 0)
    return MOONLET_OK;
  const char **names = NEW_ARRAY(const char *, wiring->nodes.count);
  for (int i = 0; names && i < wiring->nodes.count; i++)
    names[i] = wiring->nodes.items[i].name;
  fail_unknown(error, "layer", name, names, names ? (size_t)wiring->nodes.count : 0);
  free(names);
  return MOONLET_INVALID;
}

static moonlet_status add_node(wirer *w, const char *name, nn_node node) {
  node.owner = w->wiring->nodes.count;
  if ((node.name = strdup(name)) && LIST_PUSH(w->wiring->nodes, node))
    return MOONLET_OK;
  free(node.name);
  return out_of_memory(w->error);
}

static moonlet_status join(wirer *w, nn_port from, int to) {
  nn_node *source = node_at(w, from.node);
  source->wanted_outputs = (int)max64(source->wanted_outputs, min64(from.output, INT_MAX - 1) + 1);
  return LIST_PUSH(node_at(w, to)->inputs, from) ? MOONLET_OK : out_of_memory(w->error);
}

static bool is_taken(const wirer *w, const char *name) {
  return nn_description_find(w->description, name) >= 0 || find_node(w->wiring, name) >= 0;
}

/* Adds a layer that reads `port`, and moves the port to it. */
static moonlet_status add_implied(wirer *w, const char *keyword, const char *suffix,
                                  const nn_properties *properties, nn_port *port) {
  int origin = node_at(w, port->node)->origin, node = w->wiring->nodes.count;
  char name[2 * NN_NAME_SIZE];
  size_t length = (size_t)snprintf(name, sizeof name, "%s/%s", node_at(w, origin)->name, suffix);
  while (is_taken(w, name)) { /* it ends, since no declared name is half as long as the room */
    name[length++] = '_';
    name[length] = 0;
  }
  TRY(add_node(w, name,
               (nn_node){NULL, nn_layer_type_of(keyword), properties, NN_IMPLIED, origin}));
  TRY(join(w, *port, node));
  *port = (nn_port){node, 0};
  return MOONLET_OK;
}

/* Points every link to the same output as `first` at `port`, through a multiout if need be. */
static moonlet_status place_links(wirer *w, reading *first, nn_port port) {
  const reading *end = w->links.items + w->links.count;
  int count = 0;
  for (const reading *l = first; l < end; l++)
    count += l->layer == first->layer && l->output == first->output;
  if (count > 1) {
    char suffix[NN_NAME_SIZE];
    snprintf(suffix, sizeof suffix, "generated_out_%d", first->output);
    TRY(add_implied(w, "multiout", suffix, &no_properties, &port));
  }
  for (reading *l = first; l < end; l++)
    if (l->layer == first->layer && l->output == first->output) {
      l->port = port;
      l->placed = true;
      port.output += count > 1;
    }
  return MOONLET_OK;
}

static moonlet_status add_declared(wirer *w, int layer) {
  const nn_properties *p = properties_of(w, layer);
  int node = w->nodes[layer] = w->wiring->nodes.count;
  TRY(add_node(w, nn_text(p, "name"), (nn_node){NULL, type_of(w, layer), p, layer, node}));
  nn_port end = {node, 0};
  if (nn_text(p, "activation") && !nn_is(p, "activation", "none") &&
      type_of(w, layer) != nn_layer_type_of("activation"))
    TRY(add_implied(w, "activation", "activation_realized", p, &end));
  if (nn_bool(p, "flatten", false))
    TRY(add_implied(w, "flatten", "flatten_realized", &no_properties, &end));
  for (int i = 0; i < w->links.count; i++) {
    reading *l = &w->links.items[i];
    if (l->layer == layer && !l->placed)
      TRY(place_links(w, l, l->output ? (nn_port){node, l->output} : end));
  }
  return MOONLET_OK;
}

static moonlet_status find_declared(const wirer *w, const char *key, const char *name, int *layer) {
  if ((*layer = nn_description_find(w->description, name)) >= 0)
    return MOONLET_OK;
  int count = w->description->layers.count;
  const char **names = NEW_ARRAY(const char *, count);
  for (int i = 0; names && i < count; i++)
    names[i] = nn_text(properties_of(w, i), "name");
  fail_unknown(w->error, "layer", name, names, names ? (size_t)count : 0);
  free(names);
  return error_within(w->error, "%s", key);
}

static moonlet_status add_link(wirer *w, reading l) {
  return LIST_PUSH(w->links, l) ? MOONLET_OK : out_of_memory(w->error);
}

static moonlet_status read_links(wirer *w, int reader) {
  const nn_properties *p = properties_of(w, reader);
  TRY(nn_properties_require(p, type_of(w, reader)->kind.tables, w->error));
  nn_link given[NN_LIST_SIZE];
  int count = nn_links(p, "input_layers", given, NN_LIST_SIZE);
  for (int i = 0; i < count; i++) {
    int layer;
    TRY(find_declared(w, "input_layers", given[i].name, &layer));
    TRY(add_link(w, (reading){reader, layer, given[i].output}));
  }
  if (count || nn_text(p, "input_shape") || type_of(w, reader)->max_inputs == 0)
    return MOONLET_OK;
  if (reader == 0)
    return invalid(w->error, "the first layer needs an input_shape");
  return add_link(w, (reading){reader, reader - 1});
}

static moonlet_status find_owner(wirer *w, int layer) {
  int owner = layer;
  const char *name;
  for (int hops = 0; (name = nn_text(properties_of(w, owner), "shared_from")); hops++) {
    int before = owner;
    TRY(find_declared(w, "shared_from", name, &owner));
    if (owner == before)
      break;
    if (hops > w->description->layers.count)
      return invalid(w->error, "shared_from leads round in a circle, through '%s'", name);
  }
  node_at(w, w->nodes[layer])->owner = w->nodes[owner];
  return MOONLET_OK;
}

/* Does `work` for each declared layer, and names the one that fails. */
static moonlet_status each_layer(wirer *w, moonlet_status (*work)(wirer *w, int layer)) {
  for (int i = 0; i < w->description->layers.count; i++)
    if (work(w, i) != MOONLET_OK)
      return error_within(w->error, "%s '%s'", type_of(w, i)->kind.keyword,
                          nn_text(properties_of(w, i), "name"));
  return MOONLET_OK;
}

/* For loss=cross, the loss takes the place of the last activation. */
static moonlet_status add_loss(wirer *w, const char *loss, int last) {
  nn_node *node = node_at(w, last);
  bool replaces = strcmp(loss, "cross") == 0;
  if (replaces) {
    bool activates = node->type == nn_layer_type_of("activation");
    loss = activates && nn_is(node->properties, "activation", "softmax")   ? "cross_softmax"
           : activates && nn_is(node->properties, "activation", "sigmoid") ? "cross_sigmoid"
                                                                           : NULL;
    if (!loss)
      return invalid(w->error,
                     "loss=cross needs a softmax or sigmoid activation last, but the last layer is "
                     "%s '%s'",
                     node->type->kind.keyword, node->name);
  }
  const nn_layer_type *type = nn_layer_type_of(loss);
  if (!type)
    return fail(w->error, MOONLET_UNSUPPORTED, "loss=%s has no layer, in NNTrainer either", loss);
  char name[NN_NAME_SIZE];
  int number = 0;
  do
    snprintf(name, sizeof name, "%s%d", loss, number++);
  while (is_taken(w, name));
  if (!replaces) {
    TRY(add_node(w, name, (nn_node){NULL, type, &no_properties, NN_IMPLIED, node->origin}));
    return join(w, (nn_port){last, 0}, w->wiring->nodes.count - 1);
  }
  node->type = type;
  if (node->declared != NN_IMPLIED) /* so that its handle still finds it */
    return MOONLET_OK;
  free(node->name);
  return (node->name = strdup(name)) ? MOONLET_OK : out_of_memory(w->error);
}

static moonlet_status add_losses(wirer *w) {
  const char *loss = nn_text(&w->description->settings, "loss");
  for (int i = 0, count = w->wiring->nodes.count; i < count; i++) {
    const nn_node *node = node_at(w, i);
    if (node->type->takes_label && node->wanted_outputs) {
      error_set(w->error, MOONLET_INVALID, "it takes a label, so no layer can follow it");
      return nn_node_blame(node, w->error);
    }
    if (loss && strcmp(loss, "none") != 0 && !node->wanted_outputs && !node->type->takes_label)
      TRY(add_loss(w, loss, i));
  }
  return MOONLET_OK;
}

static moonlet_status list_readers(wirer *w) {
  for (int i = 0; i < w->wiring->nodes.count; i++)
    for (int input = 0; input < node_at(w, i)->inputs.count; input++)
      if (!LIST_PUSH(node_at(w, node_at(w, i)->inputs.items[input].node)->readers, i))
        return out_of_memory(w->error);
  return MOONLET_OK;
}

typedef struct {
  enum { UNSEEN, OPEN, FINISHED } state;
  int next_reader, parent;
} visit;

/* Depth first, filling the order from its end. */
static moonlet_status walk_from(wirer *w, int at, visit *visits, int *unfilled) {
  visits[at] = (visit){OPEN, .parent = -1};
  while (at >= 0) {
    const nn_node *node = node_at(w, at);
    if (visits[at].next_reader == node->readers.count) {
      visits[at].state = FINISHED;
      w->wiring->order[--*unfilled] = at;
      at = visits[at].parent;
      continue;
    }
    int reader = node->readers.items[visits[at].next_reader++];
    if (visits[reader].state == OPEN)
      return invalid(w->error, "the layers form a cycle: '%s' reads '%s', which depends on it",
                     node_at(w, reader)->name, node_at(w, node->origin)->name);
    if (visits[reader].state == UNSEEN) {
      visits[reader] = (visit){OPEN, .parent = at};
      at = reader;
    }
  }
  return MOONLET_OK;
}

static moonlet_status sort(wirer *w) {
  int count = w->wiring->nodes.count, unfilled = count;
  visit *visits = NEW_ARRAY(visit, count);
  w->wiring->order = NEW_ARRAY(int, count);
  moonlet_status status = visits && w->wiring->order ? MOONLET_OK : out_of_memory(w->error);
  for (int i = 0; status == MOONLET_OK && i < count; i++)
    if (visits[i].state == UNSEEN)
      status = walk_from(w, i, visits, &unfilled);
  free(visits);
  return status;
}

static moonlet_status wire(wirer *w) {
  TRY(each_layer(w, read_links));
  TRY(each_layer(w, add_declared));
  TRY(each_layer(w, find_owner));
  for (int i = 0; i < w->links.count; i++)
    TRY(join(w, w->links.items[i].port, w->nodes[w->links.items[i].reader]));
  TRY(add_losses(w));
  TRY(list_readers(w));
  return sort(w);
}

moonlet_status nn_wire(const nn_description *description, nn_wiring *wiring, moonlet_error *error) {
  if (!description->layers.count)
    return invalid(error, "the model has no layers");
  wirer w = {description, wiring, .nodes = NEW_ARRAY(int, description->layers.count), error};
  moonlet_status status = w.nodes ? wire(&w) : out_of_memory(error);
  free(w.nodes);
  free(w.links.items);
  return status;
}

void nn_wiring_free(nn_wiring *wiring) {
  for (int i = 0; i < wiring->nodes.count; i++) {
    free(wiring->nodes.items[i].name);
    free(wiring->nodes.items[i].inputs.items);
    free(wiring->nodes.items[i].readers.items);
  }
  free(wiring->nodes.items);
  free(wiring->order);
}
