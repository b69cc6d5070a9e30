/* The one pool of threads. */
#ifndef KERNELS_THREADS_H
#define KERNELS_THREADS_H

#include "kernels/integers.h"

#include <pthread.h>
#include <stdbool.h>

enum { THREADS_MAX = 256 };

/* The calling thread's setting; at first, what affinity and the cgroup quota allow.
 * Inside a task it is 1, so a threaded kernel called from there runs in place. */
int threads_count(void);
void threads_set_count(int count);

typedef struct {
  int index, count;
} worker;

typedef struct {
  int64_t begin, end;
} span;

/* Runs `task` once on each thread, or on the caller alone when `cost` would not repay waking
 * the others. `cost` estimates the whole job in floats streamed through one core (about 0.1 ns,
 * or 8 flops, each). `self.count` may be anything from 1 to threads_count(). */
void threads_run(int64_t cost, void (*task)(void *context, worker self), void *context);
/* Waits for the other workers of this task. */
void threads_barrier(worker self);

/* Starts a thread that takes no signals, which are for the host's own. False if refused. */
bool threads_start(pthread_t *thread, void *(*work)(void *context), void *context);

/* This worker's even share of `total` items, cut at multiples of `grain`. */
static inline span worker_share(worker self, int64_t total, int64_t grain) {
  int64_t grains = ceil_div(total, grain);
  return (span){min64(total, grains * self.index / self.count * grain),
                min64(total, grains * (self.index + 1) / self.count * grain)};
}

#endif
