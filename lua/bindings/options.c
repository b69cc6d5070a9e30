#include "bindings/options.h"

#include "bindings/lists.h"

#include <stdio.h>
#include <string.h>

static void set_input(lua_State *L, input_list *inputs, int slot, int index, const char *what) {
  if (slot >= MOONLET_MAX_VALUES)
    raise_error(L, "%s: takes at most %d inputs", what, MOONLET_MAX_VALUES);
  for (; inputs->count <= slot; inputs->count++) {
    inputs->items[inputs->count] = NULL;
    inputs->numbers[inputs->count] = 0;
  }
  if (lua_type(L, index) == LUA_TNUMBER) {
    inputs->numbers[slot] = lua_absindex(L, index);
  } else if (lua_istable(L, index)) {
    push_list_as_tensor(L, index, DTYPE_BY_NUMBERS, what);
    inputs->items[slot] = check_value(L, -1, what);
  } else if (!lua_isnil(L, index)) {
    inputs->items[slot] = check_value(L, index, what);
  }
}

void add_input(lua_State *L, input_list *inputs, int index, const char *what) {
  if (!is_list_of_values(L, index)) {
    set_input(L, inputs, inputs->count, index, what);
    return;
  }
  lua_Integer length = (lua_Integer)lua_rawlen(L, index);
  for (lua_Integer i = 1; i <= length; i++) {
    luaL_checkstack(L, LUA_MINSTACK, what);
    lua_rawgeti(L, index, i);
    set_input(L, inputs, inputs->count, -1, what);
  }
}

void read_inputs(lua_State *L, input_list *inputs, int first, const char *what) {
  int last = lua_gettop(L);
  while (last >= first && lua_isnil(L, last))
    last--;
  inputs->count = 0;
  for (int index = first; index <= last; index++)
    add_input(L, inputs, index, what);
  for (int i = 0; i < inputs->count; i++) {
    if (inputs->numbers[i]) {
      push_list_as_tensor(L, inputs->numbers[i], DTYPE_BY_NUMBERS, what);
      inputs->items[i] = check_value(L, -1, what);
    }
  }
}

void start_options(option_list *options, const char *what) {
  options->what = what;
  options->inputs = NULL;
  options->count = options->number_count = 0;
  options->items[0].name = NULL;
}

static void append(lua_State *L, option_list *options, moonlet_option option) {
  for (int i = 0; i < options->count; i++)
    if (strcmp(options->items[i].name, option.name) == 0)
      raise_error(L, "%s: option '%s' is given twice", options->what, option.name);
  options->items[options->count++] = option;
  options->items[options->count].name = NULL;
}

static bool has_names(lua_State *L, int index) {
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
    if (lua_type(L, -2) == LUA_TSTRING) {
      lua_pop(L, 2);
      return true;
    }
  }
  return false;
}

/* The table that it came from keeps a size's symbol alive: functions run no callbacks. */
static double read_list_item(lua_State *L, option_list *options, const char *name) {
  if (lua_type(L, -1) == LUA_TNUMBER)
    return lua_tonumber(L, -1);
  if (!options->inputs || !test_object(L, -1, TYPE_VALUE))
    raise_error(L, "%s: option '%s' must hold numbers, got a %s", options->what, name,
                type_name(L, -1));
  set_input(L, options->inputs, options->inputs->count, -1, options->what);
  return MOONLET_SIZE_FROM_INPUT;
}

static void add_list(lua_State *L, option_list *options, const char *name, int index) {
  lua_Unsigned count = lua_rawlen(L, index);
  if (count > (lua_Unsigned)(MAX_OPTION_NUMBERS - options->number_count))
    raise_error(L, "%s: option '%s' has too many numbers", options->what, name);
  double *list = options->numbers + options->number_count;
  options->number_count += (int)count;
  for (int i = 0; i < (int)count; i++) {
    lua_rawgeti(L, index, i + 1);
    list[i] = read_list_item(L, options, name);
    lua_pop(L, 1);
  }
  append(L, options, (moonlet_option){name, MOONLET_GIVEN_LIST, .list = list, .count = count});
}

static const char *check_key(lua_State *L, int index, const char *what) {
  if (lua_type(L, index) != LUA_TSTRING)
    raise_error(L, "%s: options go by name, as in { name = value }, but one has a %s as its key",
                what, type_name(L, index));
  return check_text(L, index, what);
}

static void add_nested(lua_State *L, option_list *options, const char *name, int index) {
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
    const char *key = check_key(L, -2, options->what);
    if (options->count == MAX_OPTIONS || strchr(name, '.'))
      raise_error(L, "%s: option '%s' holds too much", options->what, name);
    char *nested = options->nested_names[options->count];
    snprintf(nested, MAX_NESTED_NAME, "%s.%s", name, key);
    add_option(L, options, nested, -1);
  }
}

