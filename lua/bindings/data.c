/* ml.data, and the stepper that runs a model over a data set. */
#include "bindings/lists.h"
#include "bindings/options.h"
#include "bindings/parts.h"

#include <math.h>

static int data_tensors(lua_State *L) {
  moonlet_batch samples = read_batch(L, 0, 1, "data.tensors");
  object *self = new_object(L, TYPE_DATA);
  moonlet_error error;
  check(L, moonlet_dataset_tensors(&samples, &self->data, &error), &error);
  weigh(L, self, moonlet_dataset_bytes(self->data));
  return 1;
}

static int data_mnist(lua_State *L) {
  const char *folder = check_text(L, 1, "data.mnist: folder");
  object *train = new_object(L, TYPE_DATA), *test = new_object(L, TYPE_DATA);
  moonlet_error error;
  check(L, moonlet_dataset_mnist(folder, &train->data, &test->data, &error), &error);
  weigh(L, train, moonlet_dataset_bytes(train->data));
  weigh(L, test, moonlet_dataset_bytes(test->data));
  return 2;
}

static int data_length(lua_State *L) {
  lua_pushinteger(L, moonlet_dataset_count(check_object(L, 1, TYPE_DATA, "#data")->data));
  return 1;
}

int64_t check_sample_position(lua_State *L, int index, const moonlet_dataset *data,
                              const char *what) {
  lua_Integer position = check_integer(L, index, what), count = moonlet_dataset_count(data);
  if (position == 0 || position > count || position < -count)
    raise_error(L, "%s: no sample %lld among %lld; positions start at 1", what, position, count);
  return position > 0 ? position - 1 : count + position;
}

/* Pushes x, y and the sample's weight. */
static int data_get(lua_State *L) {
  const moonlet_dataset *data = check_object(L, 1, TYPE_DATA, "get")->data;
  int64_t index = check_sample_position(L, 2, data, "get");
  moonlet_batch sample;
  moonlet_error error;
  check(L, moonlet_dataset_get(data, index, &sample, &error), &error);

  moonlet_tensor *fields[2 * MOONLET_MAX_FIELDS + 1];
  int total = 0;
  fields[total++] = sample.weights;
  for (int i = 0; i < sample.label_count; i++)
    fields[total++] = sample.labels[i];
  for (int i = 0; i < sample.input_count; i++)
    fields[total++] = sample.inputs[i];
  lua_settop(L, 0);
  push_tensors(L, fields, total);
  pack_several(L, sample.input_count);
  lua_insert(L, 1);
  pack_several(L, sample.label_count);
  lua_insert(L, 2);
  lua_settop(L, sample.weights ? 3 : 2);
  return lua_gettop(L);
}

static void describe_data(lua_State *L, const object *self) {
  lua_pushfstring(L, "data set of %I samples", (lua_Integer)moonlet_dataset_count(self->data));
}

/* run(model, data, training, options) */
static int new_run(lua_State *L) {
  bool training = lua_toboolean(L, 3);
  const char *what = training ? "fit" : "evaluate";
  moonlet_model *model = check_object(L, 1, TYPE_MODEL, what)->model;
  moonlet_dataset *data = check_object(L, 2, TYPE_DATA, what)->data;
  option_list options;
  read_options(L, &options, 4, what);
  object *self = new_object(L, TYPE_RUN);
  lua_pushvalue(L, 1);
  lua_setiuservalue(L, -2, RUN_MODEL);
  lua_pushvalue(L, 2);
  lua_setiuservalue(L, -2, RUN_DATA);
  moonlet_error error;
  check(L,
        moonlet_run_new(model, data, training ? MOONLET_TRAIN : MOONLET_EVALUATE, options.items,
                        &self->run, &error),
        &error);
  return 1;
}

static void set_unless_nan(lua_State *L, const char *name, double number) {
  if (!isnan(number))
    set_number(L, name, number);
}

/* run:next(progress) fills the table, and tells whether batches remain. */
static int run_next(lua_State *L) {
  object *self = check_object(L, 1, TYPE_RUN, "next");
  check_table(L, 2, "next");
  lua_getiuservalue(L, 1, RUN_MODEL);
  object *model = check_object(L, -1, TYPE_MODEL, "the next batch");
  moonlet_progress progress;
  moonlet_error error;
  self->busy = true;
  moonlet_status status = moonlet_run_next(self->run, &progress, &error);
  self->busy = false;
  check(L, status, &error);
  weigh_model(L, model);
  lua_settop(L, 2);
  set_integer(L, "batch", progress.batches);
  set_integer(L, "batches", progress.batch_count);
  set_integer(L, "samples", progress.samples);
  set_unless_nan(L, "loss", progress.loss);
  set_unless_nan(L, "mean_loss", progress.mean_loss);
  lua_pushboolean(L, progress.batches < progress.batch_count);
  return 1;
}

static void push_metrics(lua_State *L, moonlet_metrics metrics) {
  lua_newtable(L);
  set_unless_nan(L, "accuracy", metrics.accuracy);
  set_unless_nan(L, "top_k", metrics.top_k);
  set_unless_nan(L, "mean_error", metrics.mean_error);
  if (metrics.confusion) {
    push_clone(L, metrics.confusion, moonlet_tensor_dtype(metrics.confusion));
    lua_setfield(L, -2, "confusion");
  }
}

/* A list with an entry for each output. */
static int run_metrics(lua_State *L) {
  const moonlet_run *run = check_object(L, 1, TYPE_RUN, "metrics")->run;
  lua_getiuservalue(L, 1, RUN_MODEL);
  int count = moonlet_model_output_count(check_object(L, -1, TYPE_MODEL, "metrics")->model);
  lua_createtable(L, count, 0);
  for (int i = 0; i < count; i++) {
    push_metrics(L, moonlet_run_metrics(run, i));
    lua_rawseti(L, -2, i + 1);
  }
  return 1;
}

void open_data(lua_State *L) {
  define_type(L, TYPE_DATA, (const luaL_Reg[]){{"__len", data_length}, {0}},
              (const luaL_Reg[]){{"get", data_get}, {0}});
  lua_setfield(L, CORE, "data_methods");
  set_description(L, TYPE_DATA, describe_data);
  define_type(L, TYPE_RUN, NULL,
              (const luaL_Reg[]){{"next", run_next}, {"metrics", run_metrics}, {0}});
  add_functions(L, CORE, (const luaL_Reg[]){{"run", new_run}, {0}});
  lua_newtable(L);
  add_functions(L, -1, (const luaL_Reg[]){{"tensors", data_tensors}, {"mnist", data_mnist}, {0}});
  lua_setfield(L, ML, "data");
}
