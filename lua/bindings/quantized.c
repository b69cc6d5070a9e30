/* Scales of int4 and int8 tensors, and quantizing a model. */
#include "bindings/lists.h"
#include "bindings/options.h"
#include "bindings/parts.h"

static int push_made(lua_State *L, moonlet_status status, moonlet_tensor **made,
                     const moonlet_error *error, const char *what) {
  if (status != MOONLET_OK)
    raise_error(L, "%s: %s", what, error->text);
  push_tensors(L, made, 1);
  return 1;
}

static int ml_quantized(lua_State *L) {
  lua_settop(L, 4);
  moonlet_dtype dtype = check_dtype(L, 3, "quantized", MOONLET_INT8);
  const moonlet_tensor *values = push_as_tensor(L, 1, MOONLET_F32, "quantized: values");
  const moonlet_tensor *scales = push_as_tensor(L, 2, MOONLET_F32, "quantized: scales");
  option_list options;
  read_options(L, &options, 4, "quantized");
  moonlet_tensor *made;
  moonlet_error error;
  return push_made(L, moonlet_tensor_quantized(values, scales, dtype, options.items, &made, &error),
                   &made, &error, "quantized");
}

static int tensor_scales(lua_State *L) {
  moonlet_tensor *made;
  moonlet_error error;
  return push_made(L, moonlet_tensor_scales(check_tensor(L, 1, "scales"), &made, &error), &made,
                   &error, "scales");
}

/* quantize(model, dtype, a boolean for each weight, options) */
static int quantize_model(lua_State *L) {
  lua_settop(L, 4);
  object *self = check_object(L, 1, TYPE_MODEL, "quantize");
  check_text(L, 2, "quantize");
  moonlet_dtype dtype = check_dtype(L, 2, "quantize", MOONLET_F32);
  check_table(L, 3, "quantize");
  int count = moonlet_model_weight_count(self->model);
  bool *chosen = lua_newuserdatauv(L, (size_t)count * sizeof *chosen, 0);
  for (int i = 0; i < count; i++) {
    lua_rawgeti(L, 3, i + 1);
    chosen[i] = lua_toboolean(L, -1);
    lua_pop(L, 1);
  }
  option_list options;
  read_options(L, &options, 4, "quantize");
  moonlet_error error;
  if (moonlet_model_quantize(self->model, dtype, chosen, options.items, &error) != MOONLET_OK)
    raise_error(L, "quantize: %s", error.text);
  return give_model(L, self);
}

void open_quantized(lua_State *L) {
  luaL_setfuncs(L, (const luaL_Reg[]){{"scales", tensor_scales}, {0}}, 0);
  add_functions(L, ML, (const luaL_Reg[]){{"quantized", ml_quantized}, {0}});
  add_functions(L, CORE, (const luaL_Reg[]){{"quantize", quantize_model}, {0}});
}
