#include "kernels/threads.h"

#include "kernels/cpu_quota.h"
#include "kernels/denormals.h"
#include "kernels/rendezvous.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>

enum { WORTH_WAKING = 24 * 1024 };

/* The helpers of one thread of the host, which is worker 0. */
typedef struct {
  /* A line takes up to 0.1 µs to pass between cores, so the task comes with its signal. */
  _Alignas(CACHE_LINE) void (*task)(void *context, worker self); /* NULL dismisses them */
  void *context;
  event started;
  _Alignas(CACHE_LINE) event met;
  _Alignas(CACHE_LINE) atomic_int numbered;
  waiting_room room;
  int wanted, count; /* `count` is less if the system refused a thread */
  pthread_t helpers[THREADS_MAX];
} team;

static pthread_key_t own_team;
static pthread_once_t setup = PTHREAD_ONCE_INIT;
static _Thread_local int chosen_count, default_count;
static _Thread_local bool in_task;
static _Thread_local team *working_in;

static void arrive(team *t, bool waits) {
  int64_t all = event_signal(&t->room, &t->met, t->count);
  if (waits)
    event_await(&t->room, &t->met, all);
}

static void *help(void *context) {
  team *t = working_in = context;
  int index = ++t->numbered;
  in_task = true;
  denormals_flush();
  for (int64_t turn = 1;; turn++) {
    event_await(&t->room, &t->started, turn);
    if (!t->task)
      return NULL;
    t->task(t->context, (worker){index, t->count});
    arrive(t, false);
  }
}

static void dismiss(void *context) {
  team *t = context;
  if (!t)
    return;
  t->task = NULL;
  event_signal(&t->room, &t->started, 1);
  for (int i = 1; i < t->count; i++)
    pthread_join(t->helpers[i], NULL);
  free(t);
}

/* A forked child has none of the helpers. It hires its own, for the CPUs that it has by then. */
static void forget_team(void) {
  free(pthread_getspecific(own_team));
  pthread_setspecific(own_team, NULL);
  default_count = 0;
}

static void set_up(void) {
  pthread_key_create(&own_team, dismiss);
  pthread_atfork(NULL, NULL, forget_team);
}

/* Affinity is each thread's own, and its helpers inherit it. */
static int allowed_count(void) {
  cpu_set_t allowed;
  const char *asked = getenv("OMP_NUM_THREADS");
  int64_t count = asked ? strtol(asked, NULL, 10) : 0;
  if (count < 1)
    count = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  return (int)min64(min64(count, cpu_quota("")), THREADS_MAX);
}

bool threads_start(pthread_t *thread, void *(*work)(void *context), void *context) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  bool started = pthread_create(thread, NULL, work, context) == 0;
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return started;
}

/* NULL if memory ran out. */
static team *team_of(int wanted) {
  team *t = pthread_getspecific(own_team);
  if (t && t->wanted == wanted)
    return t;
  dismiss(t);
  if ((t = aligned_alloc(CACHE_LINE, sizeof *t))) {
    *t = (team){.started = EVENT_INITIALIZER,
                .met = EVENT_INITIALIZER,
                .room = WAITING_ROOM_INITIALIZER,
                .wanted = wanted,
                .count = 1};
    while (t->count < wanted && threads_start(&t->helpers[t->count], help, t))
      t->count++;
  }
  if (pthread_setspecific(own_team, t) == 0)
    return t;
  dismiss(t);
  return NULL;
}

int threads_count(void) {
  if (in_task)
    return 1;
  pthread_once(&setup, set_up);
  if (!chosen_count && !default_count)
    default_count = allowed_count();
  return chosen_count ? chosen_count : default_count;
}

void threads_set_count(int count) {
  chosen_count = count;
}

void threads_run(int64_t cost, void (*task)(void *context, worker self), void *context) {
  int count = cost < WORTH_WAKING ? 1 : threads_count();
  team *t = count > 1 ? team_of(count) : NULL;
  bool nested = in_task;
  float_mode saved = denormals_flush();
  in_task = true;
  if (t) {
    t->task = task;
    t->context = context;
    event_signal(&t->room, &t->started, 1);
    working_in = t;
    task(context, (worker){0, t->count});
    arrive(t, true);
  } else {
    task(context, (worker){0, 1});
  }
  denormals_restore(saved);
  in_task = nested;
}

void threads_barrier(worker self) {
  if (self.count > 1)
    arrive(working_in, true);
}