/* The symbolic bounds of a slice are its second and third inputs. */
static bool add_bound(lua_State *L, option_list *options, const char *name, int index) {
  int slot = strcmp(name, "first") == 0 ? 1 : strcmp(name, "last") == 0 ? 2 : 0;
  if (!slot || !options->inputs || !test_object(L, index, TYPE_VALUE))
    return false;
  set_input(L, options->inputs, slot, index, options->what);
  return true;
}

void add_option(lua_State *L, option_list *options, const char *name, int index) {
  index = lua_absindex(L, index);
  int type = lua_type(L, index);
  if (options->count == MAX_OPTIONS)
    raise_error(L, "%s: too many options", options->what);
  if (type == LUA_TBOOLEAN)
    append(L, options, (moonlet_option)MOONLET_BOOL(name, lua_toboolean(L, index)));
  else if (type == LUA_TNUMBER)
    append(L, options, (moonlet_option)MOONLET_NUMBER(name, lua_tonumber(L, index)));
  else if (type == LUA_TSTRING)
    append(L, options, (moonlet_option)MOONLET_TEXT(name, check_text(L, index, options->what)));
  else if (type == LUA_TTABLE && has_names(L, index))
    add_nested(L, options, name, index);
  else if (type == LUA_TTABLE)
    add_list(L, options, name, index);
  else if (type != LUA_TNIL && !add_bound(L, options, name, index))
    raise_error(L, "%s: option '%s' cannot be a %s", options->what, name, type_name(L, index));
}

void add_named_options(lua_State *L, option_list *options, int index, const char *except) {
  if (lua_isnoneornil(L, index))
    return;
  if (!lua_istable(L, index))
    raise_expected(L, index, options->what, "a table of options");
  luaL_checkstack(L, LUA_MINSTACK, options->what);
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
    const char *name = check_key(L, -2, options->what);
    if (!except || strcmp(name, except) != 0)
      add_option(L, options, name, -1);
  }
}

/* An empty table is a list only where one is required, as in t:reshape {}. */
static bool is_named_options(lua_State *L, int index, const moonlet_option_spec *next) {
  if (!lua_istable(L, index))
    return false;
  bool list_wanted = next && next->name &&
                     (next->type == MOONLET_OPTION_INTS || next->type == MOONLET_OPTION_POSITIONS);
  return !list_wanted || has_names(L, index) || (lua_rawlen(L, index) == 0 && !next->required);
}

void add_arguments(lua_State *L, option_list *options, int first, int last,
                   const moonlet_option_spec *table) {
  while (last >= first && lua_isnil(L, last))
    last--;
  for (int index = first; index <= last; index++) {
    if (index == last && is_named_options(L, index, table))
      add_named_options(L, options, index, NULL);
    else if (table && table->name)
      add_option(L, options, (table++)->name, index);
    else
      raise_error(L, "%s: too many arguments", options->what);
  }
}

const moonlet_option *read_options(lua_State *L, option_list *options, int index,
                                   const char *what) {
  start_options(options, what);
  add_named_options(L, options, index, NULL);
  return options->items;
}

int push_field(lua_State *L, int index, const char *name) {
  if (!lua_istable(L, index)) {
    lua_pushnil(L);
    return LUA_TNIL;
  }
  lua_pushstring(L, name);
  return lua_rawget(L, index);
}

static bool is_known(const char *key, const char *const *own, const moonlet_option_spec *table) {
  for (; *own; own++)
    if (strcmp(*own, key) == 0)
      return true;
  for (; table && table->name; table++)
    if (strcmp(table->name, key) == 0)
      return true;
  return false;
}

void check_keys(lua_State *L, int index, const char *what, const char *const *own,
                const moonlet_option_spec *table) {
  if (lua_isnoneornil(L, index))
    return;
  if (!lua_istable(L, index))
    raise_expected(L, index, what, "a table of options");
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
    const char *key = check_key(L, -2, what);
    if (is_known(key, own, table))
      continue;
    lua_newtable(L);
    for (; *own; own++)
      set_boolean(L, *own, true);
    for (; table && table->name; table++)
      set_boolean(L, table->name, true);
    int known = lua_gettop(L);
    raise_unknown(L, lua_pushfstring(L, "%s: no option", what), key, known);
  }
}

void push_option(lua_State *L, const moonlet_option *option) {
  if (option->given == MOONLET_GIVEN_BOOL) {
    lua_pushboolean(L, option->number != 0);
  } else if (option->given == MOONLET_GIVEN_NUMBER) {
    lua_pushnumber(L, option->number);
  } else if (option->given == MOONLET_GIVEN_TEXT) {
    lua_pushstring(L, option->text);
  } else {
    lua_createtable(L, (int)option->count, 0);
    for (size_t i = 0; i < option->count; i++) {
      lua_pushnumber(L, option->list[i]);
      lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
  }
}
