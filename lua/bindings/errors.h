/* Raising errors at the user's line, and checking plain arguments. */
#ifndef BINDINGS_ERRORS_H
#define BINDINGS_ERRORS_H

#include "moonlet.h"

#include <lauxlib.h>
#include <lua.h>

/* How the chunk names of the embedded modules start. Errors never point into them. */
#define OWN_CHUNK "=moonlet"

_Noreturn void raise_error(lua_State *L, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
_Noreturn void raise_failure(lua_State *L, const moonlet_error *error);
/* "<what>: expected <wanted>, got <the type at index>". */
_Noreturn void raise_expected(lua_State *L, int index, const char *what, const char *wanted);
/* "<prefix> '<word>'; did you mean ...?", from the string keys of the table at `known`. */
_Noreturn void raise_unknown(lua_State *L, const char *prefix, const char *word, int known);

static inline void check(lua_State *L, moonlet_status status, const moonlet_error *error) {
  if (status != MOONLET_OK)
    raise_failure(L, error);
}

/* Runs Lua from inside the runtime, whose frames no error or yield may cross. `body` gets
 * `context` as a light userdata, then a copy of the value at `argument` unless that is 0. */
moonlet_status run_callback(lua_State *L, lua_CFunction body, void *context, int argument,
                            moonlet_error *error);

/* `what` names the call or the argument in the message. */
void check_table(lua_State *L, int index, const char *what);
const char *check_text(lua_State *L, int index, const char *what);
lua_Number check_number(lua_State *L, int index, const char *what);
lua_Integer check_integer(lua_State *L, int index, const char *what);
/* The fallback if the argument is nil. */
moonlet_dtype check_dtype(lua_State *L, int index, const char *what, moonlet_dtype fallback);
/* A list of sizes, or one size. */
moonlet_shape check_shape(lua_State *L, int index, const char *what);
void push_shape(lua_State *L, const moonlet_shape *shape);
#define SHAPE_TEXT(shape) moonlet_shape_format(shape, (char[MOONLET_SHAPE_TEXT_SIZE]){0})

/* These set a field of the table on top of the stack. */
void set_integer(lua_State *L, const char *name, lua_Integer number);
void set_number(lua_State *L, const char *name, lua_Number number);
void set_text(lua_State *L, const char *name, const char *text);
void set_boolean(lua_State *L, const char *name, bool truth);

#endif
