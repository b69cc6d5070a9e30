/* Tensors, weights and models on disk. */
#include "bindings/lists.h"
#include "bindings/options.h"
#include "bindings/parts.h"

#include <stdlib.h>

moonlet_named_tensors *new_named_tensors(lua_State *L) {
  object *owner = new_object(L, TYPE_NAMED_TENSORS);
  moonlet_named_tensors *named = owner->named_tensors = calloc(1, sizeof *named);
  if (!named)
    raise_error(L, "out of memory");
  return named;
}

void unpack_named_tensors(lua_State *L) {
  object *owner = lua_touserdata(L, -1);
  const moonlet_named_tensors *named = owner->named_tensors;
  lua_createtable(L, 0, named->count);
  for (int i = 0; i < named->count; i++) {
    moonlet_tensor *tensor = moonlet_tensor_retain(named->tensors[i]);
    push_tensors(L, &tensor, 1);
    lua_setfield(L, -2, named->names[i]);
  }
  close_object(L, owner);
  lua_remove(L, -2);
}

static int ml_read(lua_State *L) {
  const char *path = check_text(L, 1, "read");
  moonlet_error error;
  check(L, moonlet_read(path, new_named_tensors(L), &error), &error);
  unpack_named_tensors(L);
  return 1;
}

static int ml_write(lua_State *L) {
  const char *path = check_text(L, 1, "write");
  named_tensors named = check_named_tensors(L, 2, "write");
  moonlet_error error;
  check(L, moonlet_write(path, named.names, named.tensors, named.count, &error), &error);
  return 0;
}

static int ml_load(lua_State *L) {
  const char *folder = check_text(L, 1, "load");
  option_list options;
  read_options(L, &options, 2, "load");
  object *self = new_object(L, TYPE_MODEL);
  moonlet_error error;
  check(L, moonlet_model_load(folder, options.items, &self->model, &error), &error);
  weigh_model(L, self);
  return 1;
}

static int save_with(lua_State *L, const char *what,
                     moonlet_status (*save)(moonlet_model *, const char *, moonlet_error *)) {
  object *self = check_object(L, 1, TYPE_MODEL, what);
  moonlet_error error;
  check(L, save(self->model, check_text(L, 2, what), &error), &error);
  return give_model(L, self);
}

static int model_save(lua_State *L) {
  return save_with(L, "save", moonlet_model_save);
}

static int model_save_weights(lua_State *L) {
  return save_with(L, "save_weights", moonlet_model_save_weights);
}

static int model_load_weights(lua_State *L) {
  object *self = check_object(L, 1, TYPE_MODEL, "load_weights");
  const char *path = check_text(L, 2, "load_weights");
  option_list options;
  read_options(L, &options, 3, "load_weights");
  moonlet_error error;
  check(L, moonlet_model_load_weights(self->model, path, options.items, &error), &error);
  return give_model(L, self);
}

void open_files(lua_State *L) {
  static const luaL_Reg methods[] = {{"save", model_save},
                                     {"save_weights", model_save_weights},
                                     {"load_weights", model_load_weights},
                                     {0}};
  static const luaL_Reg functions[] = {
      {"read", ml_read}, {"write", ml_write}, {"load", ml_load}, {0}};
  luaL_setfuncs(L, methods, 0);
  add_functions(L, ML, functions);
  define_type(L, TYPE_NAMED_TENSORS, NULL, NULL);
  lua_pop(L, 1);
}
