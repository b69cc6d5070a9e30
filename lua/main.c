/* The moonlet program: a Lua state with the module built in. moonlet.cli reads the arguments. */
#include "bindings/module.h"
#include "line_editor.h"

#include <lauxlib.h>
#include <lualib.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static lua_State *interruptible;
static volatile sig_atomic_t interrupted;

static void stop(lua_State *L, lua_Debug *frame) {
  (void)frame;
  lua_sethook(L, NULL, 0, 0);
  interrupted = false;
  lua_pushliteral(L, "interrupted!");
  lua_error(L);
}

/* Lua stops at its next instruction, so never inside the runtime. A second Ctrl-C before then
 * ends the program. */
static void on_interrupt(int number) {
  if (interrupted) {
    signal(number, SIG_DFL);
    raise(number);
  }
  interrupted = true;
  if (interruptible) /* lua_sethook is made to be called from a handler */
    lua_sethook(interruptible, stop, LUA_MASKCALL | LUA_MASKRET | LUA_MASKCOUNT, 1);
}

static void catch_interrupts(lua_State *L) {
  interruptible = L;
  interrupted = false;
  sigaction(SIGINT, &(struct sigaction){.sa_handler = on_interrupt}, NULL);
}

/* SIGPIPE is among them because Ctrl-C also ends whatever reads the program's output. */
enum { HELD_COUNT = 4 };
static const int held_numbers[HELD_COUNT] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
static volatile sig_atomic_t held_signal;
static struct sigaction before_hold[HELD_COUNT];
static int holders;

static void on_held_signal(int number) {
  if (!held_signal)
    held_signal = number;
}

/* Until the release, signals that would end the program are only noted. A second Ctrl-C ends it,
 * but not a second SIGTERM: `timeout` sends one to the program and another to its group. */
static int hold_signals(lua_State *L) {
  (void)L;
  for (int i = 0; i < HELD_COUNT && !holders; i++) {
    int number = held_numbers[i], once = number == SIGINT ? (int)SA_RESETHAND : 0;
    struct sigaction noting = {.sa_handler = on_held_signal, .sa_flags = SA_RESTART | once};
    sigaction(number, NULL, &before_hold[i]);
    if (before_hold[i].sa_handler != SIG_IGN)
      sigaction(number, &noting, NULL);
  }
  holders++;
  return 0;
}

static int signal_is_pending(lua_State *L) {
  lua_pushboolean(L, held_signal);
  return 1;
}

static int release_signals(lua_State *L) {
  (void)L;
  if (!holders || --holders)
    return 0;
  if (held_signal)
    fflush(NULL);
  for (int i = 0; i < HELD_COUNT; i++)
    sigaction(held_numbers[i], &before_hold[i], NULL);
  int number = held_signal;
  held_signal = 0;
  if (number)
    raise(number);
  return 0;
}

/* Only the program offers these: a module must leave its host's signals alone. */
static int open_signals(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"hold", hold_signals}, {"pending", signal_is_pending}, {"release", release_signals}, {0}};
  luaL_newlib(L, functions);
  return 1;
}

static int add_traceback(lua_State *L) {
  bool printable = lua_isstring(L, 1) || luaL_getmetafield(L, 1, "__tostring") != LUA_TNIL;
  const char *message =
      printable ? luaL_tolstring(L, 1, NULL)
                : lua_pushfstring(L, "(error object is a %s value)", luaL_typename(L, 1));
  luaL_traceback(L, L, message, 1);
  return 1;
}

/* Like pcall, with a traceback, and Ctrl-C stops the call. */
static int run(lua_State *L) {
  lua_pushcfunction(L, add_traceback);
  lua_insert(L, 1);
  catch_interrupts(L);
  int outcome = lua_pcall(L, lua_gettop(L) - 2, LUA_MULTRET, 1);
  signal(SIGINT, SIG_DFL);
  if (lua_gethook(L) == stop)
    lua_sethook(L, NULL, 0, 0);
  luaL_checkstack(L, 1, NULL);
  lua_pushboolean(L, outcome == LUA_OK);
  lua_replace(L, 1);
  return lua_gettop(L);
}

