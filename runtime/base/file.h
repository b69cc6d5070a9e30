/* Reading files, and replacing them whole. Every error starts with the path. */
#ifndef BASE_FILE_H
#define BASE_FILE_H

#include "base/error.h"

#include <limits.h>

/* From errno: "<path>: cannot <action>: <reason>". */
void file_error_set(moonlet_error *error, const char *path, const char *action);
#define fail_file(error, path, action) (file_error_set(error, path, action), MOONLET_IO)
#define bad_file(error, ...) fail(error, MOONLET_BAD_FILE, __VA_ARGS__)

moonlet_status path_join(char path[PATH_MAX], const char *folder, const char *name,
                         moonlet_error *error);
/* The same, for a file of a model's folder, which is checked as by moonlet_check_within. */
moonlet_status path_within(char path[PATH_MAX], const char *folder, const char *name,
                           moonlet_error *error);

typedef struct {
  const char *path; /* the caller's */
  int descriptor;
  int64_t size;
} input_file;

/* Refuses anything but a regular file. */
moonlet_status input_file_open(const char *path, input_file *file, moonlet_error *error);
moonlet_status input_file_read(const input_file *file, int64_t offset, void *to, int64_t size,
                               moonlet_error *error);
/* A copy with a 0 after it, which the caller frees. */
moonlet_status input_file_text(const input_file *file, int64_t offset, int64_t size, char **text,
                               moonlet_error *error);
void input_file_close(input_file *file);
/* All of a file of at most `largest` bytes, as input_file_text gives it. */
moonlet_status file_read_whole(const char *path, int64_t largest, char **text, size_t *size,
                               moonlet_error *error);

/* Makes it and its missing parents, durably. */
moonlet_status folder_make(const char *path, moonlet_error *error);
/* Waits for a lock that lasts until the descriptor is closed. */
moonlet_status folder_lock(const char *path, bool exclusive, int *descriptor, moonlet_error *error);

/* Written beside its target under a hidden name, which is the same each time, so what a crash
 * leaves behind goes with the next write. Two writers of one target take turns. It must not
 * move while it is open, and the thread that opens it closes it. */
typedef struct atomic_file {
  char target[PATH_MAX], aside[PATH_MAX];
  int descriptor;
  int64_t flushed;             /* the disk has been asked for everything before this */
  struct atomic_file *earlier; /* that this thread has open */
} atomic_file;

moonlet_status atomic_file_open(const char *path, atomic_file *file, moonlet_error *error);
moonlet_status atomic_file_write(atomic_file *file, int64_t offset, const void *from, int64_t size,
                                 moonlet_error *error);
/* If `status` is MOONLET_OK, puts the file in its target's place, durably; else discards it.
 * The target may be changed to another name in its folder before this. */
moonlet_status atomic_file_close(atomic_file *file, moonlet_status status, moonlet_error *error);

#endif
