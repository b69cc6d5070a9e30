#ifndef LINE_EDITOR_H
#define LINE_EDITOR_H

#include <lua.h>

/* For Lua: open_editor([history_path]) tells whether lines can be edited from now on. */
int open_editor(lua_State *L);

/* Pushes the line without its end, or nil if none was read. Tab calls the function at index
 * `complete` with the text before the cursor, which gives text to insert and text to show. */
void edit_line(lua_State *L, const char *prompt, int complete);

#endif
