/* The module inside a C host: many states, threads, fork, and a Lua heap that runs out. */
#include <lauxlib.h>
#include <lualib.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

/* Large enough to wake the pool of threads. */
static const char set_up_model[] = "ml = require 'moonlet' ml.threads(2) ml.seed(1) "
                                   "x, y = ml.rand { 64, 128 }, ml.rand { 64, 128 } "
                                   "model = ml.model { input = { 128 }, ml.nn.linear(128) } "
                                   "model:compile { loss = 'mse', optimizer = ml.optim.sgd(), "
                                   "batch = 64 }";
static const char step[] = "return model:step(x, y)";

static lua_State *prepare(lua_State *L) {
  luaL_openlibs(L);
  lua_getglobal(L, "package");
  lua_pushliteral(L, MODULE_PATH);
  lua_setfield(L, -2, "cpath");
  return L;
}

/* The number that the code returns, or -1 if it fails. */
static double run(lua_State *L, const char *code) {
  bool ran = luaL_loadstring(L, code) == LUA_OK && lua_pcall(L, 0, 1, 0) == LUA_OK;
  double result = ran ? lua_tonumber(L, -1) : -1;
  lua_settop(L, 0);
  return result;
}

static void *train_in_new_state(void *loss) {
  lua_State *L = prepare(luaL_newstate());
  run(L, set_up_model);
  run(L, step);
  *(double *)loss = run(L, step);
  lua_close(L);
  return NULL;
}

static void states_open_train_and_close(void **state) {
  (void)state;
  double first, loss;
  train_in_new_state(&first);
  assert_true(first > 0);
  for (int cycle = 1; cycle < 100; cycle++) {
    train_in_new_state(&loss);
    assert_true(loss == first);
  }
}

static void states_on_two_threads_agree(void **state) {
  (void)state;
  pthread_t other;
  double losses[2];
  assert_int_equal(pthread_create(&other, NULL, train_in_new_state, &losses[0]), 0);
  train_in_new_state(&losses[1]);
  pthread_join(other, NULL);
  assert_true(losses[0] > 0 && losses[0] == losses[1]);
}

static void parent_and_child_step_after_fork(void **state) {
  (void)state;
  enum { GIVE_UP_SECONDS = 60 };
  lua_State *L = prepare(luaL_newstate());
  run(L, set_up_model);
  assert_true(run(L, step) > 0);
  pid_t child = fork();
  if (child == 0) {
    alarm(GIVE_UP_SECONDS);
    _exit(run(L, step) > 0 ? 0 : 1);
  }
  assert_true(run(L, step) > 0);
  int status;
  assert_int_equal(waitpid(child, &status, 0), child);
  assert_int_equal(status, 0);
  lua_close(L);
}

/* Refuses to grow anything once `*left` allocations are used up; never if it is negative. */
static void *allocate(void *left, void *block, size_t old_size, size_t size) {
  long *count = left;
  if (size == 0) {
    free(block);
    return NULL;
  }
  if (!block || size > old_size) {
    if (*count == 0)
      return NULL;
    *count -= *count > 0;
  }
  return realloc(block, size);
}

/* Leaks show when this is built with the sanitizers. */
static void any_allocation_of_lua_may_fail(void **state) {
  (void)state;
  static const char work[] =
      "local ml = require 'moonlet' "
      "local x = ml.concat({ (ml.tensor({ { 1, 2 } }, 'f16'):to 'f32' + 1):split(2, 2) }, 1) "
      "local scale = ml.nn.define { forward = function(self, v) "
      "  return v * self:weight('w', {}), v end } "
      "local model = ml.model { input = { 1 }, scale() } "
      "model:compile { loss = ml.sub, optimizer = ml.optim.sgd { lr = math.abs } } "
      "model:set_weights(model:clone():weights()) "
      "model:gradients(x, x) "
      "model:fit(ml.data.tensors(x, x), { quiet = true }) "
      "return #tostring(model:predict(x)) + model:plan().peak";
  long left = -1, failures = 0;
  lua_State *L = prepare(lua_newstate(allocate, &left));
  double expected = run(L, work), result = -1;
  assert_true(expected > 0);
  for (; result < 0; failures++) {
    left = failures;
    result = run(L, work);
    left = -1;
  }
  assert_true(result == expected && failures > 100);
  lua_close(L);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(states_open_train_and_close),
      cmocka_unit_test(states_on_two_threads_agree),
      cmocka_unit_test(parent_and_child_step_after_fork),
      cmocka_unit_test(any_allocation_of_lua_may_fail),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
