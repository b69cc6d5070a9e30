#include "bindings/object.h"

#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

static const struct {
  const char *name, *wanted;
  int user_values;
} types[TYPE_COUNT] = {
    [TYPE_VALUE] = {"tensor", "a tensor"},
    [TYPE_LAYER] = {"layer", "a layer", 1},
    [TYPE_LOSS] = {"loss", "a loss"},
    [TYPE_SCHEDULE] = {"schedule", "a schedule", 1},
    [TYPE_OPTIMIZER] = {"optimizer", "an optimizer from ml.optim", 1},
    [TYPE_MODEL] = {"model", "a model", 3},
    [TYPE_DATA] = {"data set", "a data set from ml.data", 1},
    [TYPE_RUN] = {"run", "a run", 2},
    [TYPE_CHECKPOINT] = {"checkpoint", "a checkpoint"},
    [TYPE_PLAN] = {"plan"},
    [TYPE_TOKENIZER] = {"tokenizer", "a tokenizer"},
    [TYPE_TEXT] = {"text"},
    [TYPE_NAMED_TENSORS] = {"named tensors"},
    [TYPE_INI] = {"INI file"},
};

enum { FITS_A_CACHE = 16 << 20 };

static const char shared_key;

void push_shared(lua_State *L) {
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, &shared_key) != LUA_TNIL)
    return;
  lua_pop(L, 1);
  shared_state *shared = lua_newuserdatauv(L, sizeof *shared, SHARED_COUNT);
  *shared = (shared_state){0};
  if (getrandom(&shared->random.seed, sizeof(uint64_t), GRND_NONBLOCK) != sizeof(uint64_t))
    shared->random.seed = (uint64_t)(moonlet_clock() * 1e9) ^ (uint64_t)getpid();
  lua_pushvalue(L, -1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &shared_key);
}

shared_state *get_shared(lua_State *L) {
  push_shared(L);
  shared_state *shared = lua_touserdata(L, -1);
  lua_pop(L, 1);
  return shared;
}

uint64_t next_seed(lua_State *L) {
  return moonlet_random_next(&get_shared(L)->random);
}

static void release_handle(const object *self) {
  switch (self->type) {
  case TYPE_VALUE:
    moonlet_value_release(self->value);
    break;
  case TYPE_LAYER:
    moonlet_layer_release(self->layer);
    break;
  case TYPE_LOSS:
    moonlet_loss_release(self->loss);
    break;
  case TYPE_SCHEDULE:
    moonlet_schedule_release(self->schedule);
    break;
  case TYPE_OPTIMIZER:
    moonlet_optimizer_release(self->optimizer);
    break;
  case TYPE_MODEL:
    moonlet_model_release(self->model);
    break;
  case TYPE_DATA:
    moonlet_dataset_release(self->data);
    break;
  case TYPE_RUN:
    moonlet_run_release(self->run);
    break;
  case TYPE_TOKENIZER:
    moonlet_tokenizer_release(self->tokenizer);
    break;
  case TYPE_CHECKPOINT:
    moonlet_checkpoint_close(self->checkpoint);
    break;
  case TYPE_PLAN:
    moonlet_plan_release(self->plan);
    break;
  case TYPE_INI:
    moonlet_ini_release(self->ini);
    break;
  case TYPE_NAMED_TENSORS:
    moonlet_named_tensors_clear(self->named_tensors);
    free(self->named_tensors);
    break;
  default:
    free(self->text);
  }
}

static void release(object *self) {
  if (self->handle)
    release_handle(self);
  self->handle = NULL;
  self->closed = true;
  weigh(NULL, self, 0);
}

/* Cheaper than comparing metatables, which matters to calls on tiny tensors. */
static object *any_object(lua_State *L, int index) {
  object *self = lua_touserdata(L, index);
  return self && lua_rawlen(L, index) == sizeof *self && self->mark == types ? self : NULL;
}

