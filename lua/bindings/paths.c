/* What the Lua modules need of the file system, and Lua's own library lacks. */
#include "bindings/parts.h"

#include <dirent.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static int make_folder(lua_State *L) {
  moonlet_error error;
  check(L, moonlet_make_folder(check_text(L, 1, "folder"), &error), &error);
  return 0;
}

static int write_file(lua_State *L) {
  size_t size;
  const char *path = check_text(L, 1, "path"), *bytes = luaL_checklstring(L, 2, &size);
  moonlet_error error;
  check(L, moonlet_write_bytes(path, bytes, size, &error), &error);
  return 0;
}

/* within(folder, name) gives the path of a model's file, unless that leads out of the folder. */
static int within(lua_State *L) {
  const char *folder = check_text(L, 1, "folder"), *name = check_text(L, 2, "a file's name");
  moonlet_error error;
  check(L, moonlet_check_within(folder, name, &error), &error);
  lua_pushfstring(L, "%s/%s", folder, name);
  return 1;
}

static int same_file(lua_State *L) {
  struct stat a, b;
  lua_pushboolean(L, !stat(check_text(L, 1, "path"), &a) && !stat(check_text(L, 2, "path"), &b) &&
                         a.st_dev == b.st_dev && a.st_ino == b.st_ino);
  return 1;
}

/* The names in a folder but for hidden ones, each with a zero byte after it; nil for a file. */
static int list_folder(lua_State *L) {
  const char *path = check_text(L, 1, "list_folder");
  object *owner = new_object(L, TYPE_TEXT);
  DIR *folder = opendir(path);
  if (!folder)
    return 0;
  size_t size = 0;
  FILE *names = open_memstream(&owner->text, &size);
  bool whole = names;
  for (const struct dirent *entry; whole && (entry = readdir(folder));)
    whole = entry->d_name[0] == '.' || fprintf(names, "%s%c", entry->d_name, 0) > 0;
  closedir(folder);
  if (!names || fclose(names) != 0 || !whole || !owner->text)
    raise_error(L, "out of memory");
  lua_pushlstring(L, owner->text, size);
  return 1;
}

static int can_write(lua_State *L) {
  lua_pushboolean(L, access(check_text(L, 1, "can_write"), W_OK) == 0);
  return 1;
}

/* Whether everything so far has reached standard output; `print` does not tell. */
static int flush_output(lua_State *L) {
  lua_pushboolean(L, fflush(stdout) == 0 && !ferror(stdout));
  return 1;
}

static int read_idx(lua_State *L) {
  moonlet_tensor *tensor;
  moonlet_error error;
  check(L, moonlet_read_idx(check_text(L, 1, "read_idx"), &tensor, &error), &error);
  push_tensors(L, &tensor, 1);
  return 1;
}

void open_paths(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"make_folder", make_folder},   {"write_file", write_file},   {"within", within},
      {"same_file", same_file},       {"list_folder", list_folder}, {"can_write", can_write},
      {"flush_output", flush_output}, {"read_idx", read_idx},       {0}};
  add_functions(L, CORE, functions);
}
