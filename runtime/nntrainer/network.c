/* Builds a description's layers, in graph order, into a model. */
#include "base/letters.h"
#include "nntrainer/assembly.h"
#include "nntrainer/layers/families.h"

static const nn_node *node_at(const nn_assembly *a, int node) {
  return &a->wiring.nodes.items[node];
}

static nn_network_layer *layer_of(const nn_assembly *a, int node) {
  return &a->network->layers.items[a->built[node].place];
}

moonlet_shape nn_named_shape(const nn_network *network, moonlet_shape stored) {
  const int64_t *dims = stored.dims;
  return network->channels_last ? MOONLET_SHAPE(dims[0], dims[3], dims[1], dims[2]) : stored;
}

static nn_shape stored_shape(const nn_assembly *a, nn_shape s) {
  return a->network->channels_last ? (nn_shape){s.batch, s.height, s.width, s.channels} : s;
}

static void check_declared_shapes(nn_assembly *a) {
  nn_call *call = &a->call;
  nn_shape shapes[NN_LIST_SIZE];
  int count = nn_shapes(call->properties, "input_shape", shapes, NN_LIST_SIZE);
  for (int i = 0; i < count && i < call->in.count; i++)
    nn_expect(call, call->in.items[i], "the input", nn_text(call->properties, "input_shape"),
              stored_shape(a, shapes[i]));
}

static void make_input(nn_assembly *a, int node) {
  nn_call *call = &a->call;
  nn_shape s;
  moonlet_value *input;
  if (nn_shapes(call->properties, "input_shape", &s, 1) > 1)
    nn_refuse(call, "a layer has one input_shape; give each of its inputs an input layer");
  s = stored_shape(a, s);
  if (!call->status &&
      nn_check(call, moonlet_input(MOONLET_F32, &MOONLET_SHAPE(s.channels, s.height, s.width),
                                   &input, call->error)))
    call->in.items[call->in.count++] = a->built[node].input = nn_hold(call, input);
}

static void gather_inputs(nn_assembly *a, int index) {
  const nn_node *node = node_at(a, index);
  nn_call *call = &a->call;
  int least = node->type->min_inputs, most = node->type->max_inputs;
  call->in = (moonlet_values){0};
  for (int i = 0; i < node->inputs.count; i++) {
    nn_port port = node->inputs.items[i];
    call->in.items[call->in.count++] = a->built[port.node].values[port.output];
  }
  if (!node->inputs.count && most)
    make_input(a, index);
  else if (node->declared != NN_IMPLIED)
    check_declared_shapes(a);
  if (call->in.count < least || call->in.count > most)
    nn_refuse(call, "the number of its inputs must be %s %d, but it is %d",
              call->in.count < least ? "at least" : "at most",
              call->in.count < least ? least : most, call->in.count);
}

static void run_builder(nn_call *call) {
  call->out.count = 1;
  moonlet_value *first =
      call->type->build ? call->type->build(call) : nn_compose(call, call->type->compose);
  call->out.items[0] = first;
}

/* The steps become samples of a larger batch. */
static void run_distributed(nn_call *call) {
  moonlet_value *x = call->in.items[0];
  if (call->in.count != 1)
    nn_refuse(call, "a distributed layer takes one input");
  if (!nn_expect(call, x, "the input of a distributed layer", "1:steps:width",
                 (nn_shape){.channels = 1}) ||
      !(call->in.items[0] = nn_reshape(call, x, 1, 1, nn_dim(x, WIDTH))))
    return;
  run_builder(call);
  for (int i = 0; i < call->out.count; i++) {
    moonlet_value *y = call->out.items[i];
    nn_expect(call, y, "what a distributed layer gives for a step", "1:1:width",
              (nn_shape){.channels = 1, .height = 1});
    call->out.items[i] = nn_reshape(call, y, 1, nn_dim(x, HEIGHT), nn_dim(y, WIDTH));
  }
}

