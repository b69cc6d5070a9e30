/* Plans and profiles as plain tables, and ml.planner. */
#include "bindings/options.h"
#include "bindings/parts.h"

#include <math.h>

static void push_step(lua_State *L, const moonlet_plan_step *step) {
  lua_createtable(L, 0, 8);
  set_text(L, "op", step->op);
  set_text(L, "layer", step->layer);
  set_text(L, "phase", step->phase);
  set_number(L, "flops", step->flops);
  set_integer(L, "bytes", step->bytes);
  set_number(L, "seconds", step->seconds);
  push_shape(L, &step->shape);
  lua_setfield(L, -2, "shape");
}

/* Its steps become positions in the plan's list of them. */
static void push_buffer(lua_State *L, const moonlet_plan_buffer *buffer) {
  lua_createtable(L, 0, 5);
  set_integer(L, "first", buffer->place.first + 1);
  set_integer(L, "last", buffer->place.last + 1);
  set_integer(L, "size", buffer->place.size);
  set_integer(L, "offset", buffer->place.offset);
  set_text(L, "role", buffer->role);
}

static int push_plan(lua_State *L, object *owner) {
  const moonlet_plan *plan = owner->plan;
  lua_newtable(L);
  set_integer(L, "peak", plan->peak);
  set_integer(L, "weights", plan->weights);
  set_integer(L, "optimizer", plan->optimizer);
  set_integer(L, "batch", plan->batch);
  set_integer(L, "arena", plan->arena);
  set_integer(L, "lower_bound", plan->lower_bound);
  set_integer(L, "unshared", plan->unshared);
  set_integer(L, "micro_batch", plan->micro_batch);
  set_integer(L, "share", plan->share);
  set_integer(L, "sent", plan->sent);
  set_integer(L, "away", plan->away);
  set_integer(L, "recomputed", plan->recomputed);
  set_integer(L, "narrowed", plan->narrowed);
  set_integer(L, "written", plan->written);
  set_integer(L, "read", plan->read);
  set_number(L, "waiting_seconds", plan->waiting_seconds);
  if (plan->budget > 0)
    set_integer(L, "budget", plan->budget);
  lua_createtable(L, plan->step_count, 0);
  for (int i = 0; i < plan->step_count; i++) {
    push_step(L, &plan->steps[i]);
    lua_rawseti(L, -2, i + 1);
  }
  lua_setfield(L, -2, "steps");
  lua_createtable(L, plan->buffer_count, 0);
  for (int i = 0; i < plan->buffer_count; i++) {
    push_buffer(L, &plan->buffers[i]);
    lua_rawseti(L, -2, i + 1);
  }
  lua_setfield(L, -2, "buffers");
  close_object(L, owner);
  return 1;
}

static int plan(lua_State *L) {
  moonlet_model *model = check_object(L, 1, TYPE_MODEL, "plan")->model;
  object *owner = new_object(L, TYPE_PLAN);
  moonlet_error error;
  check(L, moonlet_model_plan(model, &owner->plan, &error), &error);
  push_plan(L, owner);
  set_integer(L, "samples", moonlet_model_batch(model));
  return 1;
}

/* profile(model, repeats [, x, y]) */
static int profile(lua_State *L) {
  object *self = check_object(L, 1, TYPE_MODEL, "profile");
  int repeats = (int)check_integer(L, 2, "profile: repeats");
  bool given = !lua_isnoneornil(L, 3);
  moonlet_batch batch = given ? read_batch(L, 1, 3, "profile") : (moonlet_batch){0};
  object *owner = new_object(L, TYPE_PLAN);
  moonlet_error error;
  check(L, moonlet_model_profile(self->model, given ? &batch : NULL, repeats, &owner->plan, &error),
        &error);
  weigh_model(L, self);
  return push_plan(L, owner);
}

/* From the list on top of the stack. */
static moonlet_buffer read_buffer(lua_State *L, size_t position) {
  lua_Integer numbers[3];
  int valid = lua_istable(L, -1) && lua_rawlen(L, -1) == 3;
  for (int i = 0; valid && i < 3; i++) {
    if (lua_rawgeti(L, -1, i + 1) == LUA_TNUMBER)
      numbers[i] = lua_tointegerx(L, -1, &valid);
    else
      valid = false;
    lua_pop(L, 1);
  }
  if (!valid)
    raise_error(L, "place: buffer %zu must be three integers: first step, last step and size",
                position);
  return (moonlet_buffer){numbers[0], numbers[1], numbers[2]};
}

static int planner_place(lua_State *L) {
  check_table(L, 1, "place");
  lua_settop(L, 2);
  check_keys(L, 2, "place", (const char *const[]){"seconds", NULL}, NULL);
  double seconds =
      push_field(L, 2, "seconds") == LUA_TNIL ? 0 : check_number(L, -1, "place: seconds");
  if (!isfinite(seconds) || seconds < 0)
    raise_error(L, "place: option 'seconds' must be 0 or more, got %g", seconds);
  size_t count = lua_rawlen(L, 1);
  if (count > INT32_MAX)
    raise_error(L, "place: too many buffers");
  moonlet_buffer *buffers = lua_newuserdatauv(L, count * sizeof *buffers, 0);
  for (size_t i = 0; i < count; i++) {
    lua_rawgeti(L, 1, (lua_Integer)i + 1);
    buffers[i] = read_buffer(L, i + 1);
    lua_pop(L, 1);
  }
  int64_t arena;
  moonlet_error error;
  check(L, moonlet_place(buffers, count, seconds, &arena, &error), &error);
  lua_pushinteger(L, arena);
  lua_createtable(L, (int)count, 0);
  for (size_t i = 0; i < count; i++) {
    lua_pushinteger(L, buffers[i].offset);
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
  return 2;
}

void open_plans(lua_State *L) {
  define_type(L, TYPE_PLAN, NULL, NULL);
  add_functions(L, CORE, (const luaL_Reg[]){{"plan", plan}, {"profile", profile}, {0}});
  lua_newtable(L);
  add_functions(L, -1, (const luaL_Reg[]){{"place", planner_place}, {0}});
  lua_setfield(L, ML, "planner");
}
