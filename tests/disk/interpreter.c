/* Runs a Lua script with the module `disk`, which watches and breaks the calls of calls.c. */
#include "calls.h"

#include <lauxlib.h>
#include <limits.h>
#include <lualib.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* watch(action [, at, fault]) gives the log, whether call number `at` came, and any error. */
static int watch(lua_State *L) {
  static const char *const faults[] = {"full", "io", "short", "death", NULL};
  long at = (long)luaL_optinteger(L, 2, LONG_MAX);
  fault kind = (fault)luaL_checkoption(L, 3, "io", faults);
  char *bytes;
  size_t size;
  FILE *log = open_memstream(&bytes, &size);
  lua_settop(L, 1);
  calls_watch(log, at, kind);
  lua_pcall(L, 0, 0, 0);
  lua_pushboolean(L, calls_unwatch() <= 0);
  fclose(log);
  lua_pushlstring(L, bytes, size);
  free(bytes);
  lua_insert(L, -2);
  lua_rotate(L, 1, 2);
  return lua_gettop(L);
}

/* dies(action, at) does it in a child, and gives whether that was killed at call number `at`. */
static int dies(lua_State *L) {
  lua_settop(L, 2);
  pid_t child = fork();
  if (child == 0) {
    lua_pushliteral(L, "death");
    watch(L);
    _exit(0);
  }
  int ending;
  if (child < 0 || waitpid(child, &ending, 0) < 0 || (ending && WTERMSIG(ending) != SIGKILL))
    return luaL_error(L, "the child failed");
  lua_pushboolean(L, ending);
  return 1;
}

/* kill_after(microseconds) has the kernel send this process SIGKILL. */
static int kill_after(lua_State *L) {
  enum { MILLION = 1000000 };
  lua_Integer delay = luaL_checkinteger(L, 1);
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
  struct itimerspec when = {.it_value = {delay / MILLION, delay % MILLION * 1000}};
  timer_t timer;
  if (timer_create(CLOCK_MONOTONIC, &event, &timer) || timer_settime(timer, 0, &when, NULL))
    return luaL_error(L, "cannot set a timer");
  return 0;
}

static int open_disk(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"watch", watch}, {"dies", dies}, {"kill_after", kill_after}, {0}};
  luaL_newlib(L, functions);
  return 1;
}

int main(int count, char **arguments) {
  lua_State *L = luaL_newstate();
  luaL_openlibs(L);
  luaL_requiref(L, "disk", open_disk, 0);
  lua_newtable(L);
  for (int i = 0; i < count; i++) {
    lua_pushstring(L, arguments[i]);
    lua_rawseti(L, -2, i - 1);
  }
  lua_setglobal(L, "arg");
  int failed = luaL_dofile(L, arguments[1]);
  if (failed)
    fprintf(stderr, "%s\n", lua_tostring(L, -1));
  lua_close(L);
  return failed;
}
