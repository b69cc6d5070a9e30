#include "graph/graph_json.h"

#include "ops/custom.h"

enum { DEEPEST_NESTING = 1000 };

static const char *const role_names[] = {"weight", "statistic", "state", NULL};

/* The part of a parameter that a table can describe. */
typedef struct {
  int role, fill;
  int_list shape, order;
  bool frozen;
  double lr_scale, weight_decay, l2, clip_norm, amount;
} parameter_record;

static const option_spec parameter_fields[] = {
    {OPTION(CHOICE, parameter_record, role), .required = true, .choices = role_names},
    {OPTION(INTS, parameter_record, shape), .required = true, .max = -1},
    {OPTION(INTS, parameter_record, order), .required = true, .max = MOONLET_MAX_RANK - 1},
    {OPTION(BOOL, parameter_record, frozen)},
    {OPTION(NUMBER, parameter_record, lr_scale), .fallback = "1", .max = -1},
    {OPTION(NUMBER, parameter_record, weight_decay), .fallback = "nan", .max = -1},
    {OPTION(NUMBER, parameter_record, l2), .max = 1e30},
    {OPTION(NUMBER, parameter_record, clip_norm), .max = -1},
    {0}};

/* A state's values are not saved: it starts from these. */
static const option_spec initializer_fields[] = {
    {OPTION(CHOICE, parameter_record, fill), .choices = fill_kind_names},
    {OPTION(NUMBER, parameter_record, amount)},
    {0}};

graph_writer graph_writer_open(json_work *j, cJSON *root) {
  graph_writer w = {j, .layers = json_put_list(j, root, "layers")};
  w.parameters = json_put_list(j, root, "parameters");
  return w;
}

void graph_writer_close(graph_writer *w) {
  archive_list_clear(&w->tensors);
  pointer_map_clear(&w->layer_numbers);
  pointer_map_clear(&w->parameter_numbers);
}

/* The next entry of a shared list, or NULL if `key` has one already. */
static cJSON *start_shared(json_work *j, cJSON *list, pointer_map *numbers, const void *key) {
  if (pointer_map_get(numbers, key) != NOT_FOUND ||
      !json_allocated(j, pointer_map_set(numbers, key, (int)numbers->count)))
    return NULL;
  return json_put_object(j, list, NULL);
}

static void put_layer(graph_writer *w, const scope *s) {
  cJSON *item = start_shared(w->j, w->layers, &w->layer_numbers, s);
  if (!item)
    return;
  json_put_text(w->j, item, "kind", s->kind);
  if (s->name)
    json_put_text(w->j, item, "name", s->name);
  if (s->parent)
    json_put_integer(w->j, item, "parent", pointer_map_get(&w->layer_numbers, s->parent));
  json_fold(w->j, w->layers, item);
}

static void put_parameter(graph_writer *w, const graph_weight *weight) {
  json_work *j = w->j;
  parameter *p = weight->parameter;
  cJSON *item = start_shared(j, w->parameters, &w->parameter_numbers, p);
  if (!item)
    return;
  parameter_record record = {p->role,      p->init.kind,  {p->shape.rank}, {p->shape.rank},
                             p->frozen,    p->lr_scale,   p->weight_decay, p->l2,
                             p->clip_norm, p->init.amount};
  for (int axis = 0; axis < p->shape.rank; axis++) {
    record.shape.items[axis] = p->shape.dims[axis];
    record.order.items[axis] = p->order[axis];
  }
  json_put_text(j, item, "name", p->name);
  json_put_options(j, item, parameter_fields, &record);
  if (p->role == PARAMETER_STATE) {
    cJSON *start = json_put_object(j, item, "initializer");
    json_put_options(j, start, initializer_fields, &record);
    json_put_bits(j, start, "seed", p->init.seed);
  } else if (w->graph_count == 0) {
    json_put_text(j, item, "tensor",
                  archive_add(j, &w->tensors, (archive_item){p}, "%s", weight->name));
  } else {
    json_put_text(j, item, "tensor",
                  archive_add(j, &w->tensors, (archive_item){p}, ARCHIVE_PRIVATE "graph%d/%s",
                              w->graph_count, weight->name));
  }
  json_fold(j, w->parameters, item);
}

