/* Counts the collector's cycles. A weak table holds a marker that is always garbage. The collector
 * clears it before it runs any finalizer, and the marker's own finalizer puts in the next. */
#include "bindings/object.h"

static const char holder_key;

/* A new one each time, since generational mode would come to spare an old one. */
static int place_marker(lua_State *L) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &holder_key);
  lua_newuserdatauv(L, 0, 0);
  lua_getmetatable(L, -2);
  lua_setmetatable(L, -2);
  lua_rawseti(L, -2, 1);
  lua_pop(L, 1);
  get_shared(L)->cycles++;
  return 0;
}

void start_counting_cycles(lua_State *L) {
  lua_createtable(L, 1, 0);
  lua_newtable(L); /* the markers' metatable too */
  set_text(L, "__mode", "v");
  lua_pushcfunction(L, place_marker);
  lua_setfield(L, -2, "__gc");
  lua_setmetatable(L, -2);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &holder_key);
  place_marker(L);
}

uint64_t current_cycle(lua_State *L, const shared_state *shared) {
  luaL_checkstack(L, 2, NULL);
  lua_rawgetp(L, LUA_REGISTRYINDEX, &holder_key);
  bool cleared = lua_rawgeti(L, -1, 1) == LUA_TNIL;
  lua_pop(L, 2);
  return shared->cycles + cleared;
}