void close_object(lua_State *L, object *self) {
  /* A callback or a finalizer may have cut into a call that uses the handle. */
  bool in_finalizer = lua_gc(L, LUA_GCISRUNNING) < 0;
  if (self->shared->callbacks > 0 || in_finalizer)
    self->closed = true;
  else
    release(self);
}

/* A full collection is the only kind that frees old objects in generational mode. It costs in
 * proportion to Lua's heap, so a larger heap waits for more bytes. */
static bool worth_collecting(lua_State *L, int64_t bytes) {
  enum { LEAST_BYTES = 2 << 20, BYTES_PER_HEAP_KIB = 8 * 1024 };
  return bytes > LEAST_BYTES && lua_gc(L, LUA_GCISRUNNING) > 0 &&
         bytes > (int64_t)lua_gc(L, LUA_GCCOUNT) * BYTES_PER_HEAP_KIB;
}

/* A model's layers, symbols and optimizer hold its weights too, and are most often garbage by now.
 */
static void collect_parts(lua_State *L, int index, int64_t bytes) {
  for (int i = 1; i <= types[TYPE_MODEL].user_values; i++) {
    lua_pushnil(L);
    lua_setiuservalue(L, index, i);
  }
  if (worth_collecting(L, bytes))
    lua_gc(L, LUA_GCCOLLECT);
}

static int object_close(lua_State *L) {
  object *self = any_object(L, 1);
  if (!self)
    raise_expected(L, 1, "close", "an object");
  int64_t bytes = self->bytes;
  close_object(L, self);
  if (self->type == TYPE_MODEL && !self->handle)
    collect_parts(L, 1, bytes);
  return 0;
}

/* Another finalizer may have brought it back to life, and the call that is running may hold it.
 * No call is running when the state closes. */
static bool may_be_in_use(lua_State *L, const object *self) {
  return self->handle && self->used == current_cycle(L, self->shared) &&
         lua_getstack(L, 1, &(lua_Debug){0});
}

static int object_collect(lua_State *L) {
  object *self = any_object(L, 1);
  if (!self)
    return 0;
  if (lua_gc(L, LUA_GCISRUNNING) > 0) { /* then it is called by hand */
    close_object(L, self);
  } else if (may_be_in_use(L, self)) {
    self->closed = true;
    self->used = 0;
    lua_getmetatable(L, 1);
    lua_setmetatable(L, 1); /* so that it is finalized again */
  } else {
    release(self);
  }
  return 0;
}

int find_method(lua_State *L) {
  lua_pushvalue(L, 2);
  if (lua_rawget(L, lua_upvalueindex(1)) != LUA_TNIL)
    return 1;
  const char *prefix = lua_pushfstring(L, "%s: no method", type_name(L, 1));
  raise_unknown(L, prefix, luaL_tolstring(L, 2, NULL), lua_upvalueindex(1));
}

void define_type(lua_State *L, object_type type, const luaL_Reg *metamethods,
                 const luaL_Reg *methods) {
  static const luaL_Reg common[] = {
      {"__gc", object_collect}, {"__close", object_close}, {"__index", find_method}, {0}};
  lua_newtable(L);
  lua_pushcfunction(L, object_close);
  lua_setfield(L, -2, "close");
  if (methods)
    luaL_setfuncs(L, methods, 0);
  lua_newtable(L);
  set_text(L, "__name", types[type].name);
  set_boolean(L, "__metatable", false); /* so that no script can reach __gc */
  lua_pushvalue(L, -2);
  luaL_setfuncs(L, common, 1);
  if (metamethods) {
    lua_pushvalue(L, -2);
    luaL_setfuncs(L, metamethods, 1);
  }
  lua_rawsetp(L, LUA_REGISTRYINDEX, &types[type]);
}

static int object_tostring(lua_State *L) {
  object_type type = (object_type)lua_tointeger(L, lua_upvalueindex(1));
  const describer *describe = lua_touserdata(L, lua_upvalueindex(2));
  const object *self = test_object(L, 1, type);
  if (self && !self->closed)
    (*describe)(L, self);
  else
    lua_pushfstring(L, "closed %s", types[type].name);
  return 1;
}