void graph_put_constant(graph_writer *w, cJSON *to, const char *key, const moonlet_tensor *tensor) {
  json_put_text(w->j, to, key,
                archive_add(w->j, &w->tensors, (archive_item){.tensor = tensor},
                            ARCHIVE_PRIVATE "constant/%d", w->tensors.entries.count));
}

/* A node's number, or [node, output] for any but its first output. */
static void put_values(json_work *j, cJSON *to, const char *key, const graph *g,
                       value *const *values, int count) {
  cJSON *list = json_put_list(j, to, key);
  for (int i = 0; i < count; i++) {
    const value *v = values[i];
    int64_t number = v ? pointer_map_get(&g->node_positions, v->node) : 0;
    if (!v)
      json_put(j, list, NULL, cJSON_CreateNull());
    else if (v->slot)
      json_put_integers(j, list, NULL, (int64_t[]){number, v->slot}, 2);
    else
      json_put_integer(j, list, NULL, number);
  }
}

static void put_node(graph_writer *w, cJSON *item, const graph *g, const node *n) {
  json_work *j = w->j;
  json_put_text(j, item, "op", n->op->name);
  if (n->scope && n->op != &op_input)
    json_put_integer(j, item, "layer", pointer_map_get(&w->layer_numbers, n->scope));
  if (n->op == &op_input) {
    moonlet_shape shape = operand_public_shape(&n->out->type);
    json_put_text(j, item, "dtype", moonlet_dtype_names[n->out->type.dtype]);
    json_put_integers(j, item, "shape", shape.dims, shape.rank);
  } else if (n->op == &op_constant) {
    graph_put_constant(w, item, "tensor", n->tensor);
  } else if (n->op == &op_parameter) {
    json_put_integer(j, item, "parameter", pointer_map_get(&w->parameter_numbers, n->parameter));
  } else if (op_find(n->op->name) != n->op || (n->op->settings_size && !n->op->options)) {
    json_fail(j, "it cannot be saved");
  } else {
    put_values(j, item, "in", g, n->in, n->input_count);
    json_put_options(j, item, n->op->options, n->settings);
  }
}

void graph_to_json(graph_writer *w, cJSON *to, const graph *g) {
  json_work *j = w->j;
  for (int i = 0; i < g->layers.count; i++)
    put_layer(w, g->layers.items[i].scope);
  for (int i = 0; i < g->weights.count; i++)
    put_parameter(w, &g->weights.items[i]);
  for (int i = 0; i < g->states.count; i++)
    put_parameter(w, &g->states.items[i]);
  w->graph_count++;
  put_values(j, to, "inputs", g, g->inputs.items, g->inputs.count);
  put_values(j, to, "outputs", g, g->outputs.items, g->outputs.count);
  cJSON *nodes = json_put_list(j, to, "nodes");
  for (int i = 0; i < g->nodes.count && j->status == MOONLET_OK; i++) {
    cJSON *item = json_put_object(j, nodes, NULL);
    put_node(w, item, g, g->nodes.items[i]);
    if (j->status != MOONLET_OK)
      error_within(j->error, "op '%s'", g->nodes.items[i]->op->name);
    json_fold(j, nodes, item);
  }
}

/* NULL if the member is missing. */
static scope *get_layer_number(graph_reader *r, const cJSON *from, const char *key) {
  if (!json_find(from, key))
    return NULL;
  int64_t number = json_integer(r->j, from, key, 0, r->layers.count - 1);
  return r->layers.count ? r->layers.items[number] : NULL;
}

