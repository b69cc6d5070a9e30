/* The module inside a C host: many states, fork, the process's settings, and a full Lua heap. */
#include "state.h"
#include "tests/c/process.h"

#include <locale.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* Large enough to wake the pool of threads. The model swaps, and its data is read ahead. */
static const char set_up_model[] =
    "ml = require 'moonlet' ml.threads(2) ml.seed(1) "
    "local path = os.tmpname() "
    "local file = io.open(path, 'wb') file:write(ml.rand { 96, 256 }:tobytes()) file:close() "
    "data = ml.data.raw(path, { input = 128, label = 128, memory = 1 }) os.remove(path) "
    "function build(memory) "
    "  ml.seed(1) "
    "  return ml.model { input = { 128 }, ml.nn.linear(256), ml.nn.linear(128) }:compile { "
    "    loss = 'mse', optimizer = ml.optim.adam(), batch = 32, memory = memory, "
    "    swap = memory and path:match '.*/' } "
    "end "
    "function train(model, on_step) "
    "  return model:fit(data, { quiet = true, on_step = on_step })[1].loss "
    "end "
    "swapping = build '0.7MiB' assert(swapping:plan().written > 0)";

static lua_State *open_with_model(void) {
  lua_State *L = prepare(luaL_newstate());
  run_ok(L, set_up_model);
  return L;
}

/* What a host could notice of its guest. */
typedef struct {
  void (*handlers[NSIG])(int);
  bool blocked[NSIG];
  struct rlimit limits[RLIM_NLIMITS];
  long variables, random_number, umask, priority;
  char locale[64], folder[PATH_MAX];
} settings;

static void note_settings(settings *s) {
  sigset_t mask;
  memset(s, 0, sizeof *s);
  pthread_sigmask(SIG_SETMASK, NULL, &mask);
  for (int number = 1; number < NSIG; number++) {
    struct sigaction action = {0};
    sigaction(number, NULL, &action);
    s->handlers[number] = action.sa_handler;
    s->blocked[number] = sigismember(&mask, number) > 0;
  }
  for (int i = 0; i < RLIM_NLIMITS; i++)
    getrlimit(i, &s->limits[i]);
  while (environ[s->variables])
    s->variables++;
  s->random_number = random();
  srandom(1);
  s->umask = umask(0);
  umask((mode_t)s->umask);
  s->priority = getpriority(PRIO_PROCESS, 0);
  snprintf(s->locale, sizeof s->locale, "%s %p", setlocale(LC_ALL, NULL), (void *)uselocale(0));
  assert_non_null(getcwd(s->folder, sizeof s->folder));
}

/* It comes first, before the module has been loaded. */
static void the_process_keeps_its_settings(void **state) {
  (void)state;
  settings before, after;
  srandom(1);
  note_settings(&before);
  lua_State *L = open_with_model();
  run_ok(L, "local jobs = require 'support.jobs' "
            "for _, name in ipairs(jobs.names) do jobs.run(name) end");
  note_settings(&after);
  lua_close(L);
  assert_memory_equal(&before, &after, sizeof before);
}

static long bytes_in_use(void) {
  struct mallinfo2 heap = mallinfo2();
  return (long)(heap.uordblks + heap.hblkhd);
}

static void *train_in_new_state(void *loss) {
  lua_State *L = open_with_model();
  *(double *)loss = run_ok(L, "return train(swapping)");
  lua_close(L);
  return NULL;
}

/* A thread that has been joined is still listed for a moment. */
static void assert_threads(int expected) {
  for (int tries = 0; tries < 10000 && count_entries("/proc/self/task") > expected; tries++)
    usleep(1000);
  assert_in_range(count_entries("/proc/self/task"), 1, expected);
}

/* Every other cycle has a thread of its own, whose helpers must end with it. */
static void states_open_train_and_close(void **state) {
  (void)state;
  enum { CYCLES = 100, WARM = 4, CACHED_BYTES = 256 << 10 };
  double first, loss;
  train_in_new_state(&first);
  int threads = count_entries("/proc/self/task"), files = count_entries("/proc/self/fd");
  long bytes = 0;
  for (int cycle = 1; cycle < CYCLES; cycle++) {
    pthread_t own;
    if (cycle % 2)
      train_in_new_state(&loss);
    else
      assert_true(!pthread_create(&own, NULL, train_in_new_state, &loss) &&
                  !pthread_join(own, NULL));
    assert_true(loss == first);
    bytes = cycle == WARM ? bytes_in_use() : bytes;
  }
  assert_threads(threads);
  assert_int_equal(count_entries("/proc/self/fd"), files);
  assert_in_range(bytes_in_use(), 0, bytes + CACHED_BYTES);
}

static pid_t child = -1;

static int fork_once(lua_State *L) {
  enum { GIVE_UP_SECONDS = 60 };
  (void)L;
  if (child < 0 && (child = fork_among_threads()) == 0)
    alarm(GIVE_UP_SECONDS);
  return 0;
}

/* It forks in mid-epoch, with the threads that compute, read ahead and swap all alive. */
static void parent_and_child_train_after_fork(void **state) {
  (void)state;
  static const char both[] = "assert(train(build(), fork_once) == plain) "
                             "return train(build '0.7MiB') == swapped and 1";
  lua_State *L = open_with_model();
  lua_register(L, "fork_once", fork_once);
  run_ok(L, "plain, swapped = train(build()), train(swapping)");
  double agrees = run(L, both);
  if (child == 0) {
    lua_close(L);
    _exit(agrees != 1);
  }
  int status;
  assert_int_equal(waitpid(child, &status, 0), child);
  assert_int_equal(status, 0);
  assert_true(agrees == 1 && run_ok(L, "return train(swapping)") > 0);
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
      cmocka_unit_test(the_process_keeps_its_settings),
      cmocka_unit_test(states_open_train_and_close),
      cmocka_unit_test(parent_and_child_train_after_fork),
      cmocka_unit_test(any_allocation_of_lua_may_fail),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
