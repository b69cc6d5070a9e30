/* Looking at tensors and symbols, and writing into tensors. */
#include "bindings/lists.h"
#include "bindings/parts.h"

#define ID_RULE "positions start at 1, as in t[1], and ids at 0, as in t:at(0)"

static moonlet_shape shape_of(lua_State *L, const char *what) {
  return moonlet_value_shape(check_value(L, 1, what));
}

static int value_shape(lua_State *L) {
  moonlet_shape shape = shape_of(L, "shape");
  push_shape(L, &shape);
  return 1;
}

static int value_rank(lua_State *L) {
  lua_pushinteger(L, shape_of(L, "rank").rank);
  return 1;
}

static int value_size(lua_State *L) {
  moonlet_shape shape = shape_of(L, "size");
  lua_Integer axis = check_integer(L, 2, "size: axis");
  if (axis == 0 || axis > shape.rank || axis < -shape.rank)
    raise_error(L, "size: no axis %lld in a %s of shape %s; axes start at 1", axis, type_name(L, 1),
                SHAPE_TEXT(&shape));
  int64_t size = shape.dims[axis > 0 ? axis - 1 : shape.rank + axis];
  if (size == MOONLET_OPEN)
    return apply_named(L, "size");
  lua_pushinteger(L, size);
  return 1;
}

static int value_length(lua_State *L) {
  lua_settop(L, 1);
  lua_pushinteger(L, 1);
  return value_size(L);
}

static int value_dtype(lua_State *L) {
  lua_pushstring(L, moonlet_dtype_names[moonlet_value_dtype(check_value(L, 1, "dtype"))]);
  return 1;
}

static int tensor_nbytes(lua_State *L) {
  lua_pushinteger(L, (lua_Integer)moonlet_tensor_bytes(check_tensor(L, 1, "nbytes")));
  return 1;
}

static int tensor_totable(lua_State *L) {
  push_tensor_as_list(L, check_tensor(L, 1, "totable"));
  return 1;
}

static int tensor_item(lua_State *L) {
  const moonlet_tensor *tensor = check_tensor(L, 1, "item");
  const moonlet_shape *shape = moonlet_tensor_shape(tensor);
  if (moonlet_shape_count(shape) != 1)
    raise_error(L, "item: needs a tensor of one element, got %s", SHAPE_TEXT(shape));
  push_tensor_as_list(L, tensor);
  for (int axis = 0; axis < shape->rank; axis++)
    lua_rawgeti(L, -1, 1);
  return 1;
}

static int tensor_clone(lua_State *L) {
  const moonlet_tensor *tensor = check_tensor(L, 1, "clone");
  push_clone(L, tensor, moonlet_tensor_dtype(tensor));
  return 1;
}

static int tensor_tobytes(lua_State *L) {
  const moonlet_tensor *tensor = check_tensor(L, 1, "tobytes");
  if (!moonlet_tensor_is_contiguous(tensor))
    tensor = push_clone(L, tensor, moonlet_tensor_dtype(tensor));
  lua_pushlstring(L, moonlet_tensor_data(tensor), moonlet_tensor_bytes(tensor));
  return 1;
}

static void assign(lua_State *L, moonlet_tensor *to, int from, const char *what) {
  moonlet_error error;
  const moonlet_tensor *source =
      push_as_tensor(L, from, dtype_for_lists(moonlet_tensor_dtype(to)), what);
  if (moonlet_tensor_assign(to, source, &error) != MOONLET_OK)
    raise_error(L, "%s: %s", what, error.text);
}

static int tensor_fill(lua_State *L) {
  assign(L, check_tensor(L, 1, "fill"), 2, "fill");
  lua_settop(L, 1);
  return 1;
}

static int64_t row_count(lua_State *L, const moonlet_tensor *tensor) {
  const moonlet_shape *shape = moonlet_tensor_shape(tensor);
  if (shape->rank == 0)
    raise_error(L, "a scalar has no rows; t:item() gives its number");
  return shape->dims[0];
}

static int64_t check_position(lua_State *L, const moonlet_tensor *tensor) {
  lua_Integer position = check_integer(L, 2, "t[i]"), count = row_count(L, tensor);
  if (position == 0 || position > count || position < -count)
    raise_error(L, "no position %lld among %lld: " ID_RULE, position, count);
  return position > 0 ? position - 1 : count + position;
}

static bool is_plain_vector(const moonlet_tensor *tensor) {
  return moonlet_tensor_shape(tensor)->rank == 1 && is_plain_dtype(moonlet_tensor_dtype(tensor));
}