static void get_layer(graph_reader *r, const cJSON *item) {
  json_work *j = r->j;
  const char *kind = json_text(j, item, "kind");
  const char *name = json_find(item, "name") ? json_text(j, item, "name") : NULL;
  scope *parent = get_layer_number(r, item, "parent"), *made;
  int depth = 0;
  for (const scope *s = parent; s; s = s->parent)
    depth++;
  if (depth >= DEEPEST_NESTING)
    json_fail(j, "layers are nested more than %d deep", DEEPEST_NESTING);
  if (j->status == MOONLET_OK && json_check(j, scope_new(kind, name, parent, &made, j->error)) &&
      !json_allocated(j, LIST_PUSH(r->layers, made)))
    scope_release(made);
}

static void get_parameter(graph_reader *r, const cJSON *item) {
  json_work *j = r->j;
  parameter_record record = {0};
  const char *name = json_text(j, item, "name");
  const cJSON *start = json_find(item, "initializer");
  json_get_settings(j, item, parameter_fields, &record);
  json_get_settings(j, start, initializer_fields, &record);
  initializer init = {record.fill, record.amount, start ? json_bits(j, start, "seed") : 0};
  if (record.shape.count > MOONLET_MAX_RANK || record.order.count != record.shape.count)
    json_fail(j, "the shape and order of '%s' do not fit", name);
  if (j->status != MOONLET_OK)
    return;
  moonlet_shape shape = {record.shape.count};
  int order[MOONLET_MAX_RANK];
  for (int axis = 0; axis < shape.rank; axis++) {
    shape.dims[axis] = record.shape.items[axis];
    order[axis] = (int)record.order.items[axis];
  }
  parameter *p;
  if (!json_check(j, parameter_new(name, record.role, &shape, order, init, &p, j->error)))
    return;
  p->frozen = record.frozen;
  p->lr_scale = record.lr_scale;
  p->weight_decay = record.weight_decay;
  p->l2 = record.l2;
  p->clip_norm = record.clip_norm;
  if (!json_allocated(j, LIST_PUSH(r->parameters, p)))
    parameter_release(p);
  else if (p->role != PARAMETER_STATE)
    archive_get_parameter(j, r->tensors, json_text(j, item, "tensor"), p);
}

graph_reader graph_reader_open(json_work *j, archive *tensors, const cJSON *root) {
  graph_reader r = {j, tensors, .b = builder_open(j->error)};
  JSON_EACH (j, item, json_list(j, root, "layers", GRAPH_MAX_NODES))
    get_layer(&r, item);
  JSON_EACH (j, item, json_list(j, root, "parameters", GRAPH_MAX_NODES))
    get_parameter(&r, item);
  return r;
}

void graph_reader_close(graph_reader *r) {
  builder_close(&r->b);
  for (int i = 0; i < r->layers.count; i++)
    scope_release(r->layers.items[i]);
  for (int i = 0; i < r->parameters.count; i++)
    parameter_release(r->parameters.items[i]);
  free(r->layers.items);
  free(r->parameters.items);
}

/* Unused outputs are NULL. */
typedef struct {
  value *out[OP_MAX_OUTPUTS];
} read_node;

typedef struct {
  read_node *items;
  int count;
} read_nodes;

static value *get_value(json_work *j, const read_nodes *nodes, const cJSON *item) {
  int64_t at[2] = {0};
  if (cJSON_IsArray(item))
    json_integers(j, item, NULL, 0, at, 2);
  else
    at[0] = json_integer(j, item, NULL, 0, INT_MAX);
  value *v = at[0] < nodes->count && at[1] < OP_MAX_OUTPUTS ? nodes->items[at[0]].out[at[1]] : NULL;
  if (!v)
    json_fail(j, "it refers to a value that no earlier node gives");
  return v;
}

static int get_values(json_work *j, const read_nodes *nodes, const cJSON *list, bool gaps,
                      value **values) {
  int count = 0;
  JSON_EACH (j, item, list)
    values[count++] = gaps && cJSON_IsNull(item) ? NULL : get_value(j, nodes, item);
  return count;
}

