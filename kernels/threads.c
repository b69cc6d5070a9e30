#include "kernels/threads.h"

#include "kernels/cpu_quota.h"
#include "kernels/denormals.h"

#include <omp.h>
#include <pthread.h>
#include <stdbool.h>

enum { WORTH_WAKING = 24 * 1024 };

static int default_count;
static pthread_once_t setup = PTHREAD_ONCE_INIT;
static _Thread_local int chosen_count;
static _Thread_local bool in_task;

/* A forked child inherits libgomp's pool but not its threads, and would wait for them forever. */
static void dismiss_pool(void) {
  omp_pause_resource_all(omp_pause_soft);
}

static void set_up(void) {
  /* libgomp's default already follows affinity and OMP_NUM_THREADS. */
  default_count = (int)min64(min64(omp_get_max_threads(), cpu_quota("")), THREADS_MAX);
  pthread_atfork(dismiss_pool, NULL, NULL);
}

int threads_count(void) {
  if (in_task)
    return 1;
  pthread_once(&setup, set_up);
  return chosen_count ? chosen_count : default_count;
}

void threads_set_count(int count) {
  chosen_count = count;
}

void threads_run(int64_t cost, void (*task)(void *context, worker self), void *context) {
  int count = cost < WORTH_WAKING ? 1 : threads_count();
  if (count == 1) {
    bool nested = in_task;
    in_task = true;
    task(context, (worker){0, 1});
    in_task = nested;
    return;
  }
  /* Always the whole team: libgomp allocates whenever the team's size changes. */
#pragma omp parallel num_threads(count)
  {
    float_mode saved = denormals_flush();
    in_task = true;
    task(context, (worker){omp_get_thread_num(), omp_get_num_threads()});
    in_task = false;
    denormals_restore(saved);
  }
}

void threads_barrier(worker self) {
  if (self.count > 1) {
#pragma omp barrier
  }
}