void set_description(lua_State *L, object_type type, describer describe) {
  push_metatable(L, type);
  lua_pushinteger(L, type);
  *(describer *)lua_newuserdatauv(L, sizeof describe, 0) = describe;
  lua_pushcclosure(L, object_tostring, 2);
  lua_setfield(L, -2, "__tostring");
  lua_pop(L, 1);
}

void push_metatable(lua_State *L, object_type type) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &types[type]);
}

object *new_object(lua_State *L, object_type type) {
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  object *self = lua_newuserdatauv(L, sizeof *self, types[type].user_values);
  *self = (object){.mark = types, .type = type, .shared = get_shared(L)};
  push_metatable(L, type);
  lua_setmetatable(L, -2);
  return self;
}

object *test_object(lua_State *L, int index, object_type type) {
  object *self = any_object(L, index);
  if (!self || self->type != type)
    return NULL;
  self->used = current_cycle(L, self->shared);
  return self;
}

object *check_object(lua_State *L, int index, object_type type, const char *what) {
  object *self = test_object(L, index, type);
  if (!self)
    raise_expected(L, index, what, types[type].wanted);
  if (self->closed)
    raise_error(L, "%s: the %s is closed", what, types[type].name);
  if (self->busy && type == TYPE_RUN)
    raise_error(L, "%s: the run is in the middle of a batch", what);
  /* A schedule runs in the middle of a step. */
  if (self->shared->in_schedule && (type == TYPE_MODEL || type == TYPE_OPTIMIZER))
    raise_error(L, "%s: a schedule's function cannot use a model or an optimizer", what);
  return self;
}

const char *type_name(lua_State *L, int index) {
  const object *self = any_object(L, index);
  if (!self)
    return lua_isnone(L, index) ? "nothing" : luaL_typename(L, index);
  bool symbol = self->type == TYPE_VALUE && self->value && !moonlet_value_tensor(self->value);
  return symbol ? "symbol" : types[self->type].name;
}

/* glibc gives a run of freed memory back to the system if it exceeds twice the largest block ever
 * freed, and the next tensors would spend most of their time faulting it in again. Beside its
 * result, a call may hold and free a contiguous copy of each input. */
static void expect_reuse(int64_t freed) {
  enum { WITH_COPIES = 3, LARGEST_HINT = 16 << 20 };
  int64_t bytes = WITH_COPIES * freed;
  void *volatile block = bytes > 0 ? malloc(bytes < LARGEST_HINT ? bytes : LARGEST_HINT) : NULL;
  free(block);
}

/* A full collection would slow calls on tensors of a few MiB by a fifth, and their garbage is
 * nearly always young. At most `growth` more is left over, and not for long. */
static void collect(lua_State *L, shared_state *shared, int64_t growth) {
  enum { FULL_EVERY = 64 };
  if (growth <= FITS_A_CACHE && ++shared->collections % FULL_EVERY) {
    lua_gc(L, LUA_GCSTEP, 0);
    if (shared->bytes - shared->settled_bytes <= growth)
      return;
  }
  lua_gc(L, LUA_GCCOLLECT);
  shared->settled_bytes = shared->bytes;
}

void collect_if_due(lua_State *L, shared_state *shared) {
  int64_t before = shared->bytes, growth = before - shared->least_bytes;
  if (!worth_collecting(L, growth))
    return;
  collect(L, shared, growth);
  expect_reuse(before - shared->bytes);
  shared->least_bytes = shared->bytes;
}

/* Gives whether it grew. */
static bool count_bytes(object *self, int64_t bytes) {
  shared_state *shared = self->shared;
  bool grew = bytes > self->bytes;
  shared->bytes += bytes - self->bytes;
  self->bytes = bytes;
  if (shared->bytes < shared->least_bytes)
    shared->least_bytes = shared->bytes;
  if (shared->bytes < shared->settled_bytes)
    shared->settled_bytes = shared->bytes;
  return grew;
}

