/* For a host that has its own Lua 5.4 state. Link libmoonlet-lua too: the host and its scripts then
 * share one runtime, with its threads and registered layers. */
#ifndef MOONLET_LUA_H
#define MOONLET_LUA_H

#include "moonlet.h"

#ifdef __cplusplus
extern "C" {
#endif

struct lua_State;

/* For luaL_requiref. It needs Lua's standard libraries, and sets no global. */
int luaopen_moonlet(struct lua_State *L);

/* Lent for as long as the Lua value lives and is open; NULL if it is something else. A model whose
 * schedule is a Lua function can only train while its state is open. */
moonlet_model *moonlet_lua_to_model(struct lua_State *L, int index);
moonlet_tensor *moonlet_lua_to_tensor(struct lua_State *L, int index);

/* These share the object with Lua, once the module is open. Like lua_newtable, they raise a Lua
 * error if memory runs out. */
void moonlet_lua_push_model(struct lua_State *L, moonlet_model *model);
void moonlet_lua_push_tensor(struct lua_State *L, moonlet_tensor *tensor);

#ifdef __cplusplus
}
#endif

#endif
