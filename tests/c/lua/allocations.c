/* Refuses each allocation of the jobs in tests/spec/support/jobs.lua, or of the one that the first
 * argument names. */
#include "state.h"
#include "tests/c/refusals.h"
#include "tests/c/soak.h"

static const char *only_job;

/* Lua's own allocations are refused in host.c. */
static void *allocate_unnoticed(void *unused, void *block, size_t old_size, size_t size) {
  (void)unused, (void)old_size;
  if (size > 0)
    return REAL(realloc)(block, size);
  REAL(free)(block);
  return NULL;
}

static int attempt(lua_State *L) {
  int count = lua_gettop(L);
  luaL_checkstack(L, count, NULL);
  for (int i = 1; i <= count; i++)
    lua_pushvalue(L, i);
  begin_attempt();
  bool failed = lua_pcall(L, count - 1, LUA_MULTRET, 0) != LUA_OK;
  if (!end_attempt(failed ? luaL_tolstring(L, -1, NULL) : NULL))
    return failed ? lua_error(L) : lua_gettop(L) - count;
  lua_settop(L, count);
  lua_call(L, count - 1, LUA_MULTRET);
  return lua_gettop(L);
}

static void run_job(void *L) {
  int top = lua_gettop(L);
  luaL_loadstring(L, "local result = jobs.run(..., attempt) "
                     "usual[...] = usual[...] or result "
                     "assert(result == usual[...], 'the result is wrong')");
  lua_pushstring(L, job_name);
  if (lua_pcall(L, 1, 0, 0) != LUA_OK)
    report("", lua_tostring(L, -1));
  lua_settop(L, top);
  lua_gc(L, LUA_GCCOLLECT);
}

static void any_allocation_may_fail(void **state) {
  (void)state;
  long refused = 0;
  lua_State *L = prepare(lua_newstate(allocate_unnoticed, NULL));
  lua_register(L, "attempt", attempt);
  run_ok(L, "jobs, usual = require 'support.jobs', {} names = jobs.names");
  lua_getglobal(L, "names");
  for (int i = 1; lua_rawgeti(L, 1, i) != LUA_TNIL; i++, lua_pop(L, 1))
    if (!only_job || strcmp(only_job, lua_tostring(L, -1)) == 0)
      refused += refuse_each(lua_tostring(L, -1), run_job, L, soak_count(1, 0));
  lua_close(L);
  soak_report(refused, "allocations refused");
  assert_true(refused > 0);
  assert_int_equal(faults, 0);
}

int main(int count, char **arguments) {
  only_job = count > 1 ? arguments[1] : NULL;
  const struct CMUnitTest tests[] = {cmocka_unit_test(any_allocation_may_fail)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
