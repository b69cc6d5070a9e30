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

/* Something that happens again and again. */
typedef struct {
  _Alignas(CACHE_LINE) atomic_uint count;
  atomic_int sleepers;
  _Atomic int64_t happened_at;
  pthread_cond_t wake;
} event;

#define WAITING_ROOM_INITIALIZER                                                                   \
  { .lock = PTHREAD_MUTEX_INITIALIZER }
#define EVENT_INITIALIZER                                                                          \
  { .wake = PTHREAD_COND_INITIALIZER }

void event_signal(waiting_room *room, event *e);
/* Returns once its count is no longer `seen`. */
void event_await(waiting_room *room, event *e, unsigned seen);

#endif
