#include "base/ranks.h"

#include "base/list.h"
#include "base/meeting.h"
#include "kernels/cpu_quota.h"
#include "kernels/threads.h"
#include "moonlet/ranks.h"

#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

/* A program that a rank starts has mpirun's variables too, but is no rank. */
#define RANK_PROCESS "MOONLET_RANK_PROCESS"

enum { BYTES_AT_ONCE = 1 << 20 };

static transport others = {.count = 1};
static moonlet_error join_failure;

int ranks_self(void) {
  return others.rank;
}

int ranks_count(void) {
  return others.count;
}

const transport *ranks_transport(void) {
  return &others;
}

bool ranks_await(pending *collective, double seconds) {
  const double spinning = 0.005, dozing = 0.5;
  double start = moonlet_clock();
  for (others.test(collective); *collective; others.test(collective)) {
    double waited = moonlet_clock() - start;
    if (waited > seconds)
      return false;
    if (waited < spinning)
      sched_yield();
    else
      usleep(waited < dozing ? 50 : 2000);
  }
  return true;
}

void ranks_gather(const void *own, void *all, int bytes) {
  pending gathering = others.begin_gather(own, all, bytes);
  ranks_await(&gathering, INFINITY);
}

void ranks_sum_floats(float *values, int64_t count) {
  const int64_t at_once = BYTES_AT_ONCE / sizeof(float);
  for (int64_t done = 0; done < count; done += at_once)
    others.sum(values + done, (int)min64(at_once, count - done), SUM_FLOATS);
}

void ranks_broadcast(void *data, int64_t bytes) {
  for (int64_t done = 0; done < bytes; done += BYTES_AT_ONCE)
    others.broadcast((char *)data + done, (int)min64(BYTES_AT_ONCE, bytes - done), 0);
}

/* Unless told otherwise, mpirun binds each of one or two ranks to a single core. That stays
 * if it is their share: left to the system, two that wake together may sit on one core. */
static void undo_default_binding(void) {
  static const char *const choices[] = {
      "OMPI_MCA_hwloc_base_binding_policy", "OMPI_MCA_hwloc_base_cpu_list",
      "OMPI_MCA_hwloc_base_cpu_set", "OMPI_MCA_rmaps_base_mapping_policy",
      "OMPI_MCA_orte_rankfile"};
  bool by_default = !others.hosted && others.count <= 2;
  for (size_t i = 0; i < sizeof choices / sizeof *choices; i++)
    by_default &= !getenv(choices[i]);
  const char *neighbours = getenv("OMPI_COMM_WORLD_LOCAL_SIZE");
  cpu_set_t own, launcher;
  if (by_default && neighbours && sched_getaffinity(0, sizeof own, &own) == 0 &&
      sched_getaffinity(getppid(), sizeof launcher, &launcher) == 0 &&
      CPU_COUNT(&launcher) >= (CPU_COUNT(&own) + 1) * strtol(neighbours, NULL, 10))
    sched_setaffinity(0, sizeof launcher, &launcher);
}

typedef struct {
  char machine[HOST_NAME_MAX + 1];
  cpu_set_t cores;
} seat;

static moonlet_status share_cores(moonlet_error *error) {
  seat own = {0}, *all = NEW_ARRAY(seat, others.count);
  if (!all)
    return out_of_memory(error);
  undo_default_binding();
  gethostname(own.machine, sizeof own.machine - 1);
  sched_getaffinity(0, sizeof own.cores, &own.cores);
  ranks_gather(&own, all, sizeof own);
  int on_machine = 1, on_cores = 1;
  for (int rank = 0; rank < others.count; rank++)
    if (rank != others.rank && !strcmp(all[rank].machine, own.machine)) {
      on_machine++;
      on_cores += CPU_EQUAL(&all[rank].cores, &own.cores);
    }
  free(all);
  int64_t share = min64(CPU_COUNT(&own.cores) / on_cores, cpu_quota("") / on_machine);
  if (!getenv("OMP_NUM_THREADS"))
    threads_set_count((int)max64(1, min64(share, THREADS_MAX)));
  return MOONLET_OK;
}

static void become_alone(void) {
  others = (transport){.count = 1};
}

static void leave(void) {
  if (others.count > 1)
    meeting_leave();
  others.count = 1;
}

static void join(void) {
  char process[24];
  const char *rank_process = getenv(RANK_PROCESS);
  snprintf(process, sizeof process, "%d", (int)getpid());
  if (!getenv("OMPI_COMM_WORLD_SIZE") || (rank_process && strcmp(rank_process, process) != 0))
    return;
  setenv(RANK_PROCESS, process, true);
  moonlet_error error;
  if (open_mpi_start(leave, &others, &error) || meeting_prepare(&error) || share_cores(&error)) {
    join_failure = error;
    become_alone();
  }
  pthread_atfork(NULL, NULL, become_alone);
}

moonlet_status ranks_join(moonlet_error *error) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, join);
  return join_failure.status ? error_adopt(error, &join_failure) : MOONLET_OK;
}

/* A failure to join shows at the first call that can fail. */
int moonlet_rank(void) {
  ranks_join(&(moonlet_error){0});
  return others.rank;
}

int moonlet_rank_count(void) {
  ranks_join(&(moonlet_error){0});
  return others.count;
}
