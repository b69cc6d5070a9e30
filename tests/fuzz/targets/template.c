/* The interpreter of chat templates is written in Lua, so a line hook gives the fuzzer its
 * coverage. The hook also finds work that the interpreter fails to count. */
#include "bindings/module.h"
#include "tests/fuzz/harness.h"

#include <lauxlib.h>
#include <lualib.h>

enum { COUNTERS = 1 << 14, MOST_LINES = 3000000, MOST_KIB = 32 << 10 };

/* With a small allowance, so that a template that runs away costs little. */
static const char renderer[] =
    "local template = require 'moonlet.lm.template'\n"
    "local values = require 'moonlet.lm.template.values'\n"
    "local allow = values.allow\n"
    "function values.allow() allow(10000) end\n"
    "local call = { ['function'] = { name = 'f', arguments = { x = 1.5, y = { true, 2 } } } }\n"
    "return function(source)\n"
    "  return template.compile(source) { bos_token = '<s>', add_generation_prompt = true,\n"
    "    tools = template.none, messages = { { role = 'system', content = ' Be brief. ' },\n"
    "      { role = 'user', content = 'a\\u{e9}\\nb' }, { role = 'assistant', content = '',\n"
    "        tool_calls = { call } } } }\n"
    "end";

__attribute__((used, section("__libfuzzer_extra_counters"))) static uint8_t counters[COUNTERS];
static size_t previous, lines;

/* Counts each pair of lines that follow each other. A chunk's name has a length of its own. */
static void count_line(lua_State *L, lua_Debug *at) {
  lua_getinfo(L, "S", at);
  size_t line = ((size_t)at->currentline + 512 * at->srclen) * 0x9E3779B1U >> 12;
  counters[(line ^ previous) % COUNTERS]++;
  previous = line >> 1;
  REQUIRE(++lines < MOST_LINES && lua_gc(L, LUA_GCCOUNT) < MOST_KIB);
}

static lua_State *open_renderer(void) {
  lua_State *L = luaL_newstate();
  REQUIRE(L);
  luaL_openlibs(L);
  add_moonlet_searcher(L);
  REQUIRE(luaL_dostring(L, renderer) == LUA_OK);
  lua_sethook(L, count_line, LUA_MASKLINE, 0);
  return L;
}

moonlet_status fuzz_target(slice input, moonlet_error *error) {
  static lua_State *L;
  L = L ? L : open_renderer();
  previous = lines = 0;
  lua_settop(L, 1);
  lua_pushvalue(L, 1);
  lua_pushlstring(L, input.text, input.length);
  bool rendered = lua_pcall(L, 1, 1, 0) == LUA_OK;
  REQUIRE(lua_type(L, -1) == LUA_TSTRING);
  if (rendered)
    return MOONLET_OK;
  const char *message = lua_tostring(L, -1);
  bool is_own = slice_starts(slice_of(message), slice_of("the chat template "));
  if (!is_own)
    fprintf(stderr, "%s\n", message);
  REQUIRE(is_own);
  return invalid(error, "%s", message);
}