void weigh(lua_State *L, object *self, int64_t bytes) {
  if (count_bytes(self, bytes))
    collect_if_due(L, self->shared);
}

static int64_t own_bytes(const object *self) {
  const moonlet_tensor *tensor = moonlet_value_tensor(self->value);
  return tensor && !moonlet_tensor_is_view(tensor) ? (int64_t)moonlet_tensor_bytes(tensor) : 0;
}

void weigh_result(lua_State *L, object *self) {
  if (count_bytes(self, own_bytes(self)) && self->bytes > FITS_A_CACHE)
    collect_if_due(L, self->shared);
}

typedef struct {
  moonlet_value **values;
  moonlet_tensor **tensors;
  int count;
} handed_over;

static void adopt(lua_State *L, const handed_over *handed, int i) {
  if (handed->values ? !handed->values[i] : !handed->tensors[i]) {
    luaL_checkstack(L, 1, NULL);
    lua_pushnil(L);
    return;
  }
  object *self = new_object(L, TYPE_VALUE);
  moonlet_error error;
  if (handed->values)
    self->value = moonlet_value_retain(handed->values[i]);
  else
    check(L, moonlet_value_of(handed->tensors[i], &self->value, &error), &error);
  weigh(L, self, own_bytes(self));
}

static int adopt_all(lua_State *L) {
  const handed_over *handed = lua_touserdata(L, 1);
  for (int i = 0; i < handed->count; i++)
    adopt(L, handed, i);
  return handed->count;
}

/* How many owners are needed is known only after the runtime's call, so they are made under
 * protection. */
static void push_handed(lua_State *L, handed_over handed) {
  bool room = lua_checkstack(L, handed.count + LUA_MINSTACK);
  int outcome = LUA_OK;
  if (room) {
    lua_pushcfunction(L, adopt_all);
    lua_pushlightuserdata(L, &handed);
    outcome = lua_pcall(L, 1, LUA_MULTRET, 0);
  }
  for (int i = 0; i < handed.count; i++) {
    if (handed.values)
      moonlet_value_release(handed.values[i]);
    else
      moonlet_tensor_release(handed.tensors[i]);
  }
  if (!room)
    raise_error(L, "stack overflow");
  if (outcome != LUA_OK)
    lua_error(L);
}

void push_values(lua_State *L, moonlet_value **values, int count) {
  push_handed(L, (handed_over){.values = values, .count = count});
}

void push_tensors(lua_State *L, moonlet_tensor **tensors, int count) {
  push_handed(L, (handed_over){.tensors = tensors, .count = count});
}

moonlet_tensor *new_tensor(lua_State *L, moonlet_dtype dtype, const moonlet_shape *shape,
                           const char *what) {
  moonlet_tensor *tensor;
  moonlet_error error;
  if (moonlet_tensor_new(dtype, shape, &tensor, &error) != MOONLET_OK)
    raise_error(L, "%s: %s", what, error.text);
  push_tensors(L, &tensor, 1);
  return tensor;
}

moonlet_value *check_value(lua_State *L, int index, const char *what) {
  return check_object(L, index, TYPE_VALUE, what)->value;
}

moonlet_tensor *check_tensor(lua_State *L, int index, const char *what) {
  moonlet_tensor *tensor = moonlet_value_tensor(check_value(L, index, what));
  if (!tensor)
    raise_error(L, "%s: expected a tensor, got a symbol, which holds no numbers", what);
  moonlet_error error;
  check(L, moonlet_tensor_check(tensor, &error), &error);
  return tensor;
}

void pack_several(lua_State *L, int count) {
  if (count == 0)
    lua_pushnil(L);
  if (count <= 1)
    return;
  lua_createtable(L, count, 0);
  lua_insert(L, -count - 1);
  for (int i = count; i >= 1; i--)
    lua_rawseti(L, -i - 1, i);
}
