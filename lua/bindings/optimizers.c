/* ml.schedule and ml.optim. */
#include "bindings/options.h"
#include "bindings/parts.h"

#include <math.h>

typedef struct {
  const kept_function *function;
  int64_t updates;
  double rate;
} rate_request;

static int call_rate_function(lua_State *L) {
  rate_request *request = lua_touserdata(L, 1);
  push_kept_function(L, request->function);
  lua_pushinteger(L, request->updates);
  shared_state *shared = get_shared(L);
  bool nested = shared->in_schedule;
  shared->in_schedule = true;
  int outcome = lua_pcall(L, 1, 1, 0);
  shared->in_schedule = nested;
  if (outcome != LUA_OK)
    return lua_error(L);
  request->rate = lua_tonumber(L, -1);
  if (lua_type(L, -1) != LUA_TNUMBER || !isfinite(request->rate) || request->rate < 0)
    return luaL_error(L, "the schedule's function must return a rate of 0 or more, got %s",
                      luaL_tolstring(L, -1, NULL));
  return 0;
}

static moonlet_status rate_from_lua(void *context, int64_t updates, double *rate,
                                    moonlet_error *error) {
  rate_request request = {context, updates};
  lua_State *L = request.function->main_thread;
  moonlet_status status = run_callback(L, call_rate_function, &request, 0, error);
  *rate = request.rate;
  return status;
}

static moonlet_schedule *push_custom_schedule(lua_State *L, int index) {
  object *self = new_object(L, TYPE_SCHEDULE);
  kept_function *function = keep_function(L, index, SCHEDULE_SOURCE);
  moonlet_error error;
  check(L, moonlet_schedule_new_custom(rate_from_lua, function, &self->schedule, &error), &error);
  return self->schedule;
}

/* Reads the options at `index`. If the one called `key` is a schedule or a function, pushes and
 * gives it as a schedule; else pushes nil. */
static moonlet_schedule *read_scheduled(lua_State *L, option_list *options, int index,
                                        const char *key, const char *what) {
  int type = push_field(L, index, key);
  bool scheduled = type == LUA_TFUNCTION || type == LUA_TUSERDATA;
  start_options(options, what);
  add_named_options(L, options, index, scheduled ? key : NULL);
  if (type == LUA_TFUNCTION)
    return push_custom_schedule(L, lua_gettop(L));
  if (scheduled)
    return check_object(L, -1, TYPE_SCHEDULE, what)->schedule;
  lua_pushnil(L);
  return NULL;
}

/* Pushes an owner whose first user value is what was on top of the stack. */
static object *new_object_keeping(lua_State *L, object_type type) {
  object *self = new_object(L, type);
  lua_insert(L, -2);
  lua_setiuservalue(L, -2, 1);
  return self;
}

static int new_schedule(lua_State *L) {
  const moonlet_kind *kind = kind_called(L);
  lua_settop(L, 1);
  check_keys(L, 1, kind->name, (const char *const[]){"after", NULL}, kind->options);
  option_list options;
  moonlet_schedule *after = read_scheduled(L, &options, 1, "after", kind->name);
  object *self = new_object_keeping(L, TYPE_SCHEDULE);
  moonlet_error error;
  check(L, moonlet_schedule_new(kind->name, options.items, after, &self->schedule, &error), &error);
  return 1;
}

static int schedule_call(lua_State *L) {
  const moonlet_schedule *schedule = check_object(L, 1, TYPE_SCHEDULE, "schedule")->schedule;
  lua_Integer updates = check_integer(L, 2, "schedule");
  if (updates < 0)
    raise_error(L, "schedule: counts the updates made so far, from 0; got %lld", updates);
  double rate;
  moonlet_error error;
  check(L, moonlet_schedule_rate(schedule, updates, &rate, &error), &error);
  lua_pushnumber(L, rate);
  return 1;
}

static int new_optimizer(lua_State *L) {
  const char *kind = kind_called(L)->name;
  lua_settop(L, 1);
  option_list options;
  moonlet_schedule *schedule = read_scheduled(L, &options, 1, "lr", kind);
  object *self = new_object_keeping(L, TYPE_OPTIMIZER);
  moonlet_error error;
  check(L, moonlet_optimizer_new(kind, options.items, schedule, &self->optimizer, &error), &error);
  return 1;
}

static int optimizer_set(lua_State *L) {
  moonlet_optimizer *optimizer = check_object(L, 1, TYPE_OPTIMIZER, "set")->optimizer;
  check_table(L, 2, "set");
  option_list options;
  moonlet_schedule *schedule = read_scheduled(L, &options, 2, "lr", "set");
  moonlet_error error;
  check(L, moonlet_optimizer_set(optimizer, options.items, schedule, &error), &error);
  if (schedule)
    lua_setiuservalue(L, 1, OPTIMIZER_SCHEDULE);
  lua_settop(L, 1);
  return 1;
}

static int optimizer_state(lua_State *L) {
  const moonlet_optimizer *optimizer = check_object(L, 1, TYPE_OPTIMIZER, "state")->optimizer;
  const moonlet_kind *kind = moonlet_optimizer_kind(optimizer);
  double rate;
  moonlet_error error;
  check(L, moonlet_optimizer_rate(optimizer, &rate, &error), &error);
  lua_newtable(L);
  for (const moonlet_option_spec *spec = kind->options; spec && spec->name; spec++) {
    moonlet_option option = moonlet_optimizer_option(optimizer, spec);
    push_option(L, &option);
    lua_setfield(L, -2, spec->name);
  }
  set_text(L, "kind", kind->name);
  set_number(L, "lr", rate);
  set_integer(L, "updates", moonlet_optimizer_updates(optimizer));
  return 1;
}

static void describe_optimizer(lua_State *L, const object *self) {
  lua_pushfstring(L, "%s optimizer after %I updates", moonlet_optimizer_kind(self->optimizer)->name,
                  (lua_Integer)moonlet_optimizer_updates(self->optimizer));
}

static void add_namespace(lua_State *L, const char *name, const moonlet_kind *(*kind_at)(int),
                          lua_CFunction make) {
  lua_newtable(L);
  for (int i = 0; kind_at(i); i++)
    add_kind(L, kind_at(i), make);
  lua_setfield(L, ML, name);
}

void open_optimizers(lua_State *L) {
  define_type(L, TYPE_SCHEDULE, (const luaL_Reg[]){{"__call", schedule_call}, {0}}, NULL);
  define_type(L, TYPE_OPTIMIZER, NULL,
              (const luaL_Reg[]){{"set", optimizer_set}, {"state", optimizer_state}, {0}});
  set_description(L, TYPE_OPTIMIZER, describe_optimizer);
  add_namespace(L, "schedule", moonlet_schedule_kind_at, new_schedule);
  add_namespace(L, "optim", moonlet_optimizer_kind_at, new_optimizer);
}
