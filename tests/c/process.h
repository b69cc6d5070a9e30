/* What a process holds, and what its threads are doing. */
#ifndef TESTS_PROCESS_H
#define TESTS_PROCESS_H

#include <dirent.h>
#include <glob.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Such as those of /proc/self/fd. */
static inline int count_entries(const char *path) {
  DIR *folder = opendir(path);
  int count = 0;
  for (const struct dirent *entry; folder && (entry = readdir(folder));)
    count += entry->d_name[0] != '.';
  if (folder)
    closedir(folder);
  return count;
}

/* `path` is the file `stat` of a process or thread. */
static inline bool is_asleep(const char *path) {
  char line[256];
  FILE *file = fopen(path, "r");
  bool asleep = file && fgets(line, sizeof line, file) && strstr(line, ") S ");
  if (file)
    fclose(file);
  return asleep;
}

static inline int count_threads_awake(void) {
  glob_t threads = {0};
  int count = 0;
  glob("/proc/self/task/*/stat", 0, NULL, &threads);
  for (size_t i = 0; i < threads.gl_pathc; i++)
    count += !is_asleep(threads.gl_pathv[i]);
  globfree(&threads);
  return count;
}

/* Unlike the C library's allocator, the sanitizer's stays locked in the child if another thread was
 * in it. */
static inline pid_t fork_among_threads(void) {
#ifdef __SANITIZE_ADDRESS__
  while (count_threads_awake() > 1)
    usleep(1000);
#endif
  return fork();
}

#endif
