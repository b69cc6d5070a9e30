/* Making models, and their weights. */
#include "bindings/lists.h"
#include "bindings/options.h"
#include "bindings/parts.h"

void weigh_model(lua_State *L, object *self) {
  weigh(L, self, moonlet_model_bytes(self->model));
}

static moonlet_model *check_model(lua_State *L, const char *what) {
  return check_object(L, 1, TYPE_MODEL, what)->model;
}

static void read_symbols(lua_State *L, input_list *symbols, int index, const char *what) {
  if (!test_object(L, index, TYPE_VALUE) && !is_list_of_values(L, index))
    raise_expected(L, index, what, "a symbol or a list of symbols");
  symbols->count = 0;
  add_input(L, symbols, index, what);
  for (int i = 0; i < symbols->count; i++)
    if (!symbols->items[i] || moonlet_value_tensor(symbols->items[i]))
      raise_error(L, "%s: item %d is not a symbol; symbols start from ml.input", what, i + 1);
}

/* model(inputs, outputs, options) */
static int new_model(lua_State *L) {
  lua_settop(L, 3);
  input_list inputs, outputs;
  read_symbols(L, &inputs, 1, "model: inputs");
  read_symbols(L, &outputs, 2, "model: outputs");
  option_list options;
  read_options(L, &options, 3, "model");
  object *self = new_object(L, TYPE_MODEL);
  moonlet_error error;
  check(L,
        moonlet_model_new(inputs.items, inputs.count, outputs.items, outputs.count, options.items,
                          next_seed(L), &self->model, &error),
        &error);
  weigh_model(L, self);
  return 1;
}

/* Each of the runtime's optimizers has one userdata, which keeps its schedule's function alive
 * for all the models that use it. So one that was closed is opened again. */
static void push_optimizer(lua_State *L, int index, const moonlet_model *model) {
  moonlet_optimizer *optimizer = moonlet_model_optimizer(model);
  if (!optimizer) {
    lua_pushnil(L);
    return;
  }
  if (lua_getiuservalue(L, index, MODEL_OPTIMIZER) == LUA_TNIL) {
    lua_pop(L, 1);
    new_object(L, TYPE_OPTIMIZER);
    lua_pushvalue(L, -1);
    lua_setiuservalue(L, index, MODEL_OPTIMIZER);
  }
  object *self = lua_touserdata(L, -1);
  if (!self->optimizer)
    self->optimizer = moonlet_optimizer_retain(optimizer);
  self->closed = false;
}

static int model_optimizer(lua_State *L) {
  push_optimizer(L, 1, check_model(L, "optimizer"));
  return 1;
}

static int model_clone(lua_State *L) {
  moonlet_model *model = check_model(L, "clone");
  option_list options;
  read_options(L, &options, 2, "clone");
  object *clone = new_object(L, TYPE_MODEL);
  int index = lua_gettop(L);
  moonlet_error error;
  check(L, moonlet_model_clone(model, options.items, &clone->model, &error), &error);
  lua_getiuservalue(L, 1, MODEL_LABEL_HOOK);
  lua_setiuservalue(L, index, MODEL_LABEL_HOOK);
  push_optimizer(L, index, clone->model);
  if (!lua_isnil(L, -1) && lua_getiuservalue(L, 1, MODEL_OPTIMIZER) != LUA_TNIL) {
    lua_getiuservalue(L, -1, OPTIMIZER_SCHEDULE);
    lua_setiuservalue(L, -3, OPTIMIZER_SCHEDULE);
  }
  lua_settop(L, index);
  weigh_model(L, clone);
  return 1;
}

static bool has_symbol(lua_State *L, int index) {
  const object *self = test_object(L, index, TYPE_VALUE);
  return self && self->value && !moonlet_value_tensor(self->value);
}

static int model_call(lua_State *L) {
  moonlet_model *model = check_model(L, "call");
  pack_several(L, lua_gettop(L) - 1);
  bool symbolic = has_symbol(L, 2);
  for (int i = 1; lua_istable(L, 2) && i <= MOONLET_MAX_FIELDS; i++) {
    lua_rawgeti(L, 2, i);
    symbolic = symbolic || has_symbol(L, -1);
    lua_pop(L, 1);
  }
  if (!symbolic)
    return push_predictions(L, 1, 2, "model");
  input_list inputs;
  read_inputs(L, &inputs, 2, "model");
  moonlet_values outputs;
  moonlet_error error;
  check(L, moonlet_model_call(model, inputs.items, inputs.count, &outputs, &error), &error);
  push_values(L, outputs.items, outputs.count);
  return outputs.count;
}

