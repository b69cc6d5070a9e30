/* A call's inputs and options, read from Lua's stack without allocating. */
#ifndef BINDINGS_OPTIONS_H
#define BINDINGS_OPTIONS_H

#include "bindings/object.h"

/* Everything here is kept alive by the stack. */
typedef struct {
  int count;
  moonlet_value *items[MOONLET_MAX_VALUES]; /* NULL if left out, or for a number */
  int numbers[MOONLET_MAX_VALUES];          /* where a number is on the stack, else 0 */
} input_list;

/* A tensor, a symbol, a number, a list of numbers, nil, or a list of values to spread. */
void add_input(lua_State *L, input_list *inputs, int index, const char *what);
/* The arguments from `first` on, with numbers as tensors. */
void read_inputs(lua_State *L, input_list *inputs, int first, const char *what);

enum { MAX_OPTIONS = 48, MAX_OPTION_NUMBERS = 256, MAX_NESTED_NAME = 64 };

typedef struct {
  const char *what;
  input_list *inputs; /* where symbols that stand for sizes go; NULL refuses them */
  int count, number_count;
  moonlet_option items[MAX_OPTIONS + 1];
  double numbers[MAX_OPTION_NUMBERS];
  char nested_names[MAX_OPTIONS][MAX_NESTED_NAME];
} option_list;

void start_options(option_list *options, const char *what);
void add_option(lua_State *L, option_list *options, const char *name, int index);
/* From a table or nil, less the key `except`, which may be NULL. */
void add_named_options(lua_State *L, option_list *options, int index, const char *except);
/* Arguments `first` to `last`: in the order of `table`, then by name in a last table. */
void add_arguments(lua_State *L, option_list *options, int first, int last,
                   const moonlet_option_spec *table);
/* Starts the list with a table or nil. */
const moonlet_option *read_options(lua_State *L, option_list *options, int index, const char *what);

/* Pushes a field of a table of options, or nil if there is no table; gives its type. */
int push_field(lua_State *L, int index, const char *name);
/* Refuses keys that are not in `own`, which ends with NULL, or in `table`, which may be NULL. */
void check_keys(lua_State *L, int index, const char *what, const char *const *own,
                const moonlet_option_spec *table);
void push_option(lua_State *L, const moonlet_option *option);

#endif
