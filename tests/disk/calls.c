#undef _FORTIFY_SOURCE /* which would define `open` itself */
#include "calls.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Thread_local FILE *watcher;
static long calls_left;
static fault planned;

void calls_watch(FILE *log, long at, fault kind) {
  watcher = log;
  calls_left = at;
  planned = kind;
}

long calls_unwatch(void) {
  watcher = NULL;
  return calls_left;
}

static bool is_due(void) {
  return watcher && --calls_left == 0;
}

static int meet_fault(void) {
  if (planned == FAULT_DEATH)
    raise(SIGKILL);
  errno = planned == FAULT_FULL ? ENOSPC : EIO;
  return -1;
}

static bool breaks(void) {
  return is_due() && planned != FAULT_SHORT && meet_fault();
}

static void put(const void *bytes, size_t size) {
  fwrite(&size, sizeof size, 1, watcher);
  fwrite(bytes, 1, size, watcher);
}

static void record(const char *call, const char *path, const void *data, size_t size,
                   off_t offset) {
  if (!watcher)
    return;
  put(call, strlen(call));
  put(path, strlen(path));
  put(data, size);
  put(&offset, sizeof offset);
}

static int recorded(long result, const char *call, const char *path, const char *new_path) {
  if (result >= 0)
    record(call, path, new_path, strlen(new_path), 0);
  return (int)result;
}

static char *path_of(int descriptor, char path[PATH_MAX]) {
  char link[32];
  snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
  ssize_t length = watcher ? readlink(link, path, PATH_MAX - 1) : 0;
  path[length < 0 ? 0 : length] = 0;
  return path;
}

int open(const char *path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  const char *call = flags & O_CREAT ? "create" : "open";
  return breaks() ? -1 : recorded(syscall(SYS_openat, AT_FDCWD, path, flags, mode), call, path, "");
}

int mkdir(const char *path, mode_t mode) {
  return breaks() ? -1 : recorded(mkdirat(AT_FDCWD, path, mode), "mkdir", path, "");
}

ssize_t pwrite(int descriptor, const void *from, size_t size, off_t offset) {
  char path[PATH_MAX];
  bool due = is_due();
  if (watcher && calls_left <= 0 && (planned == FAULT_FULL || (due && planned == FAULT_IO)))
    return meet_fault();
  ssize_t written = syscall(SYS_pwrite64, descriptor, from, due ? (size + 1) / 2 : size, offset);
  if (due && planned == FAULT_DEATH)
    meet_fault();
  if (written >= 0)
    record("write", path_of(descriptor, path), from, (size_t)written, offset);
  return written;
}

/* Only a power cut could tell that nothing is synced, and those are worked out from the log. */
int fsync(int descriptor) {
  char path[PATH_MAX];
  return breaks() ? -1 : recorded(0, "sync", path_of(descriptor, path), "");
}

int rename(const char *from, const char *to) {
  return breaks() ? -1 : recorded(renameat(AT_FDCWD, from, AT_FDCWD, to), "rename", from, to);
}

int unlinkat(int folder, const char *name, int flags) {
  char start[PATH_MAX], path[2 * PATH_MAX];
  bool whole = folder == AT_FDCWD;
  snprintf(path, sizeof path, "%s%s%s", whole ? "" : path_of(folder, start), whole ? "" : "/",
           name);
  return breaks() ? -1 : recorded(syscall(SYS_unlinkat, folder, name, flags), "unlink", path, "");
}

int unlink(const char *path) {
  return unlinkat(AT_FDCWD, path, 0);
}

int remove(const char *path) {
  return unlink(path);
}

/* As on Linux, the descriptor is gone even if this fails. */
int close(int descriptor) {
  long result = syscall(SYS_close, descriptor);
  return breaks() ? -1 : recorded(result, "close", "", "");
}