static int push_symbols(lua_State *L, const moonlet_model *model, int count,
                        moonlet_value *(*symbol_at)(const moonlet_model *, int)) {
  lua_createtable(L, count, 0);
  for (int i = 0; i < count; i++) {
    object *symbol = new_object(L, TYPE_VALUE);
    symbol->value = moonlet_value_retain(symbol_at(model, i));
    lua_rawseti(L, -2, i + 1);
  }
  return 1;
}

static int model_inputs(lua_State *L) {
  const moonlet_model *model = check_model(L, "inputs");
  return push_symbols(L, model, moonlet_model_input_count(model), moonlet_model_input);
}

static int model_outputs(lua_State *L) {
  const moonlet_model *model = check_model(L, "outputs");
  return push_symbols(L, model, moonlet_model_output_count(model), moonlet_model_output);
}

static int list_layers(lua_State *L) {
  const moonlet_model *model = check_model(L, "summary");
  lua_newtable(L);
  for (int i = 0; i < moonlet_model_layer_count(model); i++) {
    moonlet_layer_info layer = moonlet_model_layer(model, i);
    lua_createtable(L, 0, 5);
    set_text(L, "name", layer.name);
    set_text(L, "kind", layer.kind);
    set_integer(L, "weights", layer.weights);
    set_integer(L, "trained", layer.trained_weights);
    push_shape(L, &layer.output);
    lua_setfield(L, -2, "output");
    lua_rawseti(L, -2, i + 1);
  }
  return 1;
}

static int list_nodes(lua_State *L) {
  const moonlet_model *model = check_model(L, "svg");
  lua_newtable(L);
  for (int i = 0; i < moonlet_model_node_count(model); i++) {
    moonlet_node_info node = moonlet_model_node(model, i);
    lua_createtable(L, 0, 5);
    set_text(L, "op", node.op);
    set_boolean(L, "is_output", node.is_output);
    if (node.layer >= 0)
      set_integer(L, "layer", node.layer + 1);
    push_shape(L, &node.shape);
    lua_setfield(L, -2, "shape");
    lua_createtable(L, node.input_count, 0);
    for (int input = 0; input < node.input_count; input++) {
      lua_pushinteger(L, node.inputs[input] + 1);
      lua_rawseti(L, -2, input + 1);
    }
    lua_setfield(L, -2, "inputs");
    lua_rawseti(L, -2, i + 1);
  }
  return 1;
}

/* list_weights(model, what) */
static int list_weights(lua_State *L) {
  const moonlet_model *model = check_model(L, check_text(L, 2, "list_weights"));
  lua_newtable(L);
  for (int i = 0; i < moonlet_model_weight_count(model); i++) {
    moonlet_weight_info weight = moonlet_model_weight(model, i);
    lua_createtable(L, 0, 5);
    set_text(L, "name", weight.name);
    set_text(L, "dtype", moonlet_dtype_names[weight.dtype]);
    set_integer(L, "bytes", weight.bytes);
    set_boolean(L, "statistic", weight.statistic);
    set_boolean(L, "frozen", weight.frozen);
    set_boolean(L, "trained", weight.trained);
    push_shape(L, &weight.shape);
    lua_setfield(L, -2, "shape");
    lua_rawseti(L, -2, i + 1);
  }
  return 1;
}

/* The index of the weight whose position is the second argument. */
static int check_weight(lua_State *L, const moonlet_model *model, const char *what) {
  lua_Integer position = check_integer(L, 2, what);
  if (position < 1 || position > moonlet_model_weight_count(model))
    raise_error(L, "%s: no weight %lld", what, position);
  return (int)position - 1;
}

static int model_weights(lua_State *L) {
  object *self = check_object(L, 1, TYPE_MODEL, "weights");
  lua_newtable(L);
  for (int i = 0; i < moonlet_model_weight_count(self->model); i++) {
    moonlet_tensor *tensor;
    moonlet_error error;
    check(L, moonlet_model_get_weight(self->model, i, &tensor, &error), &error);
    push_tensors(L, &tensor, 1);
    lua_setfield(L, -2, moonlet_model_weight(self->model, i).name);
  }
  weigh_model(L, self);
  return 1;
}