static moonlet_status record(nn_assembly *a, int index, int first_weight, moonlet_error *error) {
  const nn_node *node = node_at(a, index);
  const moonlet_values *out = &a->call.out;
  nn_built *built = &a->built[index];
  if (node->wanted_outputs > out->count)
    return invalid(error, "another layer reads its output (%d), but it has only %d, counted from 0",
                   node->wanted_outputs - 1, out->count);
  built->place = a->network->layers.count;
  if (!LIST_PUSH(a->network->layers,
                 (nn_network_layer){NULL, node->type->kind.keyword, node->declared, out->count,
                                    NULL, first_weight, a->call.weights.count - first_weight}))
    return out_of_memory(error);
  nn_network_layer *layer = layer_of(a, index);
  layer->name = strdup(node->name);
  layer->outputs = NEW_ARRAY(moonlet_shape, out->count);
  built->values = NEW_ARRAY(moonlet_value *, out->count);
  if (!layer->name || !layer->outputs || !built->values)
    return out_of_memory(error);
  for (int i = 0; i < out->count; i++)
    layer->outputs[i] = moonlet_value_shape(built->values[i] = out->items[i]);
  return MOONLET_OK;
}

static moonlet_status build_node(nn_assembly *a, int index, moonlet_error *error) {
  const nn_node *node = node_at(a, index);
  nn_call *call = &a->call;
  /* The owner of shared weights may well come later, so the first of their users makes them. */
  nn_built *owner = &a->built[node->owner];
  call->lender = owner->has_user ? a->built[owner->first_user].layer : NULL;
  owner->first_user = owner->has_user ? owner->first_user : index;
  owner->has_user = true;
  call->name = node->name;
  call->type = node->type;
  call->properties = node->properties;
  call->wanted_outputs = node->wanted_outputs;
  call->layer = NULL;
  call->loss = NULL;
  int first_weight = call->weights.count;
  gather_inputs(a, index);
  bool distributed = node->declared != NN_IMPLIED && !node->type->takes_label &&
                     nn_bool(node->properties, "distribute", false);
  if (a->network->channels_last && (distributed || !nn_takes_channels_last(node->type)))
    nn_unsupported(call,
                   "with tensor_format=NHWC, a model has only dense layers, losses and layers "
                   "that work on each value, and none is distributed");
  if (!call->status)
    (distributed ? run_distributed : run_builder)(call);
  a->built[index].layer = call->layer;
  a->built[index].loss = call->loss;
  if (!call->status)
    nn_check(call, record(a, index, first_weight, error));
  return call->status && !call->blamed ? nn_node_blame(node, error) : call->status;
}

/* Some nodes, in the order of the data. */
typedef struct {
  int count, nodes[MOONLET_MAX_FIELDS];
} node_set;

static bool is_input(const nn_assembly *a, int node) {
  return a->built[node].input != NULL;
}

static bool has_label(const nn_assembly *a, int node) {
  return a->built[node].loss != NULL;
}

typedef bool node_test(const nn_assembly *a, int node);

/* Moves the node of that name, or one that follows from it, to `place` from further on. */
static moonlet_status move_named(const nn_assembly *a, const char *name, node_set *set, int place,
                                 moonlet_error *error) {
  int named;
  TRY(nn_wiring_find(&a->wiring, name, &named, error));
  for (int i = 0; i < set->count; i++) {
    int node = set->nodes[i];
    if (node != named && node_at(a, node)->origin != named)
      continue;
    if (i < place)
      return invalid(error, "'%s' is named twice", name);
    set->nodes[i] = set->nodes[place];
    set->nodes[place] = node;
    return MOONLET_OK;
  }
  return invalid(error, "'%s' is not one of them", name);
}

/* In graph order, unless the model's setting `key` gives another. */
static moonlet_status choose(const nn_assembly *a, node_test *test, const char *key,
                             const char *what, node_set *set, moonlet_error *error) {
  set->count = 0;
  for (int i = 0; i < a->wiring.nodes.count; i++) {
    if (!test(a, a->wiring.order[i]))
      continue;
    if (set->count == MOONLET_MAX_FIELDS)
      return fail(error, MOONLET_UNSUPPORTED, "a model has at most %d %s", MOONLET_MAX_FIELDS,
                  what);
    set->nodes[set->count++] = a->wiring.order[i];
  }
  nn_link names[MOONLET_MAX_FIELDS];
  int count = nn_links(&a->description->settings, key, names, MOONLET_MAX_FIELDS);
  if (count && count != set->count)
    return invalid(error, "the model's %s names %d, but the number of its %s is %d", key, count,
                   what, set->count);
  for (int i = 0; i < count; i++)
    if (move_named(a, names[i].name, set, i, error) != MOONLET_OK)
      return error_within(error, "the model's %s must name its %s", key, what);
  return MOONLET_OK;
}

