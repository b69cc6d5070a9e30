/* Compiling a model and running it on batches. */
#include "bindings/lists.h"
#include "bindings/options.h"
#include "bindings/parts.h"

typedef struct {
  const moonlet_model *model; /* may be NULL */
  bool labels;
  const char *what;
  const moonlet_tensor *first_input; /* when reading labels */
} field_reader;

static int fields_expected(const field_reader *reader) {
  if (!reader->model)
    return 1;
  return reader->labels ? moonlet_model_output_count(reader->model)
                        : moonlet_model_input_count(reader->model);
}

static bool is_shaped_like(const moonlet_shape *shape, const moonlet_value *symbol) {
  moonlet_shape wanted = moonlet_value_shape(symbol);
  for (int axis = 0; axis < wanted.rank && axis < shape->rank; axis++)
    if (wanted.dims[axis] == MOONLET_OPEN)
      wanted.dims[axis] = shape->dims[axis];
  return moonlet_shape_equal(shape, &wanted);
}

/* For the Lua list on top of the stack. Integer labels are ids, unless shaped like the output. */
static moonlet_dtype field_dtype(lua_State *L, const field_reader *reader, int field) {
  bool known = reader->model && field < fields_expected(reader);
  if (!reader->labels)
    return known ? moonlet_value_dtype(moonlet_model_input(reader->model, field)) : MOONLET_F32;
  if (!known || !lua_istable(L, -1))
    return DTYPE_BY_NUMBERS;
  moonlet_shape shape = list_shape(L, -1, reader->what);
  bool like_output = is_shaped_like(&shape, moonlet_model_output(reader->model, field));
  return like_output ? MOONLET_F32 : DTYPE_BY_NUMBERS;
}

static bool is_list_of_fields(lua_State *L, int index, const field_reader *reader) {
  if (!lua_istable(L, index))
    return false;
  lua_Unsigned length = lua_rawlen(L, index);
  if (length == 0 || is_list_of_values(L, index))
    return true;
  bool nested = lua_rawgeti(L, index, 1) == LUA_TTABLE;
  int64_t rows = (int64_t)lua_rawlen(L, -1);
  lua_pop(L, 1);
  if (reader->first_input && rows != moonlet_tensor_shape(reader->first_input)->dims[0])
    return false;
  return nested && length > 1 && length <= (lua_Unsigned)fields_expected(reader);
}

/* Pushes a tensor for each field. */
static int read_fields(lua_State *L, int index, field_reader reader, moonlet_tensor **fields) {
  bool several = is_list_of_fields(L, index, &reader);
  lua_Unsigned count = several ? lua_rawlen(L, index) : 1;
  if (count > MOONLET_MAX_FIELDS)
    raise_error(L, "%s: takes at most %d tensors in a list", reader.what, MOONLET_MAX_FIELDS);
  for (int i = 0; i < (int)count; i++) {
    if (several)
      lua_rawgeti(L, index, i + 1);
    else
      lua_pushvalue(L, index);
    fields[i] = push_as_tensor(L, -1, field_dtype(L, &reader, i), reader.what);
    lua_remove(L, -2);
  }
  return (int)count;
}

/* The labels are on top of the stack. */
static void call_label_hook(lua_State *L, int model, int count, const char *what) {
  int first = lua_gettop(L) - count + 1;
  luaL_checkstack(L, count + LUA_MINSTACK, what);
  if (lua_getiuservalue(L, model, MODEL_LABEL_HOOK) == LUA_TNIL)
    return;
  lua_pushvalue(L, model);
  for (int i = 0; i < count; i++)
    lua_pushvalue(L, first + i);
  /* It counts as a callback, so that nothing in use can be closed from the user's function. */
  shared_state *shared = get_shared(L);
  shared->callbacks++;
  int outcome = lua_pcall(L, count + 1, 0, 0);
  shared->callbacks--;
  if (outcome != LUA_OK)
    lua_error(L);
}

