/* Checkpoints, for fit. */
#include "bindings/parts.h"

#include <xxhash.h>

/* checkpoint(folder, run) gives it, and the note that the folder held. */
static int open_checkpoint(lua_State *L) {
  const char *folder = check_text(L, 1, "fit: checkpoint");
  moonlet_run *run = check_object(L, 2, TYPE_RUN, "checkpoint")->run;
  object *self = new_object(L, TYPE_CHECKPOINT);
  moonlet_error error;
  check(L, moonlet_checkpoint_open(folder, run, &self->checkpoint, &error), &error);
  lua_pushstring(L, moonlet_checkpoint_note(self->checkpoint));
  return 2;
}

/* checkpoint:restore(run) */
static int restore(lua_State *L) {
  moonlet_checkpoint *checkpoint = check_object(L, 1, TYPE_CHECKPOINT, "restore")->checkpoint;
  moonlet_run *run = check_object(L, 2, TYPE_RUN, "restore")->run;
  moonlet_error error;
  check(L, moonlet_checkpoint_restore(checkpoint, run, &error), &error);
  return 0;
}

/* checkpoint:save(run, note) */
static int save(lua_State *L) {
  moonlet_checkpoint *checkpoint = check_object(L, 1, TYPE_CHECKPOINT, "save")->checkpoint;
  const moonlet_run *run = check_object(L, 2, TYPE_RUN, "save")->run;
  const char *note = check_text(L, 3, "save");
  moonlet_error error;
  check(L, moonlet_checkpoint_save(checkpoint, run, note, &error), &error);
  return 0;
}

static int data_checksum(lua_State *L) {
  const moonlet_dataset *data = check_object(L, 1, TYPE_DATA, "checksum")->data;
  uint64_t checksum;
  moonlet_error error;
  check(L, moonlet_dataset_checksum(data, &checksum, &error), &error);
  lua_pushinteger(L, (lua_Integer)checksum);
  return 1;
}

static int checksum(lua_State *L) {
  size_t size;
  const char *bytes = luaL_checklstring(L, 1, &size);
  lua_pushinteger(L, (lua_Integer)XXH3_64bits(bytes, size));
  return 1;
}

/* random_stream([drawn]) gives the seed of ml.rand's stream and its position, which it first sets.
 */
static int random_stream(lua_State *L) {
  moonlet_random *random = &get_shared(L)->random;
  random->drawn = (uint64_t)luaL_optinteger(L, 1, (lua_Integer)random->drawn);
  lua_pushinteger(L, (lua_Integer)random->seed);
  lua_pushinteger(L, (lua_Integer)random->drawn);
  return 2;
}

void open_checkpoints(lua_State *L) {
  define_type(L, TYPE_CHECKPOINT, NULL,
              (const luaL_Reg[]){{"restore", restore}, {"save", save}, {0}});
  lua_pop(L, 1);
  add_functions(L, CORE,
                (const luaL_Reg[]){{"checkpoint", open_checkpoint},
                                   {"data_checksum", data_checksum},
                                   {"checksum", checksum},
                                   {"random_stream", random_stream},
                                   {0}});
}
