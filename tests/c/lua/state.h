/* A Lua state as a host opens it, which finds the module and the specs' helpers. */
#ifndef TESTS_LUA_STATE_H
#define TESTS_LUA_STATE_H

#include <lauxlib.h>
#include <lualib.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>

#include <cmocka.h>

/* The leak check can mistake the size of a loaded module's thread-local block, and crash. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier): the sanitizer calls it by this name */
__attribute__((visibility("default"))) const char *__asan_default_options(void) {
  return "intercept_tls_get_addr=0";
}

static inline void add_search_path(lua_State *L, const char *field, const char *pattern) {
  lua_getglobal(L, "package");
  lua_pushfstring(L, "%s;", pattern);
  lua_getfield(L, -2, field);
  lua_concat(L, 2);
  lua_setfield(L, -2, field);
  lua_pop(L, 1);
}

static inline lua_State *prepare(lua_State *L) {
  luaL_openlibs(L);
  add_search_path(L, "cpath", MODULE_FOLDER "/?.so");
  add_search_path(L, "path", SPEC_FOLDER "/?.lua");
  return L;
}

/* The number that the code returns, or -1 if it fails. */
static inline double run(lua_State *L, const char *code) {
  bool ran = luaL_loadstring(L, code) == LUA_OK && lua_pcall(L, 0, 1, 0) == LUA_OK;
  double result = ran ? lua_tonumber(L, -1) : -1;
  lua_settop(L, 0);
  return result;
}

/* The same, but a failure fails the test. */
static inline double run_ok(lua_State *L, const char *code) {
  if (luaL_loadstring(L, code) != LUA_OK || lua_pcall(L, 0, 1, 0) != LUA_OK)
    fail_msg("%s", lua_tostring(L, -1));
  double result = lua_tonumber(L, -1);
  lua_settop(L, 0);
  return result;
}

#endif
