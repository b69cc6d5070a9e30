/* A host with its own Lua state: a script trains on the host's data, and hands the model back. */
#include "check.h"

#include <lauxlib.h>
#include <lualib.h>
#include <math.h>
#include <moonlet/lua.h>

static const char script[] =
    "local ml, x = require 'moonlet', ...\n"
    "local model = ml.model { input = { 1 }, ml.nn.linear { units = 1 } }\n"
    "model:compile { loss = 'mse', optimizer = ml.optim.sgd { lr = 0.1 }, batch = 4 }\n"
    "model:fit(ml.data.tensors(x, 2 * x + 1), { epochs = 200, quiet = true })\n"
    "return model";

/* The caller releases it. */
static moonlet_model *train_in_lua(moonlet_tensor *x) {
  lua_State *L = luaL_newstate();
  luaL_openlibs(L);
  luaL_requiref(L, "moonlet", luaopen_moonlet, false);
  luaL_loadstring(L, script);
  moonlet_lua_push_tensor(L, x);
  if (lua_pcall(L, 1, 1, 0) != LUA_OK) {
    fprintf(stderr, "%s\n", lua_tostring(L, -1));
    exit(EXIT_FAILURE);
  }
  moonlet_model *model = moonlet_model_retain(moonlet_lua_to_model(L, -1));
  lua_close(L);
  return model;
}

int main(void) {
  float numbers[] = {-1, 0, 1, 2};
  moonlet_error error;
  moonlet_tensor *x, *y;
  check(moonlet_tensor_wrap(MOONLET_F32, &MOONLET_SHAPE(4, 1), numbers, &x, &error));
  moonlet_model *model = train_in_lua(x);
  check(moonlet_model_predict(model, &x, 1, &y, &error));
  float last = ((const float *)moonlet_tensor_data(y))[3];
  printf("2 gives %.3f\n", last);
  moonlet_tensor_release(y);
  moonlet_tensor_release(x);
  moonlet_model_release(model);
  return fabsf(last - 5) < 0.01F ? EXIT_SUCCESS : EXIT_FAILURE;
}
