#include "kernels/rendezvous.h"

#include <stdbool.h>
#include <time.h>

enum {
  MICROSECOND = 1000,
  MILLISECOND = 1000 * MICROSECOND,
  SPIN = 2 * MILLISECOND,
  CROWDED_SPIN = 3 * MICROSECOND,
  LATE = MILLISECOND,
  LATE_AGAIN_WITHIN = 15 * MILLISECOND,
  /* Two threads that merely woke on one core must spin long enough for the system to part them. */
  LATE_TIMES_IN_A_CROWD = 12,
  CROWDED_FOR = 400 * MILLISECOND,
  LOOKS_BETWEEN_CLOCKS = 32,
};

static int64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000 * (int64_t)MILLISECOND + time.tv_nsec;
}

static void relax(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

int64_t event_signal(waiting_room *room, event *e, int needed) {
  atomic_store_explicit(&e->happened_at, now(), memory_order_relaxed);
  int64_t signals = ++e->signals, enough = round_up(signals, needed);
  if (signals < enough || e->sleepers == 0)
    return enough;
  pthread_mutex_lock(&room->lock);
  pthread_mutex_unlock(&room->lock); /* whoever saw the old count is asleep by now */
  pthread_cond_broadcast(&e->wake);
  return enough;
}

static bool spin(const waiting_room *room, const event *e, int64_t signals) {
  int64_t start = now(), end = start + (start < room->crowded_until ? CROWDED_SPIN : SPIN);
  do {
    for (int look = 0; look < LOOKS_BETWEEN_CLOCKS; look++) {
      if (e->signals >= signals)
        return true;
      relax();
    }
  } while (now() < end);
  return false;
}

static void note_lateness(waiting_room *room, const event *e) {
  int64_t time = now();
  if (time - atomic_load_explicit(&e->happened_at, memory_order_relaxed) < LATE)
    return;
  room->late_times = time - room->last_late < LATE_AGAIN_WITHIN ? room->late_times + 1 : 1;
  if (room->late_times >= LATE_TIMES_IN_A_CROWD)
    room->crowded_until = time + CROWDED_FOR;
  room->last_late = time;
}

void event_await(waiting_room *room, event *e, int64_t signals) {
  if (!spin(room, e, signals)) {
    pthread_mutex_lock(&room->lock);
    e->sleepers++;
    while (e->signals < signals)
      pthread_cond_wait(&e->wake, &room->lock);
    e->sleepers--;
    pthread_mutex_unlock(&room->lock);
  }
  note_lateness(room, e);
}
