#include "bindings/lists.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool is_plain_dtype(moonlet_dtype dtype) {
  return dtype != MOONLET_F16 && dtype != MOONLET_BF16 && !moonlet_dtype_is_quantized(dtype);
}

void push_element(lua_State *L, moonlet_dtype dtype, const void *data, int64_t offset) {
  if (dtype == MOONLET_F32)
    lua_pushnumber(L, ((const float *)data)[offset]);
  else if (dtype == MOONLET_I64)
    lua_pushinteger(L, ((const int64_t *)data)[offset]);
  else if (dtype == MOONLET_I32)
    lua_pushinteger(L, ((const int32_t *)data)[offset]);
  else
    lua_pushinteger(L, ((const uint8_t *)data)[offset]);
}

/* Whether a finite number would round to an infinity. */
static bool overflows(double number, moonlet_dtype dtype) {
  double limit = dtype == MOONLET_F16 ? 65520 : dtype == MOONLET_BF16 ? 0x1.ffp127 : 0x1.ffffffp127;
  return fabs(number) >= limit && isfinite(number);
}

/* A float of any dtype is stored as f32. */
bool store_element(lua_State *L, int index, moonlet_dtype dtype, void *data, int64_t offset) {
  if (lua_type(L, index) != LUA_TNUMBER)
    return false;
  if (moonlet_dtype_is_float(dtype)) {
    double number = lua_tonumber(L, index);
    if (overflows(number, dtype))
      return false;
    ((float *)data)[offset] = (float)number;
    return true;
  }
  int whole;
  lua_Integer number = lua_tointegerx(L, index, &whole);
  if (whole && dtype == MOONLET_I64)
    ((int64_t *)data)[offset] = number;
  else if (whole && dtype == MOONLET_I32 && number >= INT32_MIN && number <= INT32_MAX)
    ((int32_t *)data)[offset] = (int32_t)number;
  else if (whole && dtype == MOONLET_U8 && number >= 0 && number <= UINT8_MAX)
    ((uint8_t *)data)[offset] = (uint8_t)number;
  else
    return false;
  return true;
}

moonlet_shape list_shape(lua_State *L, int index, const char *what) {
  if (lua_type(L, index) != LUA_TNUMBER && !lua_istable(L, index))
    raise_expected(L, index, what, "a tensor, a number or a list of numbers");
  moonlet_shape shape = {0};
  luaL_checkstack(L, LUA_MINSTACK, what);
  lua_pushvalue(L, index);
  while (lua_istable(L, -1)) {
    if (shape.rank == MOONLET_MAX_RANK)
      raise_error(L, "%s: the list holds itself, or is nested more than %d deep", what,
                  MOONLET_MAX_RANK);
    shape.dims[shape.rank++] = (int64_t)lua_rawlen(L, -1);
    lua_rawgeti(L, -1, 1);
    lua_remove(L, -2);
  }
  lua_pop(L, 1);
  return shape;
}

typedef struct {
  const char *what;
  moonlet_dtype dtype;
  moonlet_shape shape;
  int64_t position[MOONLET_MAX_RANK];
  void *data;
  int64_t stored;
  bool integers_only; /* give up at the first float */
} list_reader;

/* Such as "item [2][3]". */
static const char *push_place(lua_State *L, const list_reader *reader, int depth) {
  lua_pushstring(L, depth ? "item " : "the value");
  for (int axis = 0; axis < depth; axis++)
    lua_pushfstring(L, "[%I]", (lua_Integer)reader->position[axis]);
  lua_concat(L, depth + 1);
  return lua_tostring(L, -1);
}

static _Noreturn void raise_bad_item(lua_State *L, const list_reader *reader, int depth) {
  int item = lua_gettop(L);
  luaL_checkstack(L, LUA_MINSTACK, reader->what);
  const char *place = push_place(L, reader, depth);
  if (depth < reader->shape.rank && lua_istable(L, item))
    raise_error(L, "%s: the list is ragged: %s has %llu items, not %lld", reader->what, place,
                lua_rawlen(L, item), (long long)reader->shape.dims[depth]);
  if (depth < reader->shape.rank)
    raise_error(L, "%s: the list is ragged: %s is a %s, not a list", reader->what, place,
                type_name(L, item));
  if (lua_type(L, item) != LUA_TNUMBER)
    raise_error(L, "%s: %s is a %s, not a number", reader->what, place, type_name(L, item));
  raise_error(L, "%s: %s is %s, which does not fit %s", reader->what, place, lua_tostring(L, item),
              moonlet_dtype_names[reader->dtype]);
}

/* Reads the item on top of the stack. */
static bool read_item(lua_State *L, list_reader *reader, int depth) {
  if (depth == reader->shape.rank) {
    if (reader->integers_only && !lua_isinteger(L, -1))
      return false;
    if (!store_element(L, -1, reader->dtype, reader->data, reader->stored++))
      raise_bad_item(L, reader, depth);
    return true;
  }
  int64_t length = reader->shape.dims[depth];
  if (!lua_istable(L, -1) || (int64_t)lua_rawlen(L, -1) != length)
    raise_bad_item(L, reader, depth);
  bool read = true;
  for (int64_t i = 1; read && i <= length; i++) {
    reader->position[depth] = i;
    lua_rawgeti(L, -1, i);
    read = read_item(L, reader, depth + 1);
    lua_pop(L, 1);
  }
  return read;
}

