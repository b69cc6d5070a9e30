/* Lua states on several threads of a host. `make test-threads` runs this under ThreadSanitizer. */
#include "state.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { HOSTS = 3 };

/* Each has helpers of its own. */
static void *run_every_job(void *unused) {
  (void)unused;
  lua_State *L = prepare(luaL_newstate());
  if (luaL_dostring(L, "require('moonlet').threads(2) "
                       "local jobs, results = require 'support.jobs', {} "
                       "for i, name in ipairs(jobs.names) do results[i] = jobs.run(name) end "
                       "return table.concat(results)")) {
    print_error("%s\n", lua_tostring(L, -1));
    lua_pushnil(L);
  }
  char *results = lua_isnil(L, -1) ? NULL : strdup(lua_tostring(L, -1));
  lua_close(L);
  return results;
}

/* They start cold, so they also race for whatever is set up on first use. */
static void states_on_several_threads_agree(void **state) {
  (void)state;
  pthread_t hosts[HOSTS];
  void *results[HOSTS];
  for (int i = 0; i < HOSTS; i++)
    assert_int_equal(pthread_create(&hosts[i], NULL, run_every_job, NULL), 0);
  for (int i = 0; i < HOSTS; i++)
    pthread_join(hosts[i], &results[i]);
  char *alone = run_every_job(NULL);
  for (int i = 0; i < HOSTS; i++) {
    assert_true(alone && results[i] && strcmp(alone, results[i]) == 0);
    free(results[i]);
  }
  free(alone);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(states_on_several_threads_agree)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
