#include "bindings/errors.h"

#include "bindings/object.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MESSAGE_SIZE = 8 * MOONLET_ERROR_SIZE, MAX_CANDIDATES = 512 };

static void push_users_line(lua_State *L) {
  lua_Debug frame;
  for (int level = 1; lua_getstack(L, level, &frame); level++) {
    lua_getinfo(L, "Sl", &frame);
    if (frame.currentline > 0 && strncmp(frame.source, OWN_CHUNK, strlen(OWN_CHUNK)) != 0) {
      lua_pushfstring(L, "%s:%d: ", frame.short_src, frame.currentline);
      return;
    }
  }
  lua_pushliteral(L, "");
}

void raise_error(lua_State *L, const char *format, ...) {
  char message[MESSAGE_SIZE];
  va_list args;
  va_start(args, format);
  vsnprintf(message, sizeof message, format, args);
  va_end(args);
  luaL_checkstack(L, 2, message);
  push_users_line(L);
  lua_pushstring(L, message);
  lua_concat(L, 2);
  lua_error(L);
  __builtin_unreachable();
}

void raise_failure(lua_State *L, const moonlet_error *error) {
  luaL_checkstack(L, 3, error->text);
  push_shared(L);
  if (lua_getiuservalue(L, -1, SHARED_THROWN) == LUA_TNIL)
    raise_error(L, "%s", error->text);
  lua_pushnil(L);
  lua_setiuservalue(L, -3, SHARED_THROWN);
  lua_error(L);
  __builtin_unreachable();
}

void raise_expected(lua_State *L, int index, const char *what, const char *wanted) {
  raise_error(L, "%s: expected %s, got %s", what, wanted, type_name(L, index));
}

void raise_unknown(lua_State *L, const char *prefix, const char *word, int known) {
  const char *candidates[MAX_CANDIDATES];
  size_t count = 0;
  known = lua_absindex(L, known);
  for (lua_pushnil(L); lua_next(L, known); lua_pop(L, 1))
    if (lua_type(L, -2) == LUA_TSTRING && count < MAX_CANDIDATES)
      candidates[count++] = lua_tostring(L, -2);
  const char *nearest = moonlet_nearest(word, candidates, count);
  if (!nearest)
    raise_error(L, "%s '%s'", prefix, word);
  raise_error(L, "%s '%s'; did you mean '%s'?", prefix, word, nearest);
}

static moonlet_status callback_failure(moonlet_error *error, const char *text) {
  snprintf(error->text, sizeof error->text, "%s", text);
  return error->status = MOONLET_INVALID;
}

moonlet_status run_callback(lua_State *L, lua_CFunction body, void *context, int argument,
                            moonlet_error *error) {
  if (!lua_checkstack(L, 3))
    return callback_failure(error, "stack overflow");
  shared_state *shared = get_shared(L);
  lua_pushcfunction(L, body);
  lua_pushlightuserdata(L, context);
  if (argument)
    lua_pushvalue(L, argument);
  shared->callbacks++;
  int outcome = lua_pcall(L, argument ? 2 : 1, 0, 0);
  shared->callbacks--;
  if (outcome == LUA_OK)
    return MOONLET_OK;
  if (lua_type(L, -1) == LUA_TSTRING) {
    callback_failure(error, lua_tostring(L, -1));
  } else { /* kept for raise_failure to throw again as it is */
    callback_failure(error, "a function raised an error without a message");
    push_shared(L);
    lua_insert(L, -2);
    lua_setiuservalue(L, -2, SHARED_THROWN);
  }
  lua_pop(L, 1);
  return error->status;
}

void check_table(lua_State *L, int index, const char *what) {
  if (!lua_istable(L, index))
    raise_expected(L, index, what, "a table");
}

const char *check_text(lua_State *L, int index, const char *what) {
  if (lua_type(L, index) != LUA_TSTRING)
    raise_expected(L, index, what, "a string");
  size_t length;
  const char *text = lua_tolstring(L, index, &length);
  if (strlen(text) != length)
    raise_error(L, "%s: the string '%s...' holds a zero byte", what, text);
  return text;
}

lua_Number check_number(lua_State *L, int index, const char *what) {
  if (lua_type(L, index) != LUA_TNUMBER)
    raise_expected(L, index, what, "a number");
  return lua_tonumber(L, index);
}

lua_Integer check_integer(lua_State *L, int index, const char *what) {
  if (lua_type(L, index) != LUA_TNUMBER)
    raise_expected(L, index, what, "an integer");
  int whole;
  lua_Integer number = lua_tointegerx(L, index, &whole);
  if (!whole)
    raise_error(L, "%s: expected an integer, got %g", what, lua_tonumber(L, index));
  return number;
}

moonlet_dtype check_dtype(lua_State *L, int index, const char *what, moonlet_dtype fallback) {
  if (lua_isnoneornil(L, index))
    return fallback;
  if (lua_type(L, index) != LUA_TSTRING)
    raise_expected(L, index, what, "a dtype such as \"f32\" (a shape goes in one list)");
  moonlet_dtype dtype;
  moonlet_error error;
  if (moonlet_dtype_parse(check_text(L, index, what), &dtype, &error) != MOONLET_OK)
    raise_error(L, "%s: %s", what, error.text);
  return dtype;
}

moonlet_shape check_shape(lua_State *L, int index, const char *what) {
  if (lua_type(L, index) == LUA_TNUMBER)
    return MOONLET_SHAPE(check_integer(L, index, what));
  if (!lua_istable(L, index))
    raise_expected(L, index, what, "a list of sizes");
  lua_Unsigned rank = lua_rawlen(L, index);
  if (rank > MOONLET_MAX_RANK)
    raise_error(L, "%s: a shape has at most %d axes, got %llu", what, MOONLET_MAX_RANK, rank);
  moonlet_shape shape = {.rank = (int)rank};
  for (int axis = 0; axis < shape.rank; axis++) {
    lua_rawgeti(L, index, axis + 1);
    shape.dims[axis] = check_integer(L, -1, what);
    lua_pop(L, 1);
  }
  return shape;
}

void push_shape(lua_State *L, const moonlet_shape *shape) {
  lua_createtable(L, shape->rank, 0);
  for (int axis = 0; axis < shape->rank; axis++) {
    lua_pushinteger(L, shape->dims[axis]);
    lua_rawseti(L, -2, axis + 1);
  }
}

void set_integer(lua_State *L, const char *name, lua_Integer number) {
  lua_pushinteger(L, number);
  lua_setfield(L, -2, name);
}

void set_number(lua_State *L, const char *name, lua_Number number) {
  lua_pushnumber(L, number);
  lua_setfield(L, -2, name);
}

void set_text(lua_State *L, const char *name, const char *text) {
  lua_pushstring(L, text);
  lua_setfield(L, -2, name);
}

void set_boolean(lua_State *L, const char *name, bool truth) {
  lua_pushboolean(L, truth);
  lua_setfield(L, -2, name);
}
