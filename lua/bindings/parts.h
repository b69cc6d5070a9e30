/* The parts of the module, and the little that they need of each other. */
#ifndef BINDINGS_PARTS_H
#define BINDINGS_PARTS_H

#include "bindings/object.h"

/* Each part adds to the tables at these places on the stack: the public module, and the private
 * functions that the Lua modules build on. */
enum { ML = 1, CORE = 2 };

void open_tensors(lua_State *L);
void open_constructors(lua_State *L);
void open_layers(lua_State *L);
void open_losses(lua_State *L);
void open_optimizers(lua_State *L);
void open_models(lua_State *L);
void open_data(lua_State *L);
void open_sources(lua_State *L);
void open_checkpoints(lua_State *L);
void open_paths(lua_State *L);
void open_plans(lua_State *L);
void open_ranks(lua_State *L);
void open_json(lua_State *L);
void open_png(lua_State *L);
void open_tokenizers(lua_State *L);
void open_nntrainer(lua_State *L);
void open_support(lua_State *L);

void add_functions(lua_State *L, int table, const luaL_Reg *functions);
/* Adds to the table on top of the stack a closure for each kind, which kind_called gives back. */
void add_kind(lua_State *L, const moonlet_kind *kind, lua_CFunction function);
const moonlet_kind *kind_called(lua_State *L);

/* Adds the catalogue's functions to ML and to the methods on top of the stack, and operators to
 * the values' metatable. Names that are taken stay as they are. */
void open_functions(lua_State *L);
/* Applies a function to all the arguments on the stack. */
int apply_named(lua_State *L, const char *name);

/* Adds to ML, CORE, and the tensors' methods on top of the stack. */
void open_quantized(lua_State *L);

/* These add to the models' methods, on top of the stack. */
void open_training(lua_State *L);
void open_files(lua_State *L);

/* Pushes the batch's tensors from x, y and a table of options at `first` and after. `model`, the
 * index of the model that they are for or 0, helps to read Lua lists. */
moonlet_batch read_batch(lua_State *L, int model, int first, const char *what);
/* Gives the sample's index, from 0. */
int64_t check_sample_position(lua_State *L, int index, const moonlet_dataset *data,
                              const char *what);
/* Pushes each output of the model for the tensors or data set at `x`, and gives their number.
 * A table of options may follow `x`. */
int push_predictions(lua_State *L, int model, int x, const char *what);
void weigh_model(lua_State *L, object *self);
/* Ends a method that gives its own model back. */
int give_model(lua_State *L, object *self);

#endif
