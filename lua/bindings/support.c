/* Settings, and the services that the Lua modules need from C. */
#include "bindings/options.h"
#include "bindings/parts.h"

#include <locale.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

static int ml_seed(lua_State *L) {
  uint64_t seed = (uint64_t)check_integer(L, 1, "seed");
  get_shared(L)->random = (moonlet_random){.seed = seed};
  return 0;
}

static moonlet_info get_info(lua_State *L) {
  moonlet_info info;
  moonlet_error error;
  check(L, moonlet_get_info(&info, &error), &error);
  return info;
}

static int ml_threads(lua_State *L) {
  moonlet_error error;
  if (!lua_isnoneornil(L, 1))
    check(L, moonlet_set_threads(check_integer(L, 1, "threads"), &error), &error);
  lua_pushinteger(L, get_info(L).threads);
  return 1;
}

static int ml_clock(lua_State *L) {
  lua_pushnumber(L, moonlet_clock());
  return 1;
}

static int ml_info(lua_State *L) {
  moonlet_info info = get_info(L);
  lua_newtable(L);
  set_text(L, "version", info.version);
  set_text(L, "isa", info.isa);
  set_text(L, "blas", info.blas);
  set_integer(L, "threads", info.threads);
  set_integer(L, "rank", moonlet_rank());
  set_integer(L, "ranks", moonlet_rank_count());
  return 1;
}

static int ml_type(lua_State *L) {
  lua_settop(L, 1);
  lua_pushstring(L, type_name(L, 1));
  return 1;
}

static int raise_message(lua_State *L) {
  raise_error(L, "%s", luaL_checkstring(L, 1));
}

/* unknown(prefix, word, known) */
static int raise_unknown_word(lua_State *L) {
  check_table(L, 3, "unknown");
  raise_unknown(L, check_text(L, 1, "unknown"), luaL_tolstring(L, 2, NULL), 3);
}

static int count_results(lua_State *L, int status, lua_KContext context) {
  (void)status;
  (void)context;
  return lua_gettop(L);
}

static int call_delegate(lua_State *L) {
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_pushvalue(L, lua_upvalueindex(2));
  lua_call(L, 1, 1);
  lua_pushvalue(L, lua_upvalueindex(3));
  lua_gettable(L, -2);
  lua_insert(L, 1);
  lua_pop(L, 1);
  lua_callk(L, lua_gettop(L) - 1, LUA_MULTRET, 0, count_results);
  return lua_gettop(L);
}

/* delegate(require, module, name) gives a function that loads the module when it is first needed.
 * Being in C, it also keeps the caller's line on the stack through a tail call. */
static int new_delegate(lua_State *L) {
  lua_settop(L, 3);
  lua_pushcclosure(L, call_delegate, 3);
  return 1;
}

static int call_in_c_locale(lua_State *L) {
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_insert(L, 1);
  locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
  if (!plain)
    raise_error(L, "out of memory");
  locale_t hosts = uselocale(plain);
  int outcome = lua_pcall(L, lua_gettop(L) - 1, LUA_MULTRET, 0);
  uselocale(hosts);
  freelocale(plain);
  return outcome == LUA_OK ? lua_gettop(L) : lua_error(L);
}

/* in_c_locale(fn) gives a function that runs fn in the C locale, on this thread alone. Lua's
 * decimal mark, letter case, classes of characters and order of strings follow the host's. */
static int in_c_locale(lua_State *L) {
  lua_settop(L, 1);
  lua_pushcclosure(L, call_in_c_locale, 1);
  return 1;
}

static int parse_bytes(lua_State *L) {
  int64_t bytes;
  moonlet_error error;
  if (lua_type(L, 1) == LUA_TNUMBER)
    bytes = check_integer(L, 1, "memory");
  else
    check(L, moonlet_parse_bytes(check_text(L, 1, "memory"), &bytes, &error), &error);
  lua_pushinteger(L, bytes);
  return 1;
}

static int format_bytes(lua_State *L) {
  char text[MOONLET_BYTES_TEXT_SIZE];
  lua_pushstring(L, moonlet_format_bytes(check_integer(L, 1, "format_bytes"), text));
  return 1;
}

