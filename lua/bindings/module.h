#ifndef BINDINGS_MODULE_H
#define BINDINGS_MODULE_H

#include "moonlet.h"

#pragma GCC visibility push(default)
#include "moonlet/lua.h"
#pragma GCC visibility pop

#include <lua.h>
#include <stddef.h>

typedef struct {
  const char *name;
  const unsigned char *source;
  size_t size;
} embedded_module;

/* Written by embed.cmake; ends with a NULL name. */
extern const embedded_module embedded_modules[];

/* Lets `require` find "moonlet" and the modules under it, before any on the disk. */
void add_moonlet_searcher(lua_State *L);

#endif
