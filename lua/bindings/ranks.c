/* What the Lua modules need of the other ranks under mpirun. */
#include "bindings/parts.h"

static int first_rank_has(lua_State *L) {
  uint64_t value = (uint64_t)luaL_checkinteger(L, 1);
  moonlet_error error;
  check(L, moonlet_ranks_first(&value, &error), &error);
  lua_pushinteger(L, (lua_Integer)value);
  return 1;
}

static int any_rank(lua_State *L) {
  bool flag = lua_toboolean(L, 1);
  moonlet_error error;
  check(L, moonlet_ranks_any(&flag, &error), &error);
  lua_pushboolean(L, flag);
  return 1;
}

static int failing(lua_State *L) {
  lua_pushboolean(L, moonlet_ranks_failing(luaL_checkstring(L, 1)));
  return 1;
}

void open_ranks(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"first_rank_has", first_rank_has}, {"any_rank", any_rank}, {"failing", failing}, {0}};
  moonlet_error error;
  /* So that a script without a seed draws the same numbers on every rank. */
  check(L, moonlet_ranks_first(&get_shared(L)->random.seed, &error), &error);
  add_functions(L, CORE, functions);
  lua_pushvalue(L, CORE);
  set_integer(L, "rank", moonlet_rank());
  set_integer(L, "ranks", moonlet_rank_count());
}