moonlet_tensor *push_clone(lua_State *L, const moonlet_tensor *tensor, moonlet_dtype dtype) {
  moonlet_tensor *clone;
  moonlet_error error;
  check(L, moonlet_tensor_clone(tensor, dtype, &clone, &error), &error);
  push_tensors(L, &clone, 1);
  return clone;
}

moonlet_tensor *push_list_as_tensor(lua_State *L, int index, moonlet_dtype dtype,
                                    const char *what) {
  index = lua_absindex(L, index);
  list_reader reader = {.what = what,
                        .dtype = dtype == DTYPE_BY_NUMBERS ? MOONLET_I64 : dtype_for_lists(dtype),
                        .shape = list_shape(L, index, what),
                        .integers_only = dtype == DTYPE_BY_NUMBERS};
  bool plain = dtype == DTYPE_BY_NUMBERS || is_plain_dtype(dtype);
  moonlet_tensor *tensor = new_tensor(L, plain ? reader.dtype : MOONLET_F32, &reader.shape, what);
  reader.data = moonlet_tensor_data(tensor);
  lua_pushvalue(L, index);
  bool read = read_item(L, &reader, 0);
  lua_pop(L, 1);
  if (read && plain)
    return tensor;
  tensor = read ? push_clone(L, tensor, dtype) : push_list_as_tensor(L, index, MOONLET_F32, what);
  lua_remove(L, -2);
  return tensor;
}

moonlet_tensor *push_as_tensor(lua_State *L, int index, moonlet_dtype dtype, const char *what) {
  if (!test_object(L, index, TYPE_VALUE))
    return push_list_as_tensor(L, index, dtype, what);
  luaL_checkstack(L, LUA_MINSTACK, what);
  lua_pushvalue(L, index);
  return check_tensor(L, -1, what);
}

static void push_axis(lua_State *L, const moonlet_tensor *tensor, int axis, int64_t offset) {
  const moonlet_shape *shape = moonlet_tensor_shape(tensor);
  if (axis == shape->rank) {
    push_element(L, moonlet_tensor_dtype(tensor), moonlet_tensor_data(tensor), offset);
    return;
  }
  int64_t length = shape->dims[axis], stride = moonlet_tensor_strides(tensor)[axis];
  if (length > INT32_MAX)
    raise_error(L, "an axis of %lld is too long for a Lua list", (long long)length);
  lua_createtable(L, (int)length, 0);
  for (int64_t i = 0; i < length; i++) {
    push_axis(L, tensor, axis + 1, offset + i * stride);
    lua_rawseti(L, -2, i + 1);
  }
}

void push_tensor_as_list(lua_State *L, const moonlet_tensor *tensor) {
  if (is_plain_dtype(moonlet_tensor_dtype(tensor))) {
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    push_axis(L, tensor, 0, 0);
    return;
  }
  push_tensor_as_list(L, push_clone(L, tensor, MOONLET_F32));
  lua_remove(L, -2);
}

bool is_list_of_values(lua_State *L, int index) {
  bool found = false;
  for (int i = 1; lua_istable(L, index) && !found && i <= MOONLET_MAX_FIELDS; i++) {
    lua_rawgeti(L, index, i);
    found = test_object(L, -1, TYPE_VALUE);
    lua_pop(L, 1);
  }
  return found;
}

static int compare_names(const void *a, const void *b) {
  return strcmp(*(const char *const *)a, *(const char *const *)b);
}

named_tensors check_named_tensors(lua_State *L, int index, const char *what) {
  if (!lua_istable(L, index))
    raise_expected(L, index, what, "a table of tensors by name");
  named_tensors named = {0};
  lua_newtable(L);
  int kept = lua_gettop(L);
  for (lua_pushnil(L); lua_next(L, index); named.count++) {
    if (lua_type(L, -2) != LUA_TSTRING)
      raise_expected(L, -2, what, "a string as each tensor's name");
    const char *place = lua_pushfstring(L, "%s: '%s'", what, check_text(L, -2, what));
    lua_pushvalue(L, -3);
    push_as_tensor(L, -3, MOONLET_F32, place);
    lua_rawset(L, kept);
    lua_pop(L, 2);
  }
  named.names = lua_newuserdatauv(L, named.count * sizeof *named.names, 0);
  named.tensors = lua_newuserdatauv(L, named.count * sizeof *named.tensors, 0);
  named.count = 0;
  for (lua_pushnil(L); lua_next(L, kept); lua_pop(L, 1))
    named.names[named.count++] = lua_tostring(L, -2);
  qsort(named.names, named.count, sizeof *named.names, compare_names);
  for (int i = 0; i < named.count; i++) {
    lua_getfield(L, kept, named.names[i]);
    named.tensors[i] = check_tensor(L, -1, what);
    lua_pop(L, 1);
  }
  return named;
}
