/* The catalogue's functions as ml.NAME, t:NAME and operators. */
#include "bindings/lists.h"
#include "bindings/options.h"
#include "bindings/parts.h"

/* Whether an optional input comes next, perhaps after some that are left out. */
static bool is_optional_input(lua_State *L, int index, int last, const moonlet_kind *kind) {
  while (index < last && lua_isnil(L, index))
    index++;
  if (test_object(L, index, TYPE_VALUE))
    return true;
  return !kind->options &&
         (lua_type(L, index) == LUA_TNUMBER || (lua_istable(L, index) && lua_rawlen(L, index) > 0));
}

/* Gives the index of the first argument that is not an input. */
static int read_leading_inputs(lua_State *L, const moonlet_kind *kind, input_list *inputs,
                               int last) {
  int index = 1;
  inputs->count = 0;
  for (; index <= last && inputs->count < kind->min_inputs; index++) {
    if (lua_isnil(L, index))
      raise_expected(L, index, kind->name, "a tensor");
    add_input(L, inputs, index, kind->name);
  }
  while (index <= last && inputs->count < kind->max_inputs &&
         is_optional_input(L, index, last, kind))
    add_input(L, inputs, index++, kind->name);
  return index;
}

static moonlet_status make_scalar(lua_State *L, int index, moonlet_value **value,
                                  moonlet_error *error) {
  bool whole = lua_isinteger(L, index);
  moonlet_tensor *tensor;
  moonlet_status status =
      moonlet_tensor_new(whole ? MOONLET_I64 : MOONLET_F32, &(moonlet_shape){0}, &tensor, error);
  if (status != MOONLET_OK)
    return status;
  if (whole)
    *(int64_t *)moonlet_tensor_data(tensor) = lua_tointeger(L, index);
  else
    *(float *)moonlet_tensor_data(tensor) = (float)lua_tonumber(L, index);
  status = moonlet_value_of(tensor, value, error);
  moonlet_tensor_release(tensor);
  return status;
}

/* Nothing in here raises, so numbers need no userdata to own their scalars. */
static moonlet_status apply_with_numbers(lua_State *L, const moonlet_kind *kind, input_list *inputs,
                                         const moonlet_option *options, moonlet_values *outputs,
                                         moonlet_error *error) {
  moonlet_status status = MOONLET_OK;
  for (int i = 0; i < inputs->count && status == MOONLET_OK; i++)
    if (inputs->numbers[i])
      status = make_scalar(L, inputs->numbers[i], &inputs->items[i], error);
  if (status == MOONLET_OK)
    status = moonlet_apply(kind, inputs->items, inputs->count, options, outputs, error);
  for (int i = 0; i < inputs->count; i++)
    if (inputs->numbers[i])
      moonlet_value_release(inputs->items[i]);
  return status;
}

static int apply(lua_State *L, const moonlet_kind *kind) {
  collect_if_due(L, get_shared(L));
  int last = lua_gettop(L);
  input_list inputs;
  option_list options;
  start_options(&options, kind->name);
  options.inputs = &inputs;
  add_arguments(L, &options, read_leading_inputs(L, kind, &inputs, last), last, kind->options);
  moonlet_values outputs;
  moonlet_error error;
  object *first = new_object(L, TYPE_VALUE); /* spares most calls the protection of push_values */
  check(L, apply_with_numbers(L, kind, &inputs, options.items, &outputs, &error), &error);
  first->value = outputs.items[0];
  if (outputs.count > 1)
    push_values(L, outputs.items + 1, outputs.count - 1);
  weigh_result(L, first);
  return outputs.count;
}

int apply_named(lua_State *L, const char *name) {
  const moonlet_kind *kind;
  moonlet_error error;
  check(L, moonlet_kind_find(MOONLET_FUNCTIONS, name, &kind, &error), &error);
  return apply(L, kind);
}

static int call_function(lua_State *L) {
  return apply(L, kind_called(L));
}

/* Lua passes the operand twice. */
static int negate(lua_State *L) {
  lua_settop(L, 1);
  return apply_named(L, "neg");
}

static void add_operators(lua_State *L) {
  static const char *const operators[][2] = {
      {"__add", "add"}, {"__sub", "sub"}, {"__mul", "mul"},       {"__div", "div"},
      {"__pow", "pow"}, {"__mod", "mod"}, {"__idiv", "floor_div"}};
  push_metatable(L, TYPE_VALUE);
  for (size_t i = 0; i < sizeof operators / sizeof *operators; i++) {
    lua_getfield(L, ML, operators[i][1]);
    lua_setfield(L, -2, operators[i][0]);
  }
  lua_pushcfunction(L, negate);
  lua_setfield(L, -2, "__unm");
  lua_pop(L, 1);
}

static void add_unless_taken(lua_State *L, int table, const moonlet_kind *kind) {
  lua_pushvalue(L, table);
  bool taken = lua_getfield(L, -1, kind->name) != LUA_TNIL;
  lua_pop(L, 1);
  if (!taken)
    add_kind(L, kind, call_function);
  lua_pop(L, 1);
}

void open_functions(lua_State *L) {
  const moonlet_kind *kind;
  for (int i = 0; (kind = moonlet_kind_at(MOONLET_FUNCTIONS, i)); i++) {
    add_unless_taken(L, ML, kind);
    add_unless_taken(L, -1, kind);
  }
  add_operators(L);
}
