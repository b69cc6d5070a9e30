/* Runs a job again and again, each time with another of its allocations refused. The call that
 * meets the refusal must fail for lack of memory, and work when it is repeated; the job's result
 * must be the usual one; and no memory or descriptor may be left over. */
#ifndef TESTS_REFUSALS_H
#define TESTS_REFUSALS_H

#include "tests/c/failing_allocator.h"
#include "tests/c/process.h"

#include <execinfo.h>
#include <stdio.h>

enum { MOST_REQUESTS = 1 << 20, MOST_CALLERS = 8, OWN_FRAMES = 3, PATH_SLOTS = 1 << 16 };

static const char *job_name;
static int callers;
static bool worth_refusing[MOST_REQUESTS], refused_earlier;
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

static void report(const char *what, const char *detail) {
  fprintf(stderr, "%s, allocation %ld: %s%s\n", job_name, allocator.to_refuse, what, detail);
  faults++;
}

/* A job puts these two around each of its calls. */
static void begin_attempt(void) {
  refused_earlier = allocator.refused;
  allocator.armed = true;
}

/* `failure` is the call's message, or NULL. True if the call is to be repeated. */
static bool end_attempt(const char *failure) {
  allocator.armed = false;
  if (!failure || refused_earlier || !allocator.refused)
    return false;
  if (!strstr(failure, "memory") && !strstr(failure, "cannot start the thread"))
    report("the message hides the cause: ", failure);
  return true;
}

typedef struct {
  long blocks, pages, descriptors;
} holdings;

static holdings run_refusing(void (*job)(void *context), void *context, long number) {
  allocator.requests = 0;
  allocator.refused = false;
  allocator.to_refuse = number;
  job(context);
  return (holdings){allocator.blocks, allocator.pages, count_entries("/proc/self/fd")};
}

static bool exceeds(holdings now, holdings before) {
  return now.blocks > before.blocks || now.pages > before.pages ||
         now.descriptors > before.descriptors;
}

/* A leak grows each time. Caches and the libraries' blocks for each thread do not. */
static void check_for_leak(void (*job)(void *context), void *context, holdings *before,
                           holdings now) {
  enum { REPEATS = 16 };
  int repeats = 0;
  for (; repeats < REPEATS && exceeds(now, *before); repeats++) {
    *before = now;
    now = run_refusing(job, context, allocator.to_refuse);
  }
  *before = now;
  if (repeats == REPEATS)
    report("it leaks", "");
}

/* Gives how many were refused: all if `alike` is 0, else one of those with that many callers in
 * common. */
static long refuse_each(const char *name, void (*job)(void *context), void *context, long alike) {
  long refused = 0;
  job_name = name;
  callers = (int)(alike < MOST_CALLERS ? alike : MOST_CALLERS);
  backtrace((void *[1]){0}, 1);  /* its first call allocates */
  run_refusing(job, context, 0); /* loads modules and libraries, and fills their caches */
  allocator.on_request = note_request;
  holdings before = run_refusing(job, context, 0);
  allocator.on_request = NULL;
  for (long number = 1, count = allocator.requests; number <= count; number++) {
    if (number < MOST_REQUESTS && !worth_refusing[number])
      continue;
    holdings after = run_refusing(job, context, number);
    refused += allocator.refused;
    check_for_leak(job, context, &before, after);
  }
  return refused;
}

#endif
