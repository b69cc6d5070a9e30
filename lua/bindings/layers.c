/* ml.nn: the catalogue's layers, and those whose forward pass is a Lua function. */
#include "bindings/options.h"
#include "bindings/parts.h"

static int new_layer(lua_State *L) {
  const moonlet_kind *kind = kind_called(L);
  if (test_object(L, 1, TYPE_VALUE))
    raise_error(L, "%s: make the layer first, then call it: nn.%s { ... } (x)", kind->name,
                kind->name);
  option_list options;
  start_options(&options, kind->name);
  add_arguments(L, &options, 1, lua_gettop(L), kind->options);
  object *self = new_object(L, TYPE_LAYER);
  moonlet_error error;
  check(L, moonlet_layer_new(kind->name, options.items, next_seed(L), &self->layer, &error),
        &error);
  return 1;
}

/* custom_layer(kind, options, forward) */
static int new_custom_layer(lua_State *L) {
  const char *kind = check_text(L, 1, "define: name");
  option_list options;
  read_options(L, &options, 2, kind);
  object *self = new_object(L, TYPE_LAYER);
  lua_pushvalue(L, 3);
  lua_setiuservalue(L, -2, LAYER_FORWARD);
  moonlet_error error;
  check(L, moonlet_layer_new_custom(kind, options.items, next_seed(L), &self->layer, &error),
        &error);
  return 1;
}

typedef struct {
  moonlet_value *const *inputs;
  int count;
  moonlet_values *outputs;
} tracing;

static int call_forward(lua_State *L) {
  const tracing *trace = lua_touserdata(L, 1);
  lua_getiuservalue(L, 2, LAYER_FORWARD);
  for (int i = 0; i < trace->count; i++) {
    moonlet_value *input = trace->inputs[i] ? moonlet_value_retain(trace->inputs[i]) : NULL;
    push_values(L, &input, 1);
  }
  lua_call(L, trace->count, LUA_MULTRET);
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  input_list results;
  read_inputs(L, &results, 3, "the result of forward");
  bool complete = results.count > 0;
  for (int i = 0; i < results.count; i++)
    complete = complete && results.items[i];
  if (!complete) {
    lua_pushliteral(L, "forward must return a symbol for each output, but returned nil");
    return lua_error(L);
  }
  for (int i = 0; i < results.count; i++)
    trace->outputs->items[i] = moonlet_value_retain(results.items[i]);
  trace->outputs->count = results.count;
  return 0;
}

/* The context is the Lua thread, which has the layer as its first argument. */
static moonlet_status trace_forward(void *context, moonlet_layer *layer,
                                    moonlet_value *const *inputs, int count,
                                    moonlet_values *outputs, moonlet_error *error) {
  (void)layer;
  outputs->count = 0;
  return run_callback(context, call_forward, &(tracing){inputs, count, outputs}, 1, error);
}

static const char *label_of(const moonlet_layer *layer) {
  const char *name = moonlet_layer_name(layer);
  return name ? name : moonlet_layer_kind(layer);
}

static int layer_call(lua_State *L) {
  object *self = check_object(L, 1, TYPE_LAYER, "call");
  if (self->busy)
    raise_error(L, "%s: a layer cannot call itself", label_of(self->layer));
  input_list inputs;
  read_inputs(L, &inputs, 2, label_of(self->layer));
  bool custom = lua_getiuservalue(L, 1, LAYER_FORWARD) != LUA_TNIL;
  moonlet_values outputs;
  moonlet_error error;
  self->busy = true;
  moonlet_status status =
      custom ? moonlet_layer_call_custom(self->layer, trace_forward, L, inputs.items, inputs.count,
                                         &outputs, &error)
             : moonlet_layer_call(self->layer, inputs.items, inputs.count, &outputs, &error);
  self->busy = false;
  check(L, status, &error);
  push_values(L, outputs.items, outputs.count);
  return outputs.count;
}

/* layer:weight(name [, shape [, options]]) */
static int layer_weight(lua_State *L) {
  moonlet_layer *layer = check_object(L, 1, TYPE_LAYER, "weight")->layer;
  const char *name = check_text(L, 2, "weight: name");
  bool shaped = !lua_isnoneornil(L, 3);
  moonlet_shape shape = shaped ? check_shape(L, 3, "weight: shape") : (moonlet_shape){0};
  option_list options;
  read_options(L, &options, 4, "weight");
  object *weight = new_object(L, TYPE_VALUE);
  moonlet_error error;
  check(L,
        moonlet_layer_weight(layer, name, shaped ? &shape : NULL, options.items, &weight->value,
                             &error),
        &error);
  return 1;
}

/* add_loss(layer, term) */
static int layer_add_loss(lua_State *L) {
  moonlet_layer *layer = check_object(L, 1, TYPE_LAYER, "add_loss")->layer;
  moonlet_error error;
  check(L, moonlet_layer_add_loss(layer, check_value(L, 2, "add_loss"), &error), &error);
  return 0;
}

static int layer_kind(lua_State *L) {
  lua_pushstring(L, moonlet_layer_kind(check_object(L, 1, TYPE_LAYER, "kind")->layer));
  return 1;
}

static int layer_name(lua_State *L) {
  lua_pushstring(L, moonlet_layer_name(check_object(L, 1, TYPE_LAYER, "name")->layer));
  return 1;
}

static void describe_layer(lua_State *L, const object *self) {
  const char *name = moonlet_layer_name(self->layer);
  lua_pushfstring(L, name ? "%s layer '%s'" : "%s layer", moonlet_layer_kind(self->layer), name);
}

void open_layers(lua_State *L) {
  static const luaL_Reg metamethods[] = {{"__call", layer_call}, {0}};
  static const luaL_Reg methods[] = {
      {"weight", layer_weight}, {"kind", layer_kind}, {"name", layer_name}, {0}};
  define_type(L, TYPE_LAYER, metamethods, methods);
  set_description(L, TYPE_LAYER, describe_layer);
  add_functions(
      L, CORE,
      (const luaL_Reg[]){{"custom_layer", new_custom_layer}, {"add_loss", layer_add_loss}, {0}});
  lua_newtable(L);
  const moonlet_kind *kind;
  for (int i = 0; (kind = moonlet_kind_at(MOONLET_FUNCTIONS, i)); i++)
    add_kind(L, kind, new_layer);
  for (int i = 0; (kind = moonlet_kind_at(MOONLET_LAYERS, i)); i++)
    add_kind(L, kind, new_layer);
  lua_setfield(L, ML, "nn");
}