static moonlet_status add_outputs(nn_assembly *a, int node, moonlet_value **outputs,
                                  moonlet_error *error) {
  nn_network *n = a->network;
  const nn_network_layer *layer = layer_of(a, node);
  for (int i = 0; i < layer->output_count; i++) {
    if (n->output_count == MOONLET_MAX_FIELDS)
      return fail(error, MOONLET_UNSUPPORTED, "a model has at most %d outputs", MOONLET_MAX_FIELDS);
    outputs[n->output_count] = a->built[node].values[i];
    n->outputs[n->output_count++] = (nn_field){layer->name, layer->outputs[i]};
  }
  return MOONLET_OK;
}

/* Those with a loss come first. */
static moonlet_status list_outputs(nn_assembly *a, moonlet_value **outputs, moonlet_error *error) {
  nn_network *n = a->network;
  node_set labelled;
  TRY(choose(a, has_label, "label_layers", "losses", &labelled, error));
  for (int i = 0; i < labelled.count; i++) {
    TRY(add_outputs(a, labelled.nodes[i], outputs, error));
    n->labels[n->label_count++] = n->outputs[i];
  }
  for (int i = 0; i < a->wiring.nodes.count; i++) {
    int node = a->wiring.order[i];
    if (!node_at(a, node)->readers.count && !has_label(a, node))
      TRY(add_outputs(a, node, outputs, error));
  }
  for (int i = 0; i < labelled.count; i++) {
    n->losses[i] = a->built[labelled.nodes[i]].loss;
    a->built[labelled.nodes[i]].loss = NULL;
  }
  n->loss_count = labelled.count ? n->output_count : 0;
  return MOONLET_OK;
}

static moonlet_status assemble(nn_assembly *a, moonlet_error *error) {
  nn_network *n = a->network;
  n->channels_last = nn_is(&a->description->settings, "tensor_format", "nhwc");
  TRY(nn_wire(a->description, &a->wiring, error));
  if (!(a->built = NEW_ARRAY(nn_built, a->wiring.nodes.count)))
    return out_of_memory(error);
  for (int i = 0; i < a->wiring.nodes.count; i++)
    TRY(build_node(a, a->wiring.order[i], error));
  moonlet_value *inputs[MOONLET_MAX_FIELDS], *outputs[MOONLET_MAX_FIELDS];
  node_set fed;
  TRY(choose(a, is_input, "input_layers", "inputs", &fed, error));
  for (int i = 0; i < fed.count; i++) {
    inputs[i] = a->built[fed.nodes[i]].input;
    n->inputs[n->input_count++] =
        (nn_field){layer_of(a, fed.nodes[i])->name, moonlet_value_shape(inputs[i])};
  }
  TRY(list_outputs(a, outputs, error));
  TRY(moonlet_model_new(inputs, n->input_count, outputs, n->output_count, NULL,
                        moonlet_random_next(&a->call.random), &n->model, error));
  return nn_settle_weights(a, error);
}

moonlet_status nn_network_new(const nn_description *description, uint64_t seed,
                              nn_network **network, moonlet_error *error) {
  if (!(*network = calloc(1, sizeof **network)))
    return out_of_memory(error);
  nn_assembly a = {description, *network, .call = {.error = error, .random = {seed}}};
  moonlet_status status = assemble(&a, error);
  for (int i = 0; a.built && i < a.wiring.nodes.count; i++) {
    moonlet_layer_release(a.built[i].layer);
    moonlet_loss_release(a.built[i].loss);
    free(a.built[i].values);
  }
  free(a.built);
  nn_call_close(&a.call);
  nn_wiring_free(&a.wiring);
  if (status != MOONLET_OK) {
    nn_network_free(*network);
    *network = NULL;
  }
  return status;
}

void nn_network_free(nn_network *network) {
  if (!network)
    return;
  for (int i = 0; i < network->layers.count; i++) {
    free(network->layers.items[i].name);
    free(network->layers.items[i].outputs);
  }
  for (int i = 0; i < network->weights.count; i++)
    free(network->weights.items[i].name);
  for (int i = 0; i < network->loss_count; i++)
    moonlet_loss_release(network->losses[i]);
  free(network->layers.items);
  free(network->weights.items);
  moonlet_model_release(network->model);
  free(network);
}

const nn_network_layer *nn_network_find(const nn_network *network, const char *name) {
  for (int i = 0; i < network->layers.count; i++)
    if (same_letters(network->layers.items[i].name, name))
      return &network->layers.items[i];
  return NULL;
}