static void read_plain_line(lua_State *L, const char *prompt) {
  fputs(prompt, stdout);
  fflush(stdout);
  luaL_Buffer line;
  luaL_buffinit(L, &line);
  int c;
  while ((c = getchar()) != EOF && c != '\n')
    luaL_addchar(&line, (char)c);
  clearerr(stdin);
  if (c == EOF && luaL_bufflen(&line) == 0)
    lua_pushnil(L);
  else
    luaL_pushresult(&line);
}

/* read_line(prompt [, complete]) gives a line, false after Ctrl-C, or nil at the end of the input.
 * With `complete`, it uses the editor, which must be open. */
static int read_line(lua_State *L) {
  const char *prompt = luaL_checkstring(L, 1);
  catch_interrupts(NULL);
  if (lua_isfunction(L, 2))
    edit_line(L, prompt, 2);
  else
    read_plain_line(L, prompt);
  signal(SIGINT, SIG_DFL);
  if (interrupted)
    lua_pushboolean(L, false);
  return 1;
}

/* -E must be known before the package library reads LUA_PATH. */
static bool ignores_environment(char **arguments) {
  for (char **at = arguments + 1; *at && (*at)[0] == '-' && (*at)[1] && (*at)[1] != '-'; at++) {
    if (strcmp(*at, "-E") == 0)
      return true;
    if (at[1] && (strcmp(*at, "-e") == 0 || strcmp(*at, "-l") == 0))
      at++;
  }
  return false;
}

static int start(lua_State *L) {
  char **arguments = lua_touserdata(L, 1);
  lua_pushboolean(L, ignores_environment(arguments));
  lua_setfield(L, LUA_REGISTRYINDEX, "LUA_NOENV");
  luaL_openlibs(L);
  add_moonlet_searcher(L);
  luaL_requiref(L, "moonlet.signals", open_signals, false);
  lua_gc(L, LUA_GCGEN, 0, 0);

  lua_getglobal(L, "require");
  lua_pushliteral(L, "moonlet.cli");
  lua_call(L, 1, 1);
  lua_newtable(L);
  luaL_setfuncs(
      L,
      (const luaL_Reg[]){{"run", run}, {"read_line", read_line}, {"open_editor", open_editor}, {0}},
      0);
  lua_pushboolean(L, isatty(STDIN_FILENO));
  lua_setfield(L, -2, "interactive");
  lua_pushliteral(L, LUA_RELEASE);
  lua_setfield(L, -2, "lua_release");
  lua_newtable(L);
  for (int i = 0; arguments[i]; i++) {
    lua_pushstring(L, arguments[i]);
    lua_rawseti(L, -2, i);
  }
  lua_call(L, 2, 1);
  return 1;
}

int main(int count, char **arguments) {
  signal(SIGXFSZ, SIG_IGN); /* a write past `ulimit -f` is then an error, like a full disk */
  lua_State *L = count > 0 ? luaL_newstate() : NULL;
  if (!L) {
    fputs("moonlet: cannot start Lua\n", stderr);
    return EXIT_FAILURE;
  }
  lua_pushcfunction(L, start);
  lua_pushlightuserdata(L, arguments);
  int outcome = lua_pcall(L, 1, 1, 0);
  if (outcome != LUA_OK)
    fprintf(stderr, "moonlet: %s\n", lua_isstring(L, -1) ? lua_tostring(L, -1) : "failed");
  int status = outcome == LUA_OK && lua_toboolean(L, -1) ? EXIT_SUCCESS : EXIT_FAILURE;
  if (outcome == LUA_OK && lua_isinteger(L, -1))
    status = (int)lua_tointeger(L, -1);
  lua_close(L);
  return status;
}
