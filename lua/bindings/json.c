/* JSON text to Lua values, for the Lua modules. */
#include "bindings/parts.h"

#include <cJSON.h>
#include <errno.h>
#include <math.h>

static void push_json(lua_State *L, const cJSON *item) {
  luaL_checkstack(L, 3, "JSON");
  lua_Integer whole, position = 0;
  if (cJSON_IsString(item)) {
    lua_pushstring(L, item->valuestring);
  } else if (cJSON_IsNumber(item)) {
    if (item->valuedouble == floor(item->valuedouble) &&
        lua_numbertointeger(item->valuedouble, &whole))
      lua_pushinteger(L, whole);
    else
      lua_pushnumber(L, item->valuedouble);
  } else if (cJSON_IsBool(item)) {
    lua_pushboolean(L, cJSON_IsTrue(item));
  } else if (cJSON_IsNull(item)) {
    lua_pushnil(L);
  } else {
    lua_newtable(L);
    for (const cJSON *child = item->child; child; child = child->next) {
      push_json(L, child);
      if (cJSON_IsArray(item))
        lua_rawseti(L, -2, ++position);
      else
        lua_setfield(L, -2, child->string);
    }
  }
}

static int push_protected(lua_State *L) {
  push_json(L, lua_touserdata(L, 1));
  return 1;
}

/* decode_json(text) gives the value, in which null is nil; or nil and where the text goes wrong. */
static int decode(lua_State *L) {
  size_t length;
  const char *text = luaL_checklstring(L, 1, &length), *end = text;
  moonlet_error error;
  if (moonlet_json_check_limits(text, &error) != MOONLET_OK) {
    lua_pushnil(L);
    lua_pushstring(L, error.text);
    return 2;
  }
  errno = 0;
  cJSON *root = cJSON_ParseWithLengthOpts(text, length + 1, &end, true);
  if (!root && errno == ENOMEM)
    raise_error(L, "out of memory");
  if (!root) {
    lua_pushnil(L);
    lua_pushfstring(L, "it is not valid JSON, at byte %I", (lua_Integer)(end - text) + 1);
    return 2;
  }
  lua_pushcfunction(L, push_protected);
  lua_pushlightuserdata(L, root);
  int status = lua_pcall(L, 1, 1, 0);
  cJSON_Delete(root);
  return status == LUA_OK ? 1 : lua_error(L);
}

void open_json(lua_State *L) {
  add_functions(L, CORE, (const luaL_Reg[]){{"decode_json", decode}, {0}});
}
