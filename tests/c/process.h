/* What the process holds. */
#ifndef TESTS_PROCESS_H
#define TESTS_PROCESS_H

#include <dirent.h>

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

#endif
