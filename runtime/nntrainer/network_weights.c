/* Finds a network's weights in its model, and gives them their layers' settings. */
#include "nntrainer/assembly.h"
#include "nntrainer/weight_rows.h"
#include "train/model.h"

#include <math.h>
#include <stdio.h>

static const nn_network_layer *layer_of(const nn_assembly *a, int node) {
  return &a->network->layers.items[a->built[node].place];
}

static const nn_weight_note *notes_of(const nn_assembly *a, int node) {
  return a->call.weights.items + layer_of(a, node)->first_weight;
}

/* A shared weight has the name of any one of the layers that use it. */
static int find_in_model(const nn_assembly *a, int owner, const char *model_name) {
  int count = a->wiring.nodes.count, index = NOT_FOUND;
  for (int i = 0; i < count && index == NOT_FOUND; i++) {
    const nn_node *user = &a->wiring.nodes.items[(owner + i) % count];
    if (user->owner != owner)
      continue;
    char name[2 * NN_NAME_SIZE];
    snprintf(name, sizeof name, "%s.%s", user->name, model_name);
    index = model_find_weight(a->network->model, name);
  }
  return index;
}

static moonlet_shape their_shape(const nn_weight_note *note, moonlet_shape ours) {
  if (note->shape.rank)
    return note->shape;
  moonlet_shape theirs = MOONLET_SHAPE(1, 1, 1, 1);
  for (int axis = 0; axis < ours.rank; axis++)
    theirs.dims[theirs.rank - ours.rank + axis] =
        ours.dims[note->swapped && axis < 2 ? !axis : axis];
  return theirs;
}

static moonlet_dtype dtype_named(const char *text) {
  static const struct {
    const char *start;
    moonlet_dtype dtype;
  } names[] = {{"fp16", MOONLET_F16}, {"qint8", MOONLET_INT8}, {"qint4", MOONLET_INT4}};
  for (int i = 0; text && i < COUNT_OF(names); i++)
    if (strncmp(text, names[i].start, strlen(names[i].start)) == 0)
      return names[i].dtype;
  return MOONLET_F32;
}

/* model_tensor_type is "weights-activations". Only matrices and filters are ever integers. */
static moonlet_dtype file_dtype(const nn_assembly *a, const nn_properties *p,
                                const nn_weight_note *note) {
  const char *both = nn_text(&a->description->settings, "model_tensor_type");
  const char *dash = both ? strchr(both, '-') : NULL;
  moonlet_dtype activations = dtype_named(dash ? dash + 1 : NULL);
  const char *own = nn_text(p, nn_text(p, "tensor_dtype") ? "tensor_dtype" : "weight_dtype");
  moonlet_dtype weights = own                          ? dtype_named(own)
                          : nn_bool(p, "packed", true) ? dtype_named(both)
                                                       : activations;
  bool unfit =
      moonlet_dtype_is_quantized(weights) && (note->use != NN_MATRIX || note->never_integers);
  return note->activation_dtype || unfit ? activations : weights;
}

typedef struct {
  const char *fill;
  double amount;
} start;

static start start_of(const nn_properties *p, const nn_weight_note *note, const moonlet_shape *s) {
  const char *given = nn_text(p, note->use == NN_BIAS ? "bias_initializer" : "weight_initializer");
  const char *usual = note->use == NN_BIAS ? "zeros" : "xavier_uniform";
  const char *name = note->initializer ? note->initializer : given ? given : usual;
  if (!strchr(name, '_'))
    return (start){"constant", strcmp(name, "ones") == 0};
  double count = (double)moonlet_shape_count(s), in = count, out = count;
  if (s->dims[BATCH] * s->dims[CHANNELS] > 1) {
    in /= (double)s->dims[BATCH];
    out /= (double)s->dims[CHANNELS];
  } else if (s->dims[HEIGHT] > 1) {
    in = (double)s->dims[HEIGHT];
    out = (double)s->dims[WIDTH];
  }
  bool lecun = strstr(name, "lecun");
  double variance = lecun ? 1 / in : strstr(name, "xavier") ? 2 / (in + out) : 2 / in;
  if (strstr(name, "normal"))
    return (start){"normal", sqrt(variance)};
  return (start){"uniform", sqrt(lecun ? variance : 3 * variance)};
}

