#include "exec/mover.h"

#include "kernels/threads.h"

#include <unistd.h>

struct mover {
  pthread_t thread;
  pid_t process; /* a forked child has the struct, but not the thread */
  pthread_mutex_t lock;
  pthread_cond_t has_work, has_done;
  transfer_list list;
  int allowed, done;
  bool cancelled, closing;
  moonlet_error failure;
};

static moonlet_status carry_out(const transfer_list *list, int index, moonlet_error *error) {
  const plan_transfer *t = &list->transfers[index];
  void *address = list->addresses[index];
  if (t->parameter)
    return t->writes ? parameter_store(t->parameter, address, error)
                     : parameter_fetch(t->parameter, address, error);
  return t->writes ? swap_write(list->swap, t->file_offset, address, t->bytes, error)
                   : swap_read(list->swap, t->file_offset, address, t->bytes, error);
}

static void *work(void *context) {
  mover *m = context;
  threads_set_count(1);
  pthread_mutex_lock(&m->lock);
  while (!m->closing) {
    if (m->done == m->allowed) {
      pthread_cond_wait(&m->has_work, &m->lock);
      continue;
    }
    const plan_transfer *next = &m->list.transfers[m->done];
    if (!m->cancelled || (next->writes && next->parameter)) {
      moonlet_error error;
      pthread_mutex_unlock(&m->lock);
      moonlet_status status = carry_out(&m->list, m->done, &error);
      pthread_mutex_lock(&m->lock);
      if (status != MOONLET_OK && !m->cancelled)
        m->failure = error;
      m->cancelled |= status != MOONLET_OK;
    }
    m->done++;
    pthread_cond_signal(&m->has_done);
  }
  pthread_mutex_unlock(&m->lock);
  return NULL;
}

static moonlet_status start_thread(mover *m, moonlet_error *error) {
  *m = (mover){.lock = PTHREAD_MUTEX_INITIALIZER,
               .has_work = PTHREAD_COND_INITIALIZER,
               .has_done = PTHREAD_COND_INITIALIZER};
  if (!threads_start(&m->thread, work, m))
    return fail(error, MOONLET_NO_MEMORY, "cannot start the thread that swaps");
  m->process = getpid();
  return MOONLET_OK;
}

moonlet_status mover_new(mover **made, moonlet_error *error) {
  return (*made = calloc(1, sizeof **made)) ? MOONLET_OK : out_of_memory(error);
}

static bool has_thread(const mover *m) {
  return m && m->process == getpid();
}

void mover_cancel(mover *m) {
  if (!has_thread(m))
    return;
  pthread_mutex_lock(&m->lock);
  m->cancelled = true;
  while (m->done < m->allowed)
    pthread_cond_wait(&m->has_done, &m->lock);
  pthread_mutex_unlock(&m->lock);
}

void mover_free(mover *m) {
  if (has_thread(m)) {
    mover_cancel(m);
    pthread_mutex_lock(&m->lock);
    m->closing = true;
    pthread_cond_signal(&m->has_work);
    pthread_mutex_unlock(&m->lock);
    pthread_join(m->thread, NULL);
  }
  free(m);
}

moonlet_status mover_begin(mover *m, transfer_list list, moonlet_error *error) {
  if (!has_thread(m))
    TRY(start_thread(m, error));
  mover_cancel(m);
  pthread_mutex_lock(&m->lock);
  m->list = list;
  m->allowed = m->done = 0;
  m->cancelled = false;
  m->failure.status = MOONLET_OK;
  pthread_mutex_unlock(&m->lock);
  return MOONLET_OK;
}

moonlet_status mover_advance(mover *m, int allowed, int needed, moonlet_error *error) {
  pthread_mutex_lock(&m->lock);
  if (allowed > m->allowed) {
    m->allowed = allowed;
    pthread_cond_signal(&m->has_work);
  }
  while (m->done < needed)
    pthread_cond_wait(&m->has_done, &m->lock);
  moonlet_status status = m->failure.status;
  if (status != MOONLET_OK)
    error_adopt(error, &m->failure);
  pthread_mutex_unlock(&m->lock);
  return status;
}