static moonlet_tensor *push_view(lua_State *L, const moonlet_tensor *tensor, int64_t index) {
  moonlet_tensor *row;
  moonlet_error error;
  check(L, moonlet_tensor_row(tensor, index, &row, &error), &error);
  push_tensors(L, &row, 1);
  return row;
}

static int push_row(lua_State *L, const moonlet_tensor *tensor, int64_t index) {
  if (is_plain_vector(tensor)) {
    push_element(L, moonlet_tensor_dtype(tensor), moonlet_tensor_data(tensor),
                 index * moonlet_tensor_strides(tensor)[0]);
    return 1;
  }
  const moonlet_tensor *row = push_view(L, tensor, index);
  if (moonlet_tensor_shape(row)->rank == 0)
    push_tensor_as_list(L, row);
  return 1;
}

static int tensor_at(lua_State *L) {
  const moonlet_tensor *tensor = check_tensor(L, 1, "at");
  lua_Integer id = check_integer(L, 2, "at"), count = row_count(L, tensor);
  if (id < 0 || id >= count)
    raise_error(L, "at: no id %lld among %lld: " ID_RULE, id, count);
  return push_row(L, tensor, id);
}

/* Not along the batch: a loss that took one output for a list of them would get a sample. */
static int symbol_row(lua_State *L) {
  moonlet_shape shape = shape_of(L, "t[i]");
  if (shape.rank > 0 && shape.dims[0] == MOONLET_OPEN)
    raise_error(L, "t[i]: this is one symbol, %s, and not a list; t:select(1, i) gives a sample",
                SHAPE_TEXT(&shape));
  check_integer(L, 2, "t[i]");
  lua_pushinteger(L, 1);
  lua_insert(L, 2);
  return apply_named(L, "select");
}

static int value_index(lua_State *L) {
  if (lua_type(L, 2) == LUA_TSTRING)
    return find_method(L);
  if (!moonlet_value_tensor(check_value(L, 1, "t[i]")))
    return symbol_row(L);
  const moonlet_tensor *tensor = check_tensor(L, 1, "t[i]");
  return push_row(L, tensor, check_position(L, tensor));
}

static int value_set(lua_State *L) {
  const moonlet_tensor *tensor = check_tensor(L, 1, "t[i] = v");
  int64_t index = check_position(L, tensor);
  if (!is_plain_vector(tensor) ||
      !store_element(L, 3, moonlet_tensor_dtype(tensor), moonlet_tensor_data(tensor),
                     index * moonlet_tensor_strides(tensor)[0]))
    assign(L, push_view(L, tensor, index), 3, "t[i] = v");
  return 0;
}

static void describe_value(lua_State *L, const object *self) {
  const moonlet_value *value = self->value;
  if (!moonlet_value_tensor(value)) {
    moonlet_shape shape = moonlet_value_shape(value);
    lua_pushfstring(L, "symbol %s %s", moonlet_dtype_names[moonlet_value_dtype(value)],
                    SHAPE_TEXT(&shape));
    return;
  }
  object *owner = new_object(L, TYPE_TEXT);
  moonlet_error error;
  check(L, moonlet_tensor_format(moonlet_value_tensor(value), &owner->text, &error), &error);
  lua_pushstring(L, owner->text);
  close_object(L, owner);
}

static int value_compare(lua_State *L) {
  raise_error(L, "Lua's comparisons do not work on tensors: use t:lt(u) or t:gt(u) for each "
                 "element, or t:item() for a number");
}

void open_tensors(lua_State *L) {
  static const luaL_Reg metamethods[] = {{"__index", value_index}, {"__newindex", value_set},
                                         {"__len", value_length},  {"__lt", value_compare},
                                         {"__le", value_compare},  {0}};
  static const luaL_Reg methods[] = {
      {"shape", value_shape},      {"rank", value_rank},        {"size", value_size},
      {"dtype", value_dtype},      {"nbytes", tensor_nbytes},   {"item", tensor_item},
      {"totable", tensor_totable}, {"tobytes", tensor_tobytes}, {"clone", tensor_clone},
      {"fill", tensor_fill},       {"at", tensor_at},           {0}};
  define_type(L, TYPE_TEXT, NULL, NULL);
  define_type(L, TYPE_VALUE, metamethods, methods);
  set_description(L, TYPE_VALUE, describe_value);
  lua_pushcfunction(L, value_size);
  lua_setfield(L, ML, "size");
  open_quantized(L);
  open_functions(L);
}