/* What is added to the gradient, as a share of the weight. */
static double l2_of(const nn_assembly *a, const nn_properties *p, const nn_weight_note *note,
                    bool clipped) {
  const nn_part *optimizer = a->description->optimizer;
  const char *types = nn_text(&a->description->settings, "model_tensor_type");
  bool mixed = types && strstr(types, "-fp16");
  bool decays = !optimizer || strcmp(optimizer->kind->keyword, "adamw") != 0 || clipped || mixed;
  double l2 = decays ? nn_number(p, note->use == NN_BIAS ? "bias_decay" : "weight_decay", 0) : 0;
  if (note->use == NN_MATRIX && nn_is(p, "weight_regularizer", "l2norm"))
    l2 += nn_number(p, "weight_regularizer_constant", 1);
  return l2;
}

static moonlet_status configure(const nn_assembly *a, const nn_properties *p,
                                const nn_weight_note *note, const nn_weight *weight,
                                moonlet_error *error) {
  moonlet_model *model = a->network->model;
  bool all_clipped = nn_number(&a->description->settings, "clip_grad_by_norm", 0) > 0;
  double limit = all_clipped ? 0 : nn_number(p, "clip_grad_by_norm", 0);
  start from = start_of(p, note, &weight->shape);
  TRY(moonlet_model_configure_weight(
      model, weight->index,
      MOONLET_OPTIONS(MOONLET_TEXT("fill", from.fill), MOONLET_NUMBER("amount", from.amount),
                      MOONLET_NUMBER("l2", l2_of(a, p, note, all_clipped || limit > 0)),
                      MOONLET_NUMBER("clip_norm", limit)),
      error));
  /* A frozen batch normalization still follows its batches. */
  if (weight->has_gradient || moonlet_model_weight(model, weight->index).statistic)
    return MOONLET_OK;
  return moonlet_model_freeze(model, weight->index, true, error);
}

/* Integers are narrowed when a file brings them, with their scales. */
static void narrow_if_frozen(const nn_network *network, const nn_weight *weight) {
  parameter *p = nn_weight_parameter(network, weight);
  if (weight->dtype != MOONLET_F16 || !p->frozen || !parameter_may_narrow(p))
    return;
  initializer init = p->init;
  parameter_retype(p, MOONLET_F16, 0);
  p->init = init;
}

/* The owner's properties decide everything about a shared weight. */
static moonlet_status add_weight(const nn_assembly *a, int owner, const nn_weight_note *note,
                                 bool shared, moonlet_error *error) {
  nn_network *n = a->network;
  const nn_node *node = &a->wiring.nodes.items[owner];
  nn_weight weight = {.index = find_in_model(a, owner, note->model_name),
                      .dtype = file_dtype(a, node->properties, note),
                      .shared = shared,
                      .order = note->swapped ? NN_FIRST_AXES_SWAPPED : NN_SAME_ORDER,
                      .gru_gates = note->gru_gates};
  if (weight.index == NOT_FOUND)
    return invalid(error, "no output of the model depends on its weight '%s'", note->name);
  weight.model_shape = moonlet_model_weight(n->model, weight.index).shape;
  weight.shape = nn_named_shape(n, their_shape(note, weight.model_shape));
  weight.has_gradient = note->use != NN_STATISTIC && !moonlet_dtype_is_quantized(weight.dtype) &&
                        nn_bool(node->properties, "trainable", true);
  if (!shared)
    TRY(configure(a, node->properties, note, &weight, error));
  if (note->use == NN_MATRIX)
    narrow_if_frozen(n, &weight);
  if (asprintf(&weight.name, "%s:%s", node->name, note->name) < 0)
    return out_of_memory(error);
  if (LIST_PUSH(n->weights, weight))
    return MOONLET_OK;
  free(weight.name);
  return out_of_memory(error);
}

static moonlet_status add_weights(const nn_assembly *a, int node, moonlet_error *error) {
  int owner = a->wiring.nodes.items[node].owner, count = layer_of(a, node)->weight_count;
  const nn_weight_note *own = notes_of(a, node), *owners = notes_of(a, owner);
  bool alike = count == layer_of(a, owner)->weight_count;
  for (int i = 0; alike && i < count; i++)
    alike = strcmp(own[i].name, owners[i].name) == 0 && own[i].swapped == owners[i].swapped;
  if (!alike)
    return invalid(error, "it cannot share the weights of '%s', since its own are of other kinds",
                   a->wiring.nodes.items[owner].name);
  for (int i = 0; i < count; i++)
    TRY(add_weight(a, owner, &owners[i], a->built[owner].first_user != node, error));
  return MOONLET_OK;
}

moonlet_status nn_settle_weights(const nn_assembly *a, moonlet_error *error) {
  for (int i = 0; i < a->wiring.nodes.count; i++)
    if (add_weights(a, a->wiring.order[i], error) != MOONLET_OK)
      return nn_node_blame(&a->wiring.nodes.items[a->wiring.order[i]], error);
  return MOONLET_OK;
}
