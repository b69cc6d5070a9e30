/* Userdata that own one handle each, and what all of them in a Lua state share. */
#ifndef BINDINGS_OBJECT_H
#define BINDINGS_OBJECT_H

#include "bindings/errors.h"

typedef struct {
  moonlet_random random;
  int64_t bytes;         /* that objects hold outside Lua's heap */
  int64_t least_bytes;   /* since the last collection that they caused */
  int64_t settled_bytes; /* after the last full one */
  unsigned collections;
  uint64_t cycles; /* see cycles.c */
  int callbacks;   /* how many are running inside the runtime */
  bool in_schedule;
} shared_state;

/* The user values of the shared state. */
enum { SHARED_THROWN = 1, SHARED_KEPT_FUNCTIONS, SHARED_MODULE, SHARED_COUNT = SHARED_MODULE };

/* Makes the state on its first call. */
void push_shared(lua_State *L);
shared_state *get_shared(lua_State *L);
uint64_t next_seed(lua_State *L);

void start_counting_cycles(lua_State *L);
/* From 1. It goes up as soon as the collector has decided what is garbage, before any finalizer. */
uint64_t current_cycle(lua_State *L, const shared_state *shared);

typedef enum {
  TYPE_VALUE,
  TYPE_LAYER,
  TYPE_LOSS,
  TYPE_SCHEDULE,
  TYPE_OPTIMIZER,
  TYPE_MODEL,
  TYPE_DATA,
  TYPE_RUN,
  TYPE_CHECKPOINT,
  TYPE_PLAN,
  TYPE_TOKENIZER,
  TYPE_TEXT,
  TYPE_NAMED_TENSORS,
  TYPE_INI,
  TYPE_COUNT
} object_type;

typedef struct {
  const void *mark;
  object_type type;
  bool closed, busy;
  shared_state *shared;
  int64_t bytes;
  uint64_t used; /* the collector's cycle when it was last given to a call, or 0 */
  union {
    void *handle;
    moonlet_value *value;
    moonlet_layer *layer;
    moonlet_loss *loss;
    moonlet_schedule *schedule;
    moonlet_optimizer *optimizer;
    moonlet_model *model;
    moonlet_dataset *data;
    moonlet_run *run;
    moonlet_checkpoint *checkpoint;
    moonlet_plan *plan;
    moonlet_tokenizer *tokenizer;
    char *text;
    moonlet_named_tensors *named_tensors;
    moonlet_ini *ini;
  };
} object;

/* User values, which keep alive the Lua functions that a handle may call. */
enum {
  LAYER_FORWARD = 1,
  SCHEDULE_SOURCE = 1, /* its rate function, or the schedule that it leads into */
  OPTIMIZER_SCHEDULE = 1,
  MODEL_OPTIMIZER = 1,
  MODEL_LABEL_HOOK = 2, /* hook(model, labels...) runs before each batch */
  MODEL_INI = 3,
  DATA_SOURCE = 1, /* its generator, or the data set that it was made from */
  RUN_MODEL = 1,
  RUN_DATA = 2,
};

/* A userdata whose user value is a Lua function. The runtime holds only its address: it is kept
 * alive through the user values of objects, so that the collector can see a function that refers to
 * its own model. */
typedef struct {
  lua_State *main_thread;
} kept_function;

/* Keeps the function at `index` in that user value of the object on top of the stack. */
kept_function *keep_function(lua_State *L, int index, int user_value);
void push_kept_function(lua_State *L, const kept_function *function);

/* Makes the type's metatable, and leaves its table of methods on the stack. A metamethod gets
 * that table as its upvalue. Both lists may be NULL. */
void define_type(lua_State *L, object_type type, const luaL_Reg *metamethods,
                 const luaL_Reg *methods);
/* Sets __tostring to a function that pushes the text for an open object. */
typedef void (*describer)(lua_State *L, const object *self);
void set_description(lua_State *L, object_type type, describer describe);
void push_metatable(lua_State *L, object_type type);
/* The usual __index. */
int find_method(lua_State *L);

/* Pushes an owner with no handle yet: from here on, raising cannot leak what it is given. */
object *new_object(lua_State *L, object_type type);
/* NULL if the value is something else; it may be closed. */
object *test_object(lua_State *L, int index, object_type type);
object *check_object(lua_State *L, int index, object_type type, const char *what);
/* Releases the handle now, unless the runtime may be using it. */
void close_object(lua_State *L, object *self);
/* Lua's name for the type, or ours: "tensor", "symbol", "model"... */
const char *type_name(lua_State *L, int index);
/* Tells the collector how much memory the object holds, and may run it. */
void weigh(lua_State *L, object *self, int64_t bytes);
/* A function's result leaves that to the start of the next call, by when it may be garbage itself.
 * The next result then takes its place, which is still in the cache. */
void weigh_result(lua_State *L, object *self);
void collect_if_due(lua_State *L, shared_state *shared);

/* These push what the runtime has handed over (nil for NULL), and release it if they raise. */
void push_values(lua_State *L, moonlet_value **values, int count);
void push_tensors(lua_State *L, moonlet_tensor **tensors, int count);
/* Pushes one with undefined contents, and lends it. */
moonlet_tensor *new_tensor(lua_State *L, moonlet_dtype dtype, const moonlet_shape *shape,
                           const char *what);
moonlet_value *check_value(lua_State *L, int index, const char *what);
moonlet_tensor *check_tensor(lua_State *L, int index, const char *what);
/* Replaces several values on top of the stack by a list of them; none by nil; leaves one. */
void pack_several(lua_State *L, int count);

#endif
