/* Tensors, weights and models on disk. */
#include "bindings/lists.h"
#include "bindings/options.h"
#include "bindings/parts.h"

#include <stdlib.h>
#include <string.h>

/* Pushes an empty owner, and lends what it holds. */
static moonlet_named_tensors *new_named_tensors(lua_State *L) {
  object *owner = new_object(L, TYPE_NAMED_TENSORS);
  moonlet_named_tensors *named = owner->named_tensors = calloc(1, sizeof *named);
  if (!named)
    raise_error(L, "out of memory");
  return named;
}

/* Replaces that owner, on top of the stack, by a table of its tensors. */
static void unpack_named_tensors(lua_State *L) {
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

/* These two have CORE as their upvalue, for its functions that handle GGUF's metadata. */
static int ml_read(lua_State *L) {
  lua_settop(L, 2);
  const char *path = check_text(L, 1, "read");
  check_keys(L, 2, "read", (const char *const[]){"map", NULL}, NULL);
  push_field(L, 2, "map");
  bool map = lua_toboolean(L, -1);
  moonlet_named_tensors *named = new_named_tensors(L);
  int tensors = lua_gettop(L);
  moonlet_error error;
  check(L, (map ? moonlet_map : moonlet_read)(path, named, &error), &error);
  if (!named->metadata) {
    unpack_named_tensors(L);
    if (moonlet_is_npy(path))
      lua_getfield(L, -1, "");
    return 1;
  }
  lua_getfield(L, lua_upvalueindex(1), "decode_metadata");
  new_object(L, TYPE_NAMED_TENSORS)->named_tensors = named->metadata;
  named->metadata = NULL;
  unpack_named_tensors(L);
  lua_call(L, 1, 1);
  lua_pushvalue(L, tensors);
  unpack_named_tensors(L);
  lua_insert(L, -2);
  return 2;
}

static int ml_write(lua_State *L) {
  lua_settop(L, 3);
  const char *path = check_text(L, 1, "write"), *extension = strrchr(path, '.');
  if (extension && !strcasecmp(extension, ".gguf")) {
    lua_getfield(L, lua_upvalueindex(1), "write_with_metadata");
    lua_insert(L, 1);
    lua_call(L, 3, 0);
    return 0;
  }
  if (extension && (!strcasecmp(extension, ".npz") || !strcasecmp(extension, ".npy")))
    raise_error(L, "write: NumPy's files are only read; give a .safetensors or .gguf name");
  if (!lua_isnil(L, 3))
    raise_error(L, "write: only a .gguf file takes metadata");
  named_tensors named = check_named_tensors(L, 2, "write");
  moonlet_error error;
  check(L, moonlet_write(path, named.names, named.tensors, named.count, &error), &error);
  return 0;
}

/* write_noted(path, tensors, note) */
static int write_noted(lua_State *L) {
  const char *path = check_text(L, 1, "write"), *note = check_text(L, 3, "write");
  named_tensors named = check_named_tensors(L, 2, "write");
  moonlet_error error;
  check(L, moonlet_write_noted(path, named.names, named.tensors, named.count, note, &error),
        &error);
  return 0;
}

typedef struct {
  lua_State *L;
  int index;
  const moonlet_tensor *made;
} making;

/* The list of headers keeps each tensor alive until the next is made. */
static int make_tensor(lua_State *L) {
  making *job = lua_touserdata(L, 1);
  lua_pushnil(L);
  lua_setfield(L, 2, "made");
  lua_rawgeti(L, 2, job->index + 1);
  lua_getfield(L, -1, "make");
  lua_call(L, 0, 1);
  job->made = check_tensor(L, -1, "write: the result of 'make'");
  lua_setfield(L, 2, "made");
  return 0;
}

static moonlet_status lend_tensor(void *context, int index, const moonlet_tensor **tensor,
                                  moonlet_error *error) {
  making job = {context, index};
  moonlet_status status = run_callback(job.L, make_tensor, &job, 2, error);
  *tensor = job.made;
  return status;
}

/* write_gguf(path, a list of { name, dtype, shape, make }, encoded metadata) */
static int write_gguf(lua_State *L) {
  const char *path = check_text(L, 1, "write");
  check_table(L, 2, "write");
  named_tensors fields = check_named_tensors(L, 3, "write");
  int count = (int)lua_rawlen(L, 2);
  moonlet_tensor_header *headers = lua_newuserdatauv(L, (size_t)count * sizeof *headers, 0);
  for (int i = 0, top = lua_gettop(L); i < count; i++, lua_settop(L, top)) {
    lua_rawgeti(L, 2, i + 1);
    push_field(L, top + 1, "name");
    push_field(L, top + 1, "dtype");
    push_field(L, top + 1, "shape");
    const char *name = check_text(L, top + 2, "write");
    headers[i] = (moonlet_tensor_header){name, check_dtype(L, top + 3, name, MOONLET_F32),
                                         check_shape(L, top + 4, name)};
  }
  moonlet_tensor_supply supply = {count, headers, lend_tensor, L};
  moonlet_named_tensors metadata = {fields.count, (char **)fields.names, fields.tensors};
  moonlet_error error;
  check(L, moonlet_write_gguf(path, &supply, &metadata, &error), &error);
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

/* From a table of those that differ. What is left on the stack keeps them. */
static const char **push_names_in_file(lua_State *L, const moonlet_model *model, int table) {
  int count = moonlet_model_weight_count(model);
  const char **names = lua_newuserdatauv(L, (size_t)count * sizeof *names, 0);
  for (int i = 0; i < count; i++) {
    names[i] = moonlet_model_weight(model, i).name;
    lua_pushstring(L, names[i]);
    if (lua_rawget(L, table) != LUA_TNIL)
      names[i] = check_text(L, -1, "load_weights: names");
    lua_pop(L, 1);
  }
  return names;
}

static int model_load_weights(lua_State *L) {
  lua_settop(L, 3);
  object *self = check_object(L, 1, TYPE_MODEL, "load_weights");
  const char *path = check_text(L, 2, "load_weights"), **names = NULL;
  option_list options;
  start_options(&options, "load_weights");
  add_named_options(L, &options, 3, "names");
  if (push_field(L, 3, "names") != LUA_TNIL) {
    check_table(L, -1, "load_weights: names");
    names = push_names_in_file(L, self->model, lua_gettop(L));
  }
  moonlet_error error;
  check(L, moonlet_model_load_weights_as(self->model, path, names, options.items, &error), &error);
  return give_model(L, self);
}

void open_files(lua_State *L) {
  static const luaL_Reg methods[] = {{"save", model_save},
                                     {"save_weights", model_save_weights},
                                     {"load_weights", model_load_weights},
                                     {0}};
  luaL_setfuncs(L, methods, 0);
  add_functions(L, ML, (const luaL_Reg[]){{"load", ml_load}, {0}});
  add_functions(L, CORE,
                (const luaL_Reg[]){{"write_gguf", write_gguf}, {"write_noted", write_noted}, {0}});
  lua_pushvalue(L, ML);
  lua_pushvalue(L, CORE);
  luaL_setfuncs(L, (const luaL_Reg[]){{"read", ml_read}, {"write", ml_write}, {0}}, 1);
  lua_pop(L, 1);
  define_type(L, TYPE_NAMED_TENSORS, NULL, NULL);
  lua_pop(L, 1);
}
