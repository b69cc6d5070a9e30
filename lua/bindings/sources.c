/* Data sets from files, functions and other data sets, and what their samples mean. */
#include "bindings/options.h"
#include "bindings/parts.h"

typedef moonlet_status (*loader)(const char *, const moonlet_option *, moonlet_dataset **,
                                 moonlet_error *);

static int give_data(lua_State *L, object *self, moonlet_status status,
                     const moonlet_error *error) {
  check(L, status, error);
  weigh(L, self, moonlet_dataset_bytes(self->data));
  return 1;
}

static int load_with(lua_State *L, const char *what, loader load) {
  const char *path = check_text(L, 1, what);
  option_list options;
  read_options(L, &options, 2, what);
  object *self = new_object(L, TYPE_DATA);
  moonlet_error error;
  return give_data(L, self, load(path, options.items, &self->data, &error), &error);
}

static int data_images(lua_State *L) {
  return load_with(L, "data.images", moonlet_dataset_images);
}

static int data_audio(lua_State *L) {
  return load_with(L, "data.audio", moonlet_dataset_audio);
}

static int data_raw(lua_State *L) {
  return load_with(L, "data.raw", moonlet_dataset_raw);
}

static int data_npy(lua_State *L) {
  const char *inputs = check_text(L, 1, "data.npy");
  const char *labels = lua_isnoneornil(L, 2) ? NULL : check_text(L, 2, "data.npy: labels");
  object *self = new_object(L, TYPE_DATA);
  moonlet_error error;
  return give_data(L, self, moonlet_dataset_npy(inputs, labels, &self->data, &error), &error);
}

/* Pushes an array that ends with NULL, and borrows from the list. */
static const char *const *push_names(lua_State *L, int index, const char *what) {
  check_table(L, index, what);
  size_t count = lua_rawlen(L, index);
  const char **names = lua_newuserdatauv(L, (count + 1) * sizeof *names, 0);
  for (size_t i = 0; i < count; i++) {
    lua_rawgeti(L, index, (lua_Integer)i + 1);
    names[i] = check_text(L, -1, what);
    lua_pop(L, 1);
  }
  names[count] = NULL;
  return names;
}

/* csv(path, options, categorical, ignore) */
static int data_csv(lua_State *L) {
  const char *path = check_text(L, 1, "data.csv");
  lua_settop(L, 4);
  moonlet_csv_columns columns = {push_names(L, 3, "data.csv: categorical"),
                                 push_names(L, 4, "data.csv: ignore")};
  option_list options;
  read_options(L, &options, 2, "data.csv");
  object *self = new_object(L, TYPE_DATA);
  moonlet_error error;
  return give_data(L, self, moonlet_dataset_csv(path, &columns, options.items, &self->data, &error),
                   &error);
}

typedef struct {
  const kept_function *function;
  int64_t index;
  moonlet_sample_slot *slot;
} sample_request;

static int make_sample(lua_State *L) {
  const sample_request *request = lua_touserdata(L, 1);
  push_kept_function(L, request->function);
  lua_pushinteger(L, request->index + 1);
  lua_call(L, 1, 2);
  if (lua_isnil(L, 2))
    raise_error(L, "generator: sample %lld: the function must return x, y",
                (long long)request->index + 1);
  moonlet_batch sample = read_batch(L, 0, 2, "generator");
  moonlet_error error;
  check(L, moonlet_sample_store(request->slot, &sample, &error), &error);
  return 0;
}

/* An error already names its line, so it is kept to be thrown again as it is. */
static int call_generator(lua_State *L) {
  push_shared(L);
  lua_pushcfunction(L, make_sample);
  lua_pushvalue(L, 1);
  if (lua_pcall(L, 1, 0, 0) == LUA_OK)
    return 0;
  lua_pushvalue(L, -1);
  lua_setiuservalue(L, 2, SHARED_THROWN);
  return lua_error(L);
}

static moonlet_status sample_from_lua(void *context, int64_t index, moonlet_sample_slot *slot,
                                      moonlet_error *error) {
  sample_request request = {context, index, slot};
  return run_callback(request.function->main_thread, call_generator, &request, 0, error);
}

static int data_generator(lua_State *L) {
  if (!lua_isfunction(L, 1))
    raise_expected(L, 1, "data.generator", "a function");
  lua_Integer count = check_integer(L, 2, "data.generator: count");
  object *self = new_object(L, TYPE_DATA);
  kept_function *function = keep_function(L, 1, DATA_SOURCE);
  moonlet_error error;
  return give_data(L, self,
                   moonlet_dataset_generator(sample_from_lua, function, count, &self->data, &error),
                   &error);
}

