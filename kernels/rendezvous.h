/* How threads wait for each other. Spinning is fastest while each has a core of its own, and a
 * disaster when two share one, so a team that notices late arrivals sleeps sooner for a while. */
#ifndef KERNELS_RENDEZVOUS_H
#define KERNELS_RENDEZVOUS_H

#include "kernels/integers.h"

#include <pthread.h>
#include <stdatomic.h>

/* What a team shares. Times are monotonic nanoseconds. */
typedef struct {
  pthread_mutex_t lock;
  _Atomic int64_t last_late, late_times, crowded_until;
} waiting_room;

/* Something that happens again and again, each time that a number of signals have come. Give it a
 * cache line of its own. */
typedef struct {
  _Atomic int64_t signals, happened_at;
  atomic_int sleepers;
  pthread_cond_t wake;
} event;

#define WAITING_ROOM_INITIALIZER                                                                   \
  { .lock = PTHREAD_MUTEX_INITIALIZER }
#define EVENT_INITIALIZER                                                                          \
  { .wake = PTHREAD_COND_INITIALIZER }

/* Gives the count of signals at which it happens, which is the next multiple of `needed`. */
int64_t event_signal(waiting_room *room, event *e, int needed);
void event_await(waiting_room *room, event *e, int64_t signals);

#endif