moonlet_batch read_batch(lua_State *L, int model, int first, const char *what) {
  lua_settop(L, first + 2);
  const moonlet_model *target = model ? check_object(L, model, TYPE_MODEL, what)->model : NULL;
  moonlet_batch batch = {0};
  check_keys(L, first + 2, what, (const char *const[]){"weights", NULL}, NULL);
  if (push_field(L, first + 2, "weights") != LUA_TNIL)
    batch.weights = push_as_tensor(L, -1, MOONLET_F32, "weights");
  batch.input_count = read_fields(L, first, (field_reader){target, false, what}, batch.inputs);
  if (!lua_isnil(L, first + 1))
    batch.label_count = read_fields(
        L, first + 1, (field_reader){target, true, what, batch.inputs[0]}, batch.labels);
  if (model)
    call_label_hook(L, model, batch.label_count, what);
  return batch;
}

static int model_step(lua_State *L) {
  object *self = check_object(L, 1, TYPE_MODEL, "step");
  moonlet_batch batch = read_batch(L, 1, 2, "step");
  double loss;
  moonlet_error error;
  check(L, moonlet_model_step(self->model, &batch, &loss, &error), &error);
  weigh_model(L, self);
  lua_pushnumber(L, loss);
  return 1;
}

static int model_flush(lua_State *L) {
  object *self = check_object(L, 1, TYPE_MODEL, "flush");
  moonlet_error error;
  check(L, moonlet_model_flush(self->model, &error), &error);
  return give_model(L, self);
}

static int model_gradients(lua_State *L) {
  object *self = check_object(L, 1, TYPE_MODEL, "gradients");
  moonlet_batch batch = read_batch(L, 1, 2, "gradients");
  int count = moonlet_model_weight_count(self->model);
  moonlet_tensor **gradients = lua_newuserdatauv(L, count * sizeof *gradients, 0);
  lua_createtable(L, 0, count);
  int table = lua_gettop(L);
  double loss;
  moonlet_error error;
  check(L, moonlet_model_gradients(self->model, &batch, &loss, gradients, &error), &error);
  push_tensors(L, gradients, count);
  for (int i = count - 1; i >= 0; i--)
    lua_setfield(L, table, moonlet_model_weight(self->model, i).name);
  weigh_model(L, self);
  lua_pushnumber(L, loss);
  lua_insert(L, table);
  return 2;
}

static int model_apply(lua_State *L) {
  object *self = check_object(L, 1, TYPE_MODEL, "apply");
  named_tensors named = check_named_tensors(L, 2, "apply");
  moonlet_error error;
  check(L, moonlet_model_apply(self->model, named.names, named.tensors, named.count, &error),
        &error);
  return give_model(L, self);
}

/* Nothing shows whether a tensor has been normalised, so the caller has to say. */
static bool needs_normalizing(lua_State *L, const moonlet_model *model, int options,
                              const char *what) {
  check_keys(L, options, what, (const char *const[]){"normalized", NULL}, NULL);
  int given = push_field(L, options, "normalized");
  if (given != LUA_TNIL && given != LUA_TBOOLEAN)
    raise_expected(L, -1, "predict: normalized", "a boolean");
  if (!moonlet_schema_normalizes(moonlet_model_schema(model)))
    return false;
  if (given == LUA_TNIL)
    raise_error(L,
                "%s: the model was trained on normalised data; give it a data set, or call "
                "predict(x, { normalized = false }) for raw values, or { normalized = true } "
                "for those of a normalised data set",
                what);
  return !lua_toboolean(L, -1);
}

static void predict_tensors(lua_State *L, moonlet_model *model, int x, moonlet_tensor **outputs,
                            const char *what) {
  bool raw = needs_normalizing(L, model, x + 1, what);
  moonlet_batch batch = {0};
  batch.input_count = read_fields(L, x, (field_reader){model, false, what}, batch.inputs);
  moonlet_error error;
  if (!raw) {
    check(L, moonlet_model_predict(model, batch.inputs, batch.input_count, outputs, &error),
          &error);
    return;
  }
  object *samples = new_object(L, TYPE_DATA);
  check(L, moonlet_dataset_tensors(&batch, &samples->data, &error), &error);
  check(L, moonlet_model_predict_data(model, samples->data, outputs, &error), &error);
  close_object(L, samples);
}

