/* Runs each job of tests/spec/support/jobs.lua again and again, with another allocation refused.
 * The call must fail for lack of memory and work when it is repeated, the job's result must be the
 * usual one, and nothing may be left over. Arguments: a job's name, and how many callers make two
 * allocations alike (0 tries them all). */
#include "failing_allocator.h"
#include "state.h"
#include "tests/c/soak.h"

enum { MOST_REQUESTS = 1 << 20, MOST_CALLERS = 16, OWN_FRAMES = 3, PATH_SLOTS = 1 << 16 };

static const char *only_job;
static int callers;
static bool worth_refusing[MOST_REQUESTS];
static long faults;

/* Of the allocations that have the same callers, the first stands for all. */
static void note_request(long number) {
  static _Atomic uint64_t seen[PATH_SLOTS];
  void *frames[OWN_FRAMES + MOST_CALLERS];
  uint64_t path = 1;
  int depth = callers ? backtrace(frames, OWN_FRAMES + callers) : 0;
  for (int i = 0; i < depth; i++)
    path = (path ^ (uintptr_t)frames[i]) * 0x9e3779b97f4a7c15;
  if (number < MOST_REQUESTS)
    worth_refusing[number] = !callers || atomic_exchange(&seen[path >> 48], path) != path;
}

static void report(lua_State *L, const char *what, const char *detail) {
  lua_getglobal(L, "job");
  print_error("%s, allocation %ld: %s%s\n", lua_tostring(L, -1), allocator.to_refuse, what, detail);
  lua_pop(L, 1);
  faults++;
}

static int attempt(lua_State *L) {
  int count = lua_gettop(L);
  luaL_checkstack(L, count, NULL);
  for (int i = 1; i <= count; i++)
    lua_pushvalue(L, i);
  bool refused_earlier = allocator.refused;
  allocator.armed = true;
  int outcome = lua_pcall(L, count - 1, LUA_MULTRET, 0);
  allocator.armed = false;
  if (outcome == LUA_OK)
    return lua_gettop(L) - count;
  if (refused_earlier || !allocator.refused)
    return lua_error(L);
  const char *message = luaL_tolstring(L, -1, NULL);
  if (!strstr(message, "memory") && !strstr(message, "cannot start the thread"))
    report(L, "the message hides the cause: ", message);
  lua_settop(L, count);
  lua_call(L, count - 1, LUA_MULTRET);
  return lua_gettop(L);
}

typedef struct {
  long blocks, pages, descriptors;
} holdings;

/* Runs the job that the global `job` names. Setting the threads makes it start its own. */
static holdings run_job(lua_State *L, long to_refuse) {
  allocator.requests = allocator.refused = 0;
  allocator.to_refuse = to_refuse;
  if (luaL_dostring(L, "local result = jobs.run(job, attempt) "
                       "usual[job] = usual[job] or result "
                       "assert(result == usual[job], 'the result is wrong')"))
    report(L, "", lua_tostring(L, -1));
  lua_settop(L, 0);
  lua_gc(L, LUA_GCCOLLECT);
  return (holdings){allocator.blocks, allocator.pages, count_entries("/proc/self/fd")};
}

static bool exceeds(holdings now, holdings before) {
  return now.blocks > before.blocks || now.pages > before.pages ||
         now.descriptors > before.descriptors;
}

static long refuse_each(lua_State *L) {
  long refused = 0;
  run_job(L, 0); /* loads modules and libraries, and fills their caches */
  allocator.on_request = note_request;
  holdings before = run_job(L, 0);
  allocator.on_request = NULL;
  long count = allocator.requests;
  assert_in_range(count, 1, MOST_REQUESTS - 1);
  for (long number = 1; number <= count; number++) {
    if (!worth_refusing[number])
      continue;
    holdings after = run_job(L, number);
    refused += allocator.refused;
    /* What a cache keeps is not kept again. */
    if (exceeds(after, before) && exceeds(before = run_job(L, number), after))
      report(L, "it leaks", "");
  }
  return refused;
}

static void any_allocation_may_fail(void **state) {
  (void)state;
  long refused = 0;
  lua_State *L = prepare(lua_newstate(allocate_unnoticed, NULL));
  lua_register(L, "attempt", attempt);
  backtrace((void *[1]){0}, 1); /* its first call allocates */
  int count = (int)run_ok(L, "jobs, usual = require 'support.jobs', {} return #jobs.names");
  for (int i = 1; i <= count; i++) {
    lua_pushstring(L, only_job);
    lua_setglobal(L, "only");
    if (run_ok(L, lua_pushfstring(L, "job = jobs.names[%d] return job == (only or job) and 1", i)))
      refused += refuse_each(L);
  }
  lua_close(L);
  soak_report(refused, "allocations refused");
  assert_true(refused > 0);
  assert_int_equal(faults, 0);
}

int main(int count, char **arguments) {
  only_job = count > 1 && *arguments[1] ? arguments[1] : NULL;
  callers = count > 2 ? (int)strtol(arguments[2], NULL, 10) % MOST_CALLERS : (int)soak_count(1, 0);
  const struct CMUnitTest tests[] = {cmocka_unit_test(any_allocation_may_fail)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
