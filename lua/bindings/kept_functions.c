/* Lua functions that the runtime calls. */
#include "bindings/object.h"

/* Pushes a weak table that finds them by address. */
static void push_kept_functions(lua_State *L) {
  push_shared(L);
  if (lua_getiuservalue(L, -1, SHARED_KEPT_FUNCTIONS) == LUA_TNIL) {
    lua_pop(L, 1);
    lua_newtable(L);
    lua_newtable(L);
    set_text(L, "__mode", "v");
    lua_setmetatable(L, -2);
    lua_pushvalue(L, -1);
    lua_setiuservalue(L, -3, SHARED_KEPT_FUNCTIONS);
  }
  lua_remove(L, -2);
}

kept_function *keep_function(lua_State *L, int index, int user_value) {
  push_kept_functions(L);
  kept_function *function = lua_newuserdatauv(L, sizeof *function, 1);
  lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
  function->main_thread = lua_tothread(L, -1);
  lua_pop(L, 1);
  lua_pushvalue(L, index);
  lua_setiuservalue(L, -2, 1);
  lua_pushvalue(L, -1);
  lua_setiuservalue(L, -4, user_value);
  lua_rawsetp(L, -2, function);
  lua_pop(L, 1);
  return function;
}

void push_kept_function(lua_State *L, const kept_function *function) {
  push_kept_functions(L);
  if (lua_rawgetp(L, -1, function) == LUA_TNIL)
    luaL_error(L, "the function has been collected");
  lua_getiuservalue(L, -1, 1);
  lua_replace(L, -3);
  lua_pop(L, 1);
}