int push_predictions(lua_State *L, int model, int x, const char *what) {
  object *self = check_object(L, model, TYPE_MODEL, what);
  moonlet_tensor *outputs[MOONLET_MAX_FIELDS];
  moonlet_error error;
  lua_settop(L, x + 1);
  if (test_object(L, x, TYPE_DATA)) {
    moonlet_dataset *data = check_object(L, x, TYPE_DATA, what)->data;
    if (!lua_isnil(L, x + 1))
      raise_error(L, "%s: a data set takes no options", what);
    check(L, moonlet_model_predict_data(self->model, data, outputs, &error), &error);
  } else {
    predict_tensors(L, self->model, x, outputs, what);
  }
  int output_count = moonlet_model_output_count(self->model);
  push_tensors(L, outputs, output_count);
  weigh_model(L, self);
  return output_count;
}

static int model_predict(lua_State *L) {
  if (lua_gettop(L) > 2 && test_object(L, 3, TYPE_VALUE))
    raise_error(L, "predict: several inputs go in a list");
  pack_several(L, push_predictions(L, 1, 2, "predict"));
  return 1;
}

/* From a list in which false stands for no loss. */
static int read_losses(lua_State *L, int index, moonlet_loss **losses) {
  check_table(L, index, "compile: loss");
  lua_Unsigned count = lua_rawlen(L, index);
  if (count > MOONLET_MAX_FIELDS)
    raise_error(L, "compile: takes at most %d losses", MOONLET_MAX_FIELDS);
  for (int i = 0; i < (int)count; i++) {
    lua_rawgeti(L, index, i + 1);
    losses[i] = lua_toboolean(L, -1) ? check_object(L, -1, TYPE_LOSS, "compile")->loss : NULL;
    lua_pop(L, 1);
  }
  return (int)count;
}

static const bool *push_flags(lua_State *L, int index, int count) {
  if (!lua_istable(L, index))
    return NULL;
  bool *flags = lua_newuserdatauv(L, count * sizeof *flags, 0);
  for (int i = 0; i < count; i++) {
    lua_rawgeti(L, index, i + 1);
    flags[i] = lua_toboolean(L, -1);
    lua_pop(L, 1);
  }
  return flags;
}

static int compile(lua_State *L) {
  enum { MODEL = 1, LOSSES, HOOK, OPTIMIZER, TRAINED, OPTIONS };
  lua_settop(L, OPTIONS);
  object *self = check_object(L, MODEL, TYPE_MODEL, "compile");
  moonlet_loss *losses[MOONLET_MAX_FIELDS];
  option_list options;
  moonlet_compilation compilation = {.losses = losses};
  compilation.loss_count = read_losses(L, LOSSES, losses);
  compilation.train = push_flags(L, TRAINED, moonlet_model_weight_count(self->model));
  compilation.options = read_options(L, &options, OPTIONS, "compile");
  if (!lua_isnil(L, OPTIMIZER))
    compilation.optimizer = check_object(L, OPTIMIZER, TYPE_OPTIMIZER, "compile")->optimizer;
  moonlet_error error;
  check(L, moonlet_model_compile(self->model, &compilation, &error), &error);
  lua_pushvalue(L, OPTIMIZER);
  lua_setiuservalue(L, MODEL, MODEL_OPTIMIZER);
  lua_pushvalue(L, HOOK);
  lua_setiuservalue(L, MODEL, MODEL_LABEL_HOOK);
  return give_model(L, self);
}

/* set_losses(model, losses, hook) */
static int set_losses(lua_State *L) {
  moonlet_model *model = check_object(L, 1, TYPE_MODEL, "loss")->model;
  moonlet_loss *losses[MOONLET_MAX_FIELDS];
  int count = read_losses(L, 2, losses);
  moonlet_error error;
  check(L, moonlet_model_set_losses(model, losses, count, &error), &error);
  lua_settop(L, 3);
  lua_setiuservalue(L, 1, MODEL_LABEL_HOOK);
  return 0;
}

static int label_hook(lua_State *L) {
  check_object(L, 1, TYPE_MODEL, "model");
  lua_getiuservalue(L, 1, MODEL_LABEL_HOOK);
  return 1;
}

void open_training(lua_State *L) {
  static const luaL_Reg methods[] = {{"step", model_step},           {"flush", model_flush},
                                     {"gradients", model_gradients}, {"apply", model_apply},
                                     {"predict", model_predict},     {0}};
  static const luaL_Reg functions[] = {
      {"compile", compile}, {"set_losses", set_losses}, {"label_hook", label_hook}, {0}};
  luaL_setfuncs(L, methods, 0);
  add_functions(L, CORE, functions);
}
