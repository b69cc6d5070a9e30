/* A host's registered kinds, used from its Lua state through the shared libraries. */
#include <lauxlib.h>
#include <lualib.h>
#include <moonlet/lua.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static moonlet_status forward(const moonlet_call *call, moonlet_error *error) {
  double factor = *(const double *)call->settings;
  for (int64_t i = 0; i < call->inputs->count; i++)
    call->outputs->data[i] = (float)factor * call->inputs->data[i];
  return factor == 0 ? moonlet_fail(error, "nothing would be left") : MOONLET_OK;
}

static moonlet_status backward(const moonlet_call *call, moonlet_error *error) {
  (void)error;
  for (int64_t i = 0; i < call->inputs->count; i++)
    call->input_gradients->data[i] =
        (float)*(const double *)call->settings * call->output_gradients->data[i];
  return MOONLET_OK;
}

static const char script[] =
    "local ml = require 'moonlet'\n"
    "assert(ml.times(ml.tensor { 1, 2 })[2] == 4 and ml.tensor { 1, 2 }:times(5)[2] == 10)\n"
    "local model = ml.model { input = { 1 }, ml.nn.linear { name = 'fc', units = 1 },\n"
    "                         ml.nn.times { factor = 3 }, ml.nn.times_layer() }\n"
    "for _, loss in ipairs { 'times_loss', ml.loss.times_loss { factor = 2 } } do\n"
    "  model:compile { loss = loss, optimizer = ml.optim.sgd {} }\n"
    "  local _, gradients = model:gradients({ { 1.5 } }, { { 0.5 } })\n"
    "  assert(gradients['fc.bias']:item() == 3 * 2 * 2)\n"
    "end\n"
    "model:summary()\n"
    "local _, message = pcall(ml.times, ml.ones { 1 }, 0)\n"
    "assert(message:find('nothing would be left'), message)\n"
    "_, message = pcall(ml.nn.times, { facter = 1 })\n"
    "assert(message:find(\"did you mean 'factor'\"), message)";

static void registered_kinds_are_in_the_module(void **state) {
  (void)state;
  static const moonlet_option_spec options[] = {{"factor", MOONLET_OPTION_NUMBER, .fallback = "2"},
                                                {0}};
  static const char *const names[] = {"times", "times_layer", "times_loss"};
  moonlet_error error;
  for (moonlet_catalogue catalogue = MOONLET_FUNCTIONS; catalogue <= MOONLET_LOSSES; catalogue++)
    assert_int_equal(
        moonlet_register(&(moonlet_custom_kind){names[catalogue], NULL, catalogue, options,
                                                sizeof(double), .forward = forward,
                                                .backward = backward},
                         &error),
        MOONLET_OK);
  lua_State *L = luaL_newstate();
  luaL_openlibs(L);
  luaL_requiref(L, "moonlet", luaopen_moonlet, false);
  if (luaL_dostring(L, script))
    fail_msg("%s", lua_tostring(L, -1));
  lua_close(L);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(registered_kinds_are_in_the_module)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
