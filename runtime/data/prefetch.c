#include "data/prefetch.h"

#include "kernels/threads.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

struct prefetcher {
  const moonlet_dataset *data;
  pid_t process; /* a forked child has the memory, but not the thread */
  pthread_t thread;
  sem_t asked, answered;
  const int64_t *ids; /* of the batch that is under way, or NULL; the thread ends on NULL */
  int64_t count;
  moonlet_batch batch;
  moonlet_status status;
};

static void wait_for(sem_t *signal) {
  while (sem_wait(signal) != 0) {
  }
}

static void *serve(void *context) {
  prefetcher *p = context;
  threads_set_count(1);
  for (wait_for(&p->asked); p->ids; wait_for(&p->asked)) {
    moonlet_error unused; /* a batch that fails is read again, by the caller */
    p->status = dataset_gather(p->data, p->ids, p->count, &p->batch, &unused);
    sem_post(&p->answered);
  }
  return NULL;
}

static moonlet_status start(prefetcher **ahead, const moonlet_dataset *data, int64_t size,
                            moonlet_error *error) {
  prefetcher *p = *ahead = calloc(1, sizeof *p);
  if (!p)
    return out_of_memory(error);
  p->data = data;
  sem_init(&p->asked, 0, 0);
  sem_init(&p->answered, 0, 0);
  TRY(dataset_batch_new(data, size, &p->batch, error));
  if (!threads_start(&p->thread, serve, p))
    return fail(error, MOONLET_NO_MEMORY, "cannot start the thread that reads data");
  p->process = getpid();
  return MOONLET_OK;
}

/* Gives the ids of the batch that is now ready, if any. */
static const int64_t *collect(prefetcher *p) {
  const int64_t *ids = p->ids;
  if (ids)
    wait_for(&p->answered);
  p->ids = NULL;
  return p->status == MOONLET_OK ? ids : NULL;
}

void prefetch_stop(prefetcher **ahead) {
  prefetcher *p = *ahead;
  if (!p)
    return;
  if (p->process == getpid()) {
    collect(p);
    sem_post(&p->asked);
    pthread_join(p->thread, NULL);
  }
  batch_clear(&p->batch);
  free(p);
  *ahead = NULL;
}

moonlet_status prefetch_gather(prefetcher **ahead, const moonlet_dataset *data, const int64_t *ids,
                               int64_t remaining, int64_t size, moonlet_batch *batch,
                               moonlet_error *error) {
  id_list now = {ids, min64(size, remaining)};
  id_list next = {ids + now.count, min64(size, remaining - now.count)};
  return prefetch_gather_before(ahead, data, now, next, size, batch, error);
}

moonlet_status prefetch_gather_before(prefetcher **ahead, const moonlet_dataset *data, id_list now,
                                      id_list next, int64_t size, moonlet_batch *batch,
                                      moonlet_error *error) {
  if (*ahead && (*ahead)->process != getpid())
    prefetch_stop(ahead);
  if (*ahead && collect(*ahead) == now.ids) {
    moonlet_batch used = *batch;
    *batch = (*ahead)->batch;
    (*ahead)->batch = used;
  } else {
    TRY(dataset_gather(data, now.ids, now.count, batch, error));
  }
  if (!data->streams || !next.count)
    return MOONLET_OK;
  if (!*ahead)
    TRY(start(ahead, data, size, error));
  (*ahead)->ids = next.ids;
  (*ahead)->count = next.count;
  sem_post(&(*ahead)->asked);
  return MOONLET_OK;
}
