#include "kernels/cpu_quota.h"

#include "kernels/integers.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LINE_SIZE = 1024 };

/* Reads up to two numbers; a word such as "max" reads as 0. */
static void read_numbers(const char *folder, const char *name, int64_t numbers[2]) {
  char path[PATH_MAX], line[LINE_SIZE] = "";
  numbers[0] = numbers[1] = 0;
  if (snprintf(path, sizeof path, "%s/%s", folder, name) >= (int)sizeof path)
    return;
  FILE *file = fopen(path, "re");
  if (!file)
    return;
  if (fgets(line, sizeof line, file)) {
    char *rest;
    numbers[0] = strtoll(line, &rest, 10);
    numbers[1] = strtoll(rest, NULL, 10);
  }
  fclose(file);
}

static int64_t folder_quota(const char *folder) {
  int64_t quota[2], period[2];
  read_numbers(folder, "cpu.max", quota);
  if (quota[0] <= 0) {
    read_numbers(folder, "cpu.cfs_quota_us", quota);
    read_numbers(folder, "cpu.cfs_period_us", period);
    quota[1] = period[0];
  }
  return quota[0] > 0 && quota[1] > 0 ? ceil_div(quota[0], quota[1]) : INT_MAX;
}

/* A quota on any ancestor binds too. */
static int64_t group_quota(const char *root, const char *controllers, char *group) {
  int64_t least = INT_MAX;
  for (;;) {
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/sys/fs/cgroup/%s%s", root, controllers, group);
    least = min64(least, folder_quota(folder));
    char *slash = strrchr(group, '/');
    if (!slash)
      return least;
    *slash = '\0';
  }
}

int cpu_quota(const char *root) {
  char path[PATH_MAX], line[LINE_SIZE];
  snprintf(path, sizeof path, "%s/proc/self/cgroup", root);
  FILE *file = fopen(path, "re");
  if (!file)
    return INT_MAX;
  int64_t least = INT_MAX;
  while (fgets(line, sizeof line, file)) { /* id:controllers:path */
    char *rest = line;
    strsep(&rest, ":");
    const char *controllers = strsep(&rest, ":");
    if (rest && (!*controllers || strstr(controllers, "cpu")))
      least = min64(least, group_quota(root, controllers, strsep(&rest, "\n")));
  }
  fclose(file);
  return (int)least;
}