/* get_weight(model, position) */
static int get_weight(lua_State *L) {
  moonlet_model *model = check_model(L, "weights");
  moonlet_tensor *tensor;
  moonlet_error error;
  check(L, moonlet_model_get_weight(model, check_weight(L, model, "weights"), &tensor, &error),
        &error);
  push_tensors(L, &tensor, 1);
  return 1;
}

/* best(model, action) */
static int best(lua_State *L) {
  enum { RESERVE, KEEP, KEEP_MISSING, RESTORE, DROP };
  static const char *const actions[] = {"reserve", "keep", "keep_missing", "restore", "drop", NULL};
  int action = luaL_checkoption(L, 2, NULL, actions);
  const object *self = test_object(L, 1, TYPE_MODEL);
  if (action == DROP && self && self->closed) /* by a callback */
    return 0;
  moonlet_model *model = check_model(L, "fit");
  moonlet_error error;
  if (action == RESERVE)
    check(L, moonlet_model_reserve_best(model, &error), &error);
  else if (action == RESTORE)
    check(L, moonlet_model_restore_best(model, &error), &error);
  else if (action == DROP)
    moonlet_model_drop_best(model);
  else
    check(L, moonlet_model_keep_best(model, action == KEEP_MISSING, &error), &error);
  return 0;
}

static int model_set_weights(lua_State *L) {
  object *self = check_object(L, 1, TYPE_MODEL, "set_weights");
  named_tensors named = check_named_tensors(L, 2, "set_weights");
  moonlet_error error;
  check(L, moonlet_model_set_weights(self->model, named.names, named.tensors, named.count, &error),
        &error);
  return give_model(L, self);
}

/* freeze(model, position, frozen) */
static int freeze_weight(lua_State *L) {
  moonlet_model *model = check_model(L, "freeze");
  int index = check_weight(L, model, "freeze");
  moonlet_error error;
  check(L, moonlet_model_freeze(model, index, lua_toboolean(L, 3), &error), &error);
  return 0;
}

static int rest(lua_State *L) {
  object *self = check_object(L, 1, TYPE_MODEL, "rest");
  moonlet_model_rest(self->model);
  return give_model(L, self);
}

static int model_reset_state(lua_State *L) {
  object *self = check_object(L, 1, TYPE_MODEL, "reset_state");
  moonlet_model_reset_state(self->model);
  return give_model(L, self);
}

int give_model(lua_State *L, object *self) {
  lua_settop(L, 1);
  weigh_model(L, self);
  return 1;
}

static void describe_model(lua_State *L, const object *self) {
  lua_Integer weights = 0;
  for (int i = 0; i < moonlet_model_weight_count(self->model); i++) {
    moonlet_weight_info weight = moonlet_model_weight(self->model, i);
    weights += weight.statistic ? 0 : moonlet_shape_count(&weight.shape);
  }
  lua_pushfstring(L, "model of %d layers and %I weights", moonlet_model_layer_count(self->model),
                  weights);
}

void open_models(lua_State *L) {
  static const luaL_Reg methods[] = {{"clone", model_clone},
                                     {"optimizer", model_optimizer},
                                     {"inputs", model_inputs},
                                     {"outputs", model_outputs},
                                     {"weights", model_weights},
                                     {"set_weights", model_set_weights},
                                     {"reset_state", model_reset_state},
                                     {0}};
  static const luaL_Reg functions[] = {{"model", new_model},
                                       {"list_layers", list_layers},
                                       {"list_nodes", list_nodes},
                                       {"list_weights", list_weights},
                                       {"freeze", freeze_weight},
                                       {"get_weight", get_weight},
                                       {"best", best},
                                       {"rest", rest},
                                       {0}};
  add_functions(L, CORE, functions);
  define_type(L, TYPE_MODEL, (const luaL_Reg[]){{"__call", model_call}, {0}}, methods);
  set_description(L, TYPE_MODEL, describe_model);
  open_training(L);
  open_files(L);
  lua_setfield(L, CORE, "model_methods");
}
