/* ml.nntrainer: NNTrainer's files. */
#include "bindings/options.h"
#include "bindings/parts.h"

/* The model at index 1 keeps it alive. */
static const moonlet_ini *check_ini(lua_State *L, const char *what) {
  check_object(L, 1, TYPE_MODEL, what);
  lua_getiuservalue(L, 1, MODEL_INI);
  const object *owner = test_object(L, -1, TYPE_INI);
  if (!owner || !owner->ini)
    raise_error(L, "%s: the model did not come from ml.nntrainer.load", what);
  return owner->ini;
}

static int load(lua_State *L) {
  const char *what = "nntrainer.load";
  if (lua_istable(L, 2) && lua_isnone(L, 3)) {
    lua_pushnil(L);
    lua_insert(L, 2);
  }
  lua_settop(L, 3);
  const char *path = check_text(L, 1, what), *bin = lua_isnil(L, 2) ? NULL : check_text(L, 2, what);
  option_list options;
  read_options(L, &options, 3, what);
  object *self = new_object(L, TYPE_MODEL), *owner = new_object(L, TYPE_INI);
  moonlet_error error;
  check(L, moonlet_ini_load(path, bin, options.items, next_seed(L), &owner->ini, &error), &error);
  self->model = moonlet_model_retain(moonlet_ini_model(owner->ini));
  lua_setiuservalue(L, -2, MODEL_INI);
  weigh_model(L, self);
  return 1;
}

static int settings(lua_State *L) {
  const moonlet_ini *ini = check_ini(L, "nntrainer.settings");
  moonlet_ini_settings s = moonlet_ini_get_settings(ini);
  lua_newtable(L);
  set_integer(L, "epochs", s.epochs);
  set_integer(L, "finished_epochs", s.finished_epochs);
  set_integer(L, "batch", moonlet_model_batch(moonlet_ini_model(ini)));
  set_boolean(L, "continue_train", s.continue_train);
  set_text(L, "save_path", s.save_path);
  set_text(L, "save_best_path", s.save_best_path);
  set_text(L, "train", s.train);
  set_text(L, "valid", s.valid);
  set_text(L, "test", s.test);
  return 1;
}

/* Pushes nil for no path. */
static void push_data(lua_State *L, const moonlet_ini *ini, const char *path) {
  if (!path) {
    lua_pushnil(L);
    return;
  }
  object *self = new_object(L, TYPE_DATA);
  moonlet_error error;
  check(L, moonlet_ini_open_data(ini, path, &self->data, &error), &error);
  weigh(L, self, moonlet_dataset_bytes(self->data));
}

static int data(lua_State *L) {
  lua_settop(L, 2);
  const moonlet_ini *ini = check_ini(L, "nntrainer.data");
  if (!lua_isnil(L, 2)) {
    push_data(L, ini, check_text(L, 2, "nntrainer.data"));
    return 1;
  }
  moonlet_ini_settings s = moonlet_ini_get_settings(ini);
  push_data(L, ini, s.train);
  push_data(L, ini, s.valid);
  push_data(L, ini, s.test);
  return 3;
}

/* Pushes the only option that the table at index 3 may have, and gives its type. */
static int push_only_option(lua_State *L, const char *what, const char *name) {
  check_keys(L, 3, what, (const char *const[]){name, NULL}, NULL);
  return push_field(L, 3, name);
}

static int save_weights(lua_State *L) {
  const char *what = "nntrainer.save_weights";
  lua_settop(L, 3);
  const moonlet_ini *ini = check_ini(L, what);
  const char *path = check_text(L, 2, what);
  int type = push_only_option(L, what, "optimizer");
  if (type != LUA_TNIL && type != LUA_TBOOLEAN)
    raise_expected(L, -1, "nntrainer.save_weights: optimizer", "true or false");
  moonlet_error error;
  check(L, moonlet_ini_save_weights(ini, path, lua_toboolean(L, -1), &error), &error);
  return 0;
}

static int save_ini(lua_State *L) {
  const char *what = "nntrainer.save_ini";
  lua_settop(L, 3);
  const moonlet_ini *ini = check_ini(L, what);
  const char *path = check_text(L, 2, what), *bin = lua_isnil(L, 3) ? NULL : check_text(L, 3, what);
  moonlet_error error;
  check(L, moonlet_ini_save(ini, path, bin, &error), &error);
  return 0;
}

static int save_data(lua_State *L) {
  const char *what = "nntrainer.save_data";
  lua_settop(L, 3);
  const moonlet_dataset *samples = check_object(L, 1, TYPE_DATA, what)->data;
  const char *path = check_text(L, 2, what);
  lua_Integer classes = push_only_option(L, what, "classes") == LUA_TNIL
                            ? 0
                            : check_integer(L, -1, "nntrainer.save_data: classes");
  moonlet_error error;
  check(L, moonlet_dataset_write_dat(samples, path, classes, &error), &error);
  return 0;
}

void open_nntrainer(lua_State *L) {
  static const luaL_Reg functions[] = {{"load", load},
                                       {"settings", settings},
                                       {"data", data},
                                       {"save_weights", save_weights},
                                       {"save_ini", save_ini},
                                       {"save_data", save_data},
                                       {0}};
  define_type(L, TYPE_INI, NULL, NULL);
  luaL_newlib(L, functions);
  lua_setfield(L, ML, "nntrainer");
}