static value *get_input(graph_reader *r, const cJSON *item) {
  json_work *j = r->j;
  moonlet_shape shape;
  moonlet_dtype dtype;
  shape.rank = json_integers(j, item, "shape", MOONLET_OPEN, shape.dims, MOONLET_MAX_RANK);
  const char *name = json_text(j, item, "dtype");
  if (j->status != MOONLET_OK || !json_check(j, moonlet_dtype_parse(name, &dtype, j->error)))
    return NULL;
  return emit_input(&r->b, dtype, &shape);
}

static value *get_constant(graph_reader *r, const cJSON *item) {
  moonlet_tensor *tensor = archive_get_tensor(r->j, r->tensors, json_text(r->j, item, "tensor"));
  value *v = tensor ? emit_constant(&r->b, tensor) : NULL;
  moonlet_tensor_release(tensor);
  return v;
}

static value *get_parameter_node(graph_reader *r, const cJSON *item) {
  int64_t number = json_integer(r->j, item, "parameter", 0, r->parameters.count - 1);
  return r->j->status == MOONLET_OK ? emit_parameter(&r->b, r->parameters.items[number]) : NULL;
}

static void get_call(graph_reader *r, const read_nodes *nodes, const cJSON *item, const op *which,
                     value **out) {
  json_work *j = r->j;
  value *in[OP_MAX_INPUTS];
  int count = get_values(j, nodes, json_list(j, item, "in", OP_MAX_INPUTS), true, in);
  void *settings = calloc(1, which->settings_size + 1);
  if (json_allocated(j, settings))
    json_get_settings(j, item, which->options, settings);
  if (j->status == MOONLET_OK)
    emit_all(&r->b, which, settings, in, count, out);
  free(settings);
}

const char *graph_kind_name(json_work *j, const char *saved) {
  size_t prefix = strlen(CUSTOM_OP_PREFIX);
  if (strncmp(saved, CUSTOM_OP_PREFIX, prefix) != 0)
    return saved;
  if (j->status == MOONLET_OK && !custom_op_find(saved))
    j->blameless = !json_check(
        j, fail(j->error, MOONLET_UNSUPPORTED,
                "the model uses '%s', a kind that a C program supplies: call moonlet_register "
                "for it before loading",
                saved + prefix));
  return saved + prefix;
}

static void get_node(graph_reader *r, const read_nodes *nodes, const cJSON *item, value **out) {
  const char *name = json_text(r->j, item, "op");
  r->b.scope = get_layer_number(r, item, "layer");
  if (!strcmp(name, op_input.name))
    *out = get_input(r, item);
  else if (!strcmp(name, op_constant.name))
    *out = get_constant(r, item);
  else if (!strcmp(name, op_parameter.name))
    *out = get_parameter_node(r, item);
  else if (op_find(name))
    get_call(r, nodes, item, op_find(name), out);
  else
    json_fail(r->j, "this version of Moonlet has no op '%s'", graph_kind_name(r->j, name));
  if (r->b.failed)
    json_check(r->j, r->j->error->status);
}

void graph_from_json(graph_reader *r, const cJSON *from, graph_ends *ends) {
  json_work *j = r->j;
  const cJSON *list = json_list(j, from, "nodes", GRAPH_MAX_NODES);
  read_nodes nodes = {NEW_ARRAY(read_node, cJSON_GetArraySize(list))};
  ends->input_count = ends->output_count = 0;
  if (!nodes.items) {
    json_allocated(j, false);
    return;
  }
  JSON_EACH (j, item, list) {
    get_node(r, &nodes, item, nodes.items[nodes.count].out);
    if (j->status != MOONLET_OK && !j->blameless)
      error_within(j->error, "node %d", nodes.count);
    nodes.count++;
  }
  ends->input_count =
      get_values(j, &nodes, json_list(j, from, "inputs", MOONLET_MAX_VALUES), false, ends->inputs);
  ends->output_count = get_values(j, &nodes, json_list(j, from, "outputs", MOONLET_MAX_VALUES),
                                  false, ends->outputs);
  free(nodes.items);
}
