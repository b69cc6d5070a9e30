#include "support.h"

#include "kernels/cpu_quota.h"

#include <fenv.h>
#include <float.h>
#include <ftw.h>
#include <limits.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ITEMS = 1000, HEAVY = 1 << 30 };

typedef struct {
  int visits[ITEMS];
  atomic_int workers, saw_all, nested_alone, flushed;
} tally;

static void count_nested(void *context, worker self) {
  ((tally *)context)->nested_alone += self.count == 1;
}

static void visit(void *context, worker self) {
  tally *t = context;
  span part = worker_share(self, ITEMS, 16);
  for (int64_t i = part.begin; i < part.end; i++)
    t->visits[i]++;
  t->workers++;
  threads_barrier(self);
  t->saw_all += t->workers == self.count;
  threads_run(HEAVY, count_nested, t);
  volatile float smallest = FLT_MIN;
  t->flushed += smallest / 4 == 0;
}

static void shares_work_once_among_the_threads_that_were_set(void **state) {
  (void)state;
  for (int count = 1; count <= 4; count++) {
    tally t = {0};
    threads_set_count(count);
    threads_run(HEAVY, visit, &t);
    for (int i = 0; i < ITEMS; i++)
      assert_int_equal(t.visits[i], 1);
    assert_int_equal(t.saw_all, count);
    assert_int_equal(t.nested_alone, count);
    assert_int_equal(t.flushed, count);
  }
}

static void leaves_the_floating_point_state_as_found(void **state) {
  (void)state;
  tally t = {0};
  fesetround(FE_UPWARD);
  feclearexcept(FE_ALL_EXCEPT);
  threads_run(HEAVY, visit, &t);
  assert_int_equal(fetestexcept(FE_ALL_EXCEPT), 0);
  volatile float smallest = FLT_MIN, one = 1;
  assert_true(smallest / 4 > 0 && one + smallest > 1);
  fesetround(FE_TONEAREST);
}

static void *count_on_one_cpu(void *count) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  *(int *)count = sched_setaffinity(0, sizeof one, &one) == 0 ? threads_count() : 0;
  return NULL;
}

static void each_thread_follows_its_own_affinity(void **state) {
  (void)state;
  cpu_set_t allowed;
  pthread_t pinned;
  int count;
  unsetenv("OMP_NUM_THREADS");
  assert_int_equal(sched_getaffinity(0, sizeof allowed, &allowed), 0);
  assert_int_equal(threads_count(), min64(min64(CPU_COUNT(&allowed), cpu_quota("")), THREADS_MAX));
  assert_true(threads_start(&pinned, count_on_one_cpu, &count));
  pthread_join(pinned, NULL);
  assert_int_equal(count, 1);
}

static void note_clock(void *clock, worker self) {
  if (self.index == 1)
    pthread_getcpuclockid(pthread_self(), clock);
}

/* A helper that spins or polls never passes; one that sleeps does, however slow the machine. */
static void an_idle_helper_uses_no_cpu(void **state) {
  (void)state;
  enum { TRIES = 100, MICROSECONDS = 100000 };
  clockid_t clock;
  struct timespec before = {0}, after = {1};
  threads_set_count(2);
  threads_run(HEAVY, note_clock, &clock);
  for (int i = 0; i < TRIES && memcmp(&before, &after, sizeof after) != 0; i++) {
    assert_int_equal(clock_gettime(clock, &before), 0);
    usleep(MICROSECONDS);
    assert_int_equal(clock_gettime(clock, &after), 0);
  }
  assert_memory_equal(&before, &after, sizeof after);
}

static void put(const char *root, const char *name, const char *text) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/%s", root, name);
  for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
    *slash = '\0';
    mkdir(path, S_IRWXU);
  }
  FILE *file = fopen(path, "w");
  assert_non_null(file);
  fputs(text, file);
  fclose(file);
}

static int remove_entry(const char *path, const struct stat *about, int type, struct FTW *place) {
  (void)about, (void)type, (void)place;
  return remove(path);
}

static void follows_the_tightest_cgroup_quota(void **state) {
  (void)state;
  char root[] = P_tmpdir "/moonlet-cgroup-XXXXXX";
  assert_non_null(mkdtemp(root));
  assert_int_equal(cpu_quota(root), INT_MAX);
  put(root, "proc/self/cgroup", "0::/pod/job\n");
  put(root, "sys/fs/cgroup/pod/job/cpu.max", "max 100000\n");
  assert_int_equal(cpu_quota(root), INT_MAX);
  put(root, "sys/fs/cgroup/pod/cpu.max", "200000 100000\n");
  assert_int_equal(cpu_quota(root), 2);
  put(root, "sys/fs/cgroup/pod/job/cpu.max", "400000 100000\n");
  assert_int_equal(cpu_quota(root), 2);
  put(root, "sys/fs/cgroup/pod/job/cpu.max", "5000 100000\n");
  assert_int_equal(cpu_quota(root), 1);

  put(root, "proc/self/cgroup", "5:memory:/job\n4:cpu,cpuacct:/job\n");
  put(root, "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "250000\n");
  put(root, "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  assert_int_equal(cpu_quota(root), 3);
  put(root, "sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us", "-1\n");
  put(root, "sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_period_us", "50000\n");
  assert_int_equal(cpu_quota(root), 3);
  put(root, "sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us", "100000\n");
  assert_int_equal(cpu_quota(root), 2);
  nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_thread_follows_its_own_affinity),
      cmocka_unit_test(an_idle_helper_uses_no_cpu),
      cmocka_unit_test(shares_work_once_among_the_threads_that_were_set),
      cmocka_unit_test(leaves_the_floating_point_state_as_found),
      cmocka_unit_test(follows_the_tightest_cgroup_quota),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