/* Pushes the owner of a data set that is made from the first argument. */
static object *new_derived(lua_State *L, const char *what, moonlet_dataset **from) {
  check_object(L, 1, TYPE_DATA, what);
  object *self = new_object(L, TYPE_DATA);
  lua_pushvalue(L, 1);
  lua_setiuservalue(L, -2, DATA_SOURCE);
  *from = check_object(L, 1, TYPE_DATA, what)->data;
  return self;
}

/* slice_data(data, how many to skip, count) */
static int data_slice(lua_State *L) {
  lua_Integer first = check_integer(L, 2, "split"), count = check_integer(L, 3, "split");
  moonlet_dataset *from;
  object *self = new_derived(L, "split", &from);
  moonlet_error error;
  return give_data(L, self, moonlet_dataset_slice(from, first, count, &self->data, &error), &error);
}

static int data_shuffle(lua_State *L) {
  uint64_t seed = lua_isnoneornil(L, 2) ? next_seed(L) : (uint64_t)check_integer(L, 2, "shuffle");
  moonlet_dataset *from;
  object *self = new_derived(L, "shuffle", &from);
  moonlet_error error;
  return give_data(L, self, moonlet_dataset_shuffle(from, seed, &self->data, &error), &error);
}

static int data_normalize(lua_State *L) {
  option_list options;
  read_options(L, &options, 2, "normalize");
  moonlet_dataset *from;
  object *self = new_derived(L, "normalize", &from);
  moonlet_error error;
  return give_data(L, self, moonlet_dataset_normalize(from, options.items, &self->data, &error),
                   &error);
}

static int data_augment(lua_State *L) {
  option_list options;
  read_options(L, &options, 2, "augment");
  moonlet_dataset *from;
  object *self = new_derived(L, "augment", &from);
  moonlet_error error;
  return give_data(L, self,
                   moonlet_dataset_augment(from, options.items, next_seed(L), &self->data, &error),
                   &error);
}

static int data_file(lua_State *L) {
  moonlet_dataset *data = check_object(L, 1, TYPE_DATA, "file")->data;
  lua_pushstring(L, moonlet_dataset_file(data, check_sample_position(L, 2, data, "file")));
  return 1;
}

static const moonlet_schema *check_schema(lua_State *L, const char *what) {
  if (test_object(L, 1, TYPE_MODEL))
    return moonlet_model_schema(check_object(L, 1, TYPE_MODEL, what)->model);
  return moonlet_dataset_schema(check_object(L, 1, TYPE_DATA, what)->data);
}

static int schema_json(lua_State *L) {
  object *text = new_object(L, TYPE_TEXT);
  moonlet_error error;
  check(L, moonlet_schema_json(check_schema(L, "schema"), &text->text, &error), &error);
  lua_pushstring(L, text->text);
  close_object(L, text);
  return 1;
}

static int class_name(lua_State *L) {
  if (test_object(L, 2, TYPE_VALUE)) {
    lua_getfield(L, 2, "item");
    lua_pushvalue(L, 2);
    lua_call(L, 1, 1);
    lua_replace(L, 2);
  }
  lua_Integer id = check_integer(L, 2, "class_name");
  const moonlet_schema *schema = check_schema(L, "class_name");
  long long count = moonlet_schema_class_count(schema);
  if (!count)
    raise_error(L, "class_name: the %s has no class names", type_name(L, 1));
  if (id < 0 || id >= count)
    raise_error(L, "class_name: no class %lld; ids start at 0 and end at %lld", id, count - 1);
  lua_pushstring(L, moonlet_schema_class_name(schema, id));
  return 1;
}

static int model_forget_data(lua_State *L) {
  object *self = check_object(L, 1, TYPE_MODEL, "forget_data");
  moonlet_model_forget_data(self->model);
  return give_model(L, self);
}

void open_sources(lua_State *L) {
  static const luaL_Reg methods[] = {{"shuffle", data_shuffle},  {"normalize", data_normalize},
                                     {"augment", data_augment},  {"file", data_file},
                                     {"class_name", class_name}, {0}};
  static const luaL_Reg model_methods[] = {
      {"class_name", class_name}, {"forget_data", model_forget_data}, {0}};
  static const luaL_Reg loaders[] = {
      {"images", data_images}, {"audio", data_audio},         {"raw", data_raw},
      {"npy", data_npy},       {"generator", data_generator}, {0}};
  static const luaL_Reg services[] = {
      {"csv", data_csv}, {"slice_data", data_slice}, {"schema_json", schema_json}, {0}};
  lua_getfield(L, CORE, "data_methods");
  luaL_setfuncs(L, methods, 0);
  lua_getfield(L, CORE, "model_methods");
  luaL_setfuncs(L, model_methods, 0);
  lua_getfield(L, ML, "data");
  luaL_setfuncs(L, loaders, 0);
  add_functions(L, CORE, services);
}
