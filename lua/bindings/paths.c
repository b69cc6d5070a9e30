/* What the Lua modules need of the file system, and Lua's own library lacks. */
#include "bindings/parts.h"

#include <sys/stat.h>

static int make_folder(lua_State *L) {
  moonlet_error error;
  check(L, moonlet_make_folder(check_text(L, 1, "folder"), &error), &error);
  return 0;
}

static int write_text(lua_State *L) {
  const char *path = check_text(L, 1, "path"), *text = check_text(L, 2, "text");
  moonlet_error error;
  check(L, moonlet_write_text(path, text, &error), &error);
  return 0;
}

static int same_file(lua_State *L) {
  struct stat a, b;
  lua_pushboolean(L, !stat(check_text(L, 1, "path"), &a) && !stat(check_text(L, 2, "path"), &b) &&
                         a.st_dev == b.st_dev && a.st_ino == b.st_ino);
  return 1;
}

void open_paths(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"make_folder", make_folder}, {"write_text", write_text}, {"same_file", same_file}, {0}};
  add_functions(L, CORE, functions);
}
