#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

void file_error_set(moonlet_error *error, const char *path, const char *action) {
  error_set(error, MOONLET_IO, "%.700s: cannot %s: %s", path, action,
            errno == ENOMEM ? "out of memory" : strerror(errno));
}

static moonlet_status path_too_long(const char *path, moonlet_error *error) {
  return invalid(error, "%.100s...: the path is too long", path);
}

moonlet_status path_join(char path[PATH_MAX], const char *folder, const char *name,
                         moonlet_error *error) {
  const char *slash = folder[0] && folder[strlen(folder) - 1] != '/' ? "/" : "";
  if (snprintf(path, PATH_MAX, "%s%s%s", folder, slash, name) >= PATH_MAX)
    return path_too_long(folder, error);
  return MOONLET_OK;
}

static const char *last_name(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

static moonlet_status expect_regular(const char *path, const struct stat *about,
                                     moonlet_error *error) {
  if (S_ISREG(about->st_mode))
    return MOONLET_OK;
  return fail(error, MOONLET_IO, "%s: it is %s", path,
              S_ISDIR(about->st_mode) ? "a folder, not a file" : "not a regular file");
}

/* Whether `path` lies in `under` of the folder that the first `length` bytes of `root` name. */
static bool lies_in(const char *path, const char *root, size_t length, const char *under) {
  return !strncmp(path, root, length) && !strncmp(path + length, under, strlen(under));
}

/* CACHE/models--NAME/snapshots/... holds links to blobs, of that model or of the whole cache. */
static bool is_cached_blob(const char *target, const char *folder) {
  for (const char *model = folder; (model = strstr(model, "/models--")); model++) {
    const char *end = strchrnul(model + 1, '/');
    if (lies_in(end, "", 0, "/snapshots/") &&
        (lies_in(target, folder, (size_t)(end - folder), "/blobs/") ||
         lies_in(target, folder, (size_t)(model - folder), "/blobs/")))
      return true;
  }
  return false;
}

moonlet_status path_within(char path[PATH_MAX], const char *folder, const char *name,
                           moonlet_error *error) {
  TRY(path_join(path, folder, name, error));
  struct stat about;
  if (stat(path, &about) != 0)
    return MOONLET_OK; /* whoever opens it will say why */
  char root[PATH_MAX], target[PATH_MAX];
  if (!realpath(folder, root) || !realpath(path, target))
    return fail_file(error, path, "open");
  if (!lies_in(target, root, root[1] ? strlen(root) : 0, "/") && !is_cached_blob(target, root))
    return bad_file(error,
                    "%s: it leads out of its folder, where a model's files must lie; `cp -rL` "
                    "makes a copy without symbolic links",
                    path);
  return expect_regular(path, &about, error);
}

moonlet_status input_file_open(const char *path, input_file *file, moonlet_error *error) {
  /* Without O_NONBLOCK, opening a pipe would wait for a writer. */
  *file = (input_file){path, open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  struct stat about;
  moonlet_status status = file->descriptor < 0 || fstat(file->descriptor, &about)
                              ? fail_file(error, path, "open")
                              : expect_regular(path, &about, error);
  if (status == MOONLET_OK)
    file->size = about.st_size;
  else
    input_file_close(file);
  return status;
}

moonlet_status input_file_read(const input_file *file, int64_t offset, void *to, int64_t size,
                               moonlet_error *error) {
  for (int64_t done = 0; done < size;) {
    ssize_t got = pread(file->descriptor, (char *)to + done, (size_t)(size - done), offset + done);
    if (got == 0)
      return bad_file(error, "%s: the file is cut off", file->path);
    if (got < 0 && errno != EINTR)
      return fail_file(error, file->path, "read");
    done += got < 0 ? 0 : got;
  }
  return MOONLET_OK;
}

moonlet_status input_file_text(const input_file *file, int64_t offset, int64_t size, char **text,
                               moonlet_error *error) {
  *text = calloc((size_t)size + 1, 1);
  if (!*text)
    return out_of_memory(error);
  moonlet_status status = input_file_read(file, offset, *text, size, error);
  if (status != MOONLET_OK) {
    free(*text);
    *text = NULL;
  }
  return status;
}

moonlet_status file_read_whole(const char *path, int64_t largest, char **text, size_t *size,
                               moonlet_error *error) {
  input_file file;
  TRY(input_file_open(path, &file, error));
  *size = (size_t)file.size;
  moonlet_status status = file.size > largest
                              ? bad_file(error, "%s: it takes %s, but the limit is %s", path,
                                         BYTES_TEXT(file.size), BYTES_TEXT(largest))
                              : input_file_text(&file, 0, file.size, text, error);
  input_file_close(&file);
  return status;
}

void input_file_close(input_file *file) {
  if (file->descriptor >= 0)
    close(file->descriptor);
  file->descriptor = -1;
}

/* Makes a new or renamed entry last. Some file systems cannot, and say EINVAL. */
static moonlet_status sync_folder_of(const char *path, moonlet_error *error) {
  char folder[PATH_MAX];
  snprintf(folder, sizeof folder, "%.*s.", (int)(last_name(path) - path), path);
  int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0)
    return errno == EACCES ? MOONLET_OK : fail_file(error, path, "sync its folder");
  moonlet_status status =
      fsync(descriptor) && errno != EINVAL ? fail_file(error, path, "sync its folder") : MOONLET_OK;
  close(descriptor);
  return status;
}

moonlet_status folder_make(const char *path, moonlet_error *error) {
  char part[PATH_MAX];
  size_t length = strlen(path);
  if (!length)
    return invalid(error, "the folder's name is empty");
  if (length >= PATH_MAX)
    return path_too_long(path, error);
  for (size_t end = 1; end <= length; end++) {
    if (path[end] && path[end] != '/')
      continue;
    snprintf(part, sizeof part, "%.*s", (int)end, path);
    if (mkdir(part, 0777) == 0)
      TRY(sync_folder_of(part, error));
    else if (errno != EEXIST)
      return fail_file(error, part, "make the folder");
  }
  return MOONLET_OK;
}

/* A file system without locks still gets whole files; only writers cannot take turns there. */
static void wait_for_lock(int descriptor, int kind) {
  while (flock(descriptor, kind) && errno == EINTR)
    continue;
}

moonlet_status folder_lock(const char *path, bool exclusive, int *descriptor,
                           moonlet_error *error) {
  *descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (*descriptor < 0)
    return fail_file(error, path, "open the folder");
  wait_for_lock(*descriptor, exclusive ? LOCK_EX : LOCK_SH);
  return MOONLET_OK;
}

static bool still_named(int descriptor, const char *path) {
  struct stat held, named;
  return !fstat(descriptor, &held) && !lstat(path, &named) && held.st_ino == named.st_ino &&
         held.st_dev == named.st_dev;
}

static _Thread_local atomic_file *latest_open;

/* A callback of one write may start another, which would wait for it for ever. */
static bool is_being_written_here(const char *aside) {
  for (const atomic_file *open = latest_open; open; open = open->earlier)
    if (still_named(open->descriptor, aside))
      return true;
  return false;
}

/* Whoever holds the lock on the file of that name owns it, so one that exists unlocked is stale. */
static moonlet_status claim_aside(atomic_file *file, mode_t mode, moonlet_error *error) {
  for (;;) {
    int descriptor = open(file->aside, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    bool made = descriptor >= 0;
    if (!made && errno != EEXIST)
      return fail_file(error, file->target, "write");
    if (!made)
      descriptor = open(file->aside, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0 && errno == ENOENT)
      continue;
    if (descriptor < 0)
      return fail_file(error, file->aside, "remove");
    wait_for_lock(descriptor, LOCK_EX);
    bool owned = still_named(descriptor, file->aside);
    if (owned && made) {
      file->descriptor = descriptor;
      file->flushed = 0;
      return MOONLET_OK;
    }
    moonlet_status status =
        owned && unlink(file->aside) ? fail_file(error, file->aside, "remove") : MOONLET_OK;
    close(descriptor);
    TRY(status);
  }
}

moonlet_status atomic_file_open(const char *path, atomic_file *file, moonlet_error *error) {
  if (!path[0])
    return invalid(error, "the path is empty");
  struct stat old;
  bool exists = stat(path, &old) == 0;
  if (exists) {
    TRY(expect_regular(path, &old, error));
    if (access(path, W_OK))
      return fail_file(error, path, "write");
  }
  struct stat link;
  /* A link stays a link: what it leads to is replaced. */
  if (!(exists && !lstat(path, &link) && S_ISLNK(link.st_mode) && realpath(path, file->target)))
    TRY(path_join(file->target, "", path, error));
  const char *name = last_name(file->target);
  if (snprintf(file->aside, PATH_MAX, "%.*s.%.200s.moonlet-tmp", (int)(name - file->target),
               file->target, name) >= PATH_MAX)
    return path_too_long(path, error);
  mode_t mode = exists ? old.st_mode & 0777 : 0666;
  if (is_being_written_here(file->aside))
    return invalid(error, "%s: it is being written by the call that this one is inside of", path);
  TRY(claim_aside(file, mode, error));
  file->earlier = latest_open;
  latest_open = file;
  if (exists)
    fchmod(file->descriptor, mode); /* past the umask, where the file system has modes */
  return MOONLET_OK;
}

/* Lets the disk work while the rest is prepared, so that the final sync has little left to do. */
static void start_flushing(atomic_file *file, int64_t written) {
  enum { STRIDE = 2 << 20 };
  int64_t end = written / STRIDE * STRIDE;
  if (end > file->flushed) {
    sync_file_range(file->descriptor, file->flushed, end - file->flushed, SYNC_FILE_RANGE_WRITE);
    file->flushed = end;
  }
}

moonlet_status atomic_file_write(atomic_file *file, int64_t offset, const void *from, int64_t size,
                                 moonlet_error *error) {
  for (int64_t done = 0; done < size;) {
    ssize_t put =
        pwrite(file->descriptor, (const char *)from + done, (size_t)(size - done), offset + done);
    if (put < 0 && errno != EINTR)
      return fail_file(error, file->target, "write");
    done += put < 0 ? 0 : put;
  }
  start_flushing(file, offset + size);
  return MOONLET_OK;
}

moonlet_status atomic_file_close(atomic_file *file, moonlet_status status, moonlet_error *error) {
  atomic_file **link = &latest_open;
  while (*link != file)
    link = &(*link)->earlier;
  *link = file->earlier;
  if (status == MOONLET_OK && (fsync(file->descriptor) || rename(file->aside, file->target)))
    status = fail_file(error, file->target, "write");
  if (status != MOONLET_OK)
    unlink(file->aside);
  close(file->descriptor);
  return status == MOONLET_OK ? sync_folder_of(file->target, error) : status;
}