/* The number of columns if the file is a terminal, else nil. */
static int terminal_width(lua_State *L) {
  enum { USUAL_WIDTH = 80 };
  const luaL_Stream *stream = luaL_testudata(L, 1, LUA_FILEHANDLE);
  if (!stream || !stream->closef || !isatty(fileno(stream->f)))
    return 0;
  struct winsize size;
  bool known = ioctl(fileno(stream->f), TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
  lua_pushinteger(L, known ? size.ws_col : USUAL_WIDTH);
  return 1;
}

static void push_spec(lua_State *L, const moonlet_option_spec *spec) {
  static const char *const type_names[] = {
      [MOONLET_OPTION_BOOL] = "boolean",  [MOONLET_OPTION_INT] = "integer",
      [MOONLET_OPTION_NUMBER] = "number", [MOONLET_OPTION_CHOICE] = "choice",
      [MOONLET_OPTION_TEXT] = "string",   [MOONLET_OPTION_POSITION] = "position",
      [MOONLET_OPTION_INTS] = "integers", [MOONLET_OPTION_POSITIONS] = "positions",
      [MOONLET_OPTION_BYTES] = "size",    [MOONLET_OPTION_PATH] = "path"};
  lua_newtable(L);
  set_text(L, "name", spec->name);
  set_text(L, "type", type_names[spec->type]);
  set_boolean(L, "required", spec->required);
  set_text(L, "default", spec->fallback);
  set_text(L, "doc", spec->doc);
  if (spec->min != 0 || spec->max != 0)
    set_number(L, "min", spec->min);
  if ((spec->min != 0 || spec->max != 0) && spec->max >= spec->min)
    set_number(L, "max", spec->max);
  if (!spec->choices)
    return;
  lua_newtable(L);
  for (int i = 0; spec->choices[i]; i++) {
    lua_pushstring(L, spec->choices[i]);
    lua_rawseti(L, -2, i + 1);
  }
  lua_setfield(L, -2, "choices");
}

static void push_specs(lua_State *L, const moonlet_option_spec *specs) {
  lua_newtable(L);
  for (int i = 0; specs && specs[i].name; i++) {
    push_spec(L, &specs[i]);
    lua_rawseti(L, -2, i + 1);
  }
}

static int option_table(lua_State *L) {
  static const char *const names[] = {"layer",  "compile", "fit", "evaluate", "csv",
                                      "images", "audio",   "raw", "augment",  NULL};
  const moonlet_option_spec *tables[] = {moonlet_layer_common_options(),
                                         moonlet_compile_options(),
                                         moonlet_run_options(MOONLET_TRAIN),
                                         moonlet_run_options(MOONLET_EVALUATE),
                                         moonlet_csv_options,
                                         moonlet_image_options,
                                         moonlet_audio_options,
                                         moonlet_raw_options,
                                         moonlet_augment_options};
  push_specs(L, tables[luaL_checkoption(L, 1, NULL, names)]);
  return 1;
}

static int list_kinds(lua_State *L) {
  enum { OPTIMIZERS = MOONLET_LOSSES + 1, SCHEDULES };
  static const char *const groups[] = {
      [MOONLET_FUNCTIONS] = "functions", [MOONLET_LAYERS] = "layers", [MOONLET_LOSSES] = "losses",
      [OPTIMIZERS] = "optimizers",       [SCHEDULES] = "schedules",   NULL};
  int group = luaL_checkoption(L, 1, NULL, groups);
  lua_newtable(L);
  for (int i = 0;; i++) {
    const moonlet_kind *kind = group == SCHEDULES    ? moonlet_schedule_kind_at(i)
                               : group == OPTIMIZERS ? moonlet_optimizer_kind_at(i)
                                                     : moonlet_kind_at(group, i);
    if (!kind)
      return 1;
    lua_newtable(L);
    set_text(L, "name", kind->name);
    set_text(L, "doc", kind->doc);
    set_integer(L, "min_inputs", kind->min_inputs);
    set_integer(L, "max_inputs", kind->max_inputs);
    push_specs(L, kind->options);
    lua_setfield(L, -2, "options");
    lua_rawseti(L, -2, i + 1);
  }
}

/* The name of each type of object, and its table of methods. */
static int list_methods(lua_State *L) {
  lua_settop(L, 0);
  lua_newtable(L);
  for (object_type type = 0; type < TYPE_COUNT; type++, lua_settop(L, 1)) {
    push_metatable(L, type);
    if (lua_isnil(L, 2))
      continue;
    lua_getfield(L, 2, "__index");
    lua_getfield(L, 2, "__name");
    lua_getupvalue(L, 3, 1);
    lua_rawset(L, 1);
  }
  return 1;
}

void open_support(lua_State *L) {
  static const luaL_Reg settings[] = {{"seed", ml_seed},   {"threads", ml_threads},
                                      {"clock", ml_clock}, {"info", ml_info},
                                      {"type", ml_type},   {0}};
  static const luaL_Reg services[] = {{"raise", raise_message},
                                      {"unknown", raise_unknown_word},
                                      {"delegate", new_delegate},
                                      {"bytes", parse_bytes},
                                      {"format_bytes", format_bytes},
                                      {"terminal_width", terminal_width},
                                      {"option_table", option_table},
                                      {"kinds", list_kinds},
                                      {"methods", list_methods},
                                      {"in_c_locale", in_c_locale},
                                      {0}};
  add_functions(L, ML, settings);
  add_functions(L, CORE, services);
}
