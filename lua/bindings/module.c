/* Puts the module together from its parts in C and the Lua sources embedded beside them. */
#include "bindings/module.h"

#include "bindings/parts.h"

#include <lualib.h>
#include <string.h>

void add_functions(lua_State *L, int table, const luaL_Reg *functions) {
  lua_pushvalue(L, table);
  luaL_setfuncs(L, functions, 0);
  lua_pop(L, 1);
}

void add_kind(lua_State *L, const moonlet_kind *kind, lua_CFunction function) {
  lua_pushlightuserdata(L, (void *)kind);
  lua_pushcclosure(L, function, 1);
  lua_setfield(L, -2, kind->name);
}

const moonlet_kind *kind_called(lua_State *L) {
  return lua_touserdata(L, lua_upvalueindex(1));
}

/* A Lua state has one set of metatables, however often the module is required anew. */
static int open_core(lua_State *L) {
  static void (*const parts[])(lua_State *) = {
      open_json,      open_png,         open_support,    open_constructors, open_tensors,
      open_layers,    open_losses,      open_optimizers, open_models,       open_data,
      open_sources,   open_checkpoints, open_paths,      open_plans,        open_tokenizers,
      open_nntrainer, open_ranks};
  push_shared(L);
  if (lua_getiuservalue(L, -1, SHARED_MODULE) != LUA_TNIL)
    return 1;
  lua_settop(L, 0);
  start_counting_cycles(L);
  lua_newtable(L);
  lua_newtable(L);
  for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
    parts[i](L);
    lua_settop(L, CORE);
  }
  lua_pushvalue(L, ML);
  lua_setfield(L, CORE, "ml");
  push_shared(L);
  lua_pushvalue(L, CORE);
  lua_setiuservalue(L, -2, SHARED_MODULE);
  lua_settop(L, CORE);
  return 1;
}

/* Pushes the module's chunk, if there is one of that name. */
static bool load_embedded(lua_State *L, const char *name) {
  for (const embedded_module *module = embedded_modules; module->name; module++) {
    if (strcmp(module->name, name) != 0)
      continue;
    const char *chunk = lua_pushfstring(L, "=%s", name);
    if (luaL_loadbufferx(L, (const char *)module->source, module->size, chunk, "t") != LUA_OK)
      lua_error(L);
    return true;
  }
  return false;
}

static int search(lua_State *L) {
  const char *name = luaL_checkstring(L, 1);
  if (strcmp(name, "moonlet") == 0)
    lua_pushcfunction(L, luaopen_moonlet);
  else if (strcmp(name, "moonlet.core") == 0)
    lua_pushcfunction(L, open_core);
  else if (!load_embedded(L, name))
    return 0;
  lua_pushliteral(L, ":embedded:");
  return 2;
}

void add_moonlet_searcher(lua_State *L) {
  enum { AFTER_PRELOAD = 2 };
  int top = lua_gettop(L);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  if (lua_getfield(L, -1, LUA_LOADLIBNAME) != LUA_TTABLE ||
      lua_getfield(L, -1, "searchers") != LUA_TTABLE)
    luaL_error(L, "moonlet needs Lua's package library");
  lua_Integer count = luaL_len(L, -1);
  bool present = false;
  for (lua_Integer i = 1; i <= count; i++) {
    lua_rawgeti(L, -1, i);
    present = present || lua_tocfunction(L, -1) == search;
    lua_pop(L, 1);
  }
  if (!present) {
    for (lua_Integer i = count; i >= AFTER_PRELOAD; i--) {
      lua_rawgeti(L, -1, i);
      lua_rawseti(L, -2, i + 1);
    }
    lua_pushcfunction(L, search);
    lua_rawseti(L, -2, AFTER_PRELOAD);
  }
  lua_settop(L, top);
}

int luaopen_moonlet(lua_State *L) {
  luaL_checkversion(L);
  add_moonlet_searcher(L);
  load_embedded(L, "moonlet.init");
  lua_call(L, 0, 1);
  return 1;
}
