#include "train/folder_copy.h"

#include "base/meeting.h"

#include <stdio.h>
#include <unistd.h>

enum { PIECE = 1 << 20 };

static moonlet_status agree(moonlet_status status, moonlet_error *error) {
  return ranks_agree(MEET_CHECKPOINT, status, error);
}

/* `to` is NULL on a rank that has the file. A failure to read or write stops no broadcast. */
static moonlet_status pass_on(const input_file *from, atomic_file *to, char *piece,
                              moonlet_error *error) {
  moonlet_status status = MOONLET_OK;
  int64_t size = from->size;
  ranks_broadcast(&size, sizeof size);
  for (int64_t done = 0, bytes; (bytes = min64(PIECE, size - done)); done += bytes) {
    if (ranks_self() == 0 && status == MOONLET_OK)
      status = input_file_read(from, done, piece, bytes, error);
    ranks_broadcast(piece, bytes);
    if (to && status == MOONLET_OK)
      status = atomic_file_write(to, done, piece, bytes, error);
  }
  return status;
}

static moonlet_status copy_file(const folder_copy *copy, const char *name, moonlet_error *error) {
  char path[PATH_MAX], *piece = malloc(PIECE);
  input_file from = {.descriptor = -1};
  atomic_file to;
  moonlet_status status = piece ? path_join(path, copy->path, name, error) : out_of_memory(error);
  if (status == MOONLET_OK && ranks_self() == 0)
    status = input_file_open(path, &from, error);
  if (status == MOONLET_OK && copy->is_temporary)
    status = atomic_file_open(path, &to, error);
  bool writes = status == MOONLET_OK && copy->is_temporary;
  if ((status = agree(status, error)) == MOONLET_OK)
    status = pass_on(&from, writes ? &to : NULL, piece, error);
  if (writes)
    status = atomic_file_close(&to, status, error);
  input_file_close(&from);
  free(piece);
  return agree(status, error);
}

static moonlet_status make_temporary(const char *folder, folder_copy *copy, moonlet_error *error) {
  TRY(folder_make(folder, error));
  TRY(path_join(copy->path, folder, ".from-rank-0-XXXXXX", error));
  copy->is_temporary = mkdtemp(copy->path) != NULL;
  return copy->is_temporary ? MOONLET_OK : fail_file(error, folder, "write");
}

static uint64_t checksum_in(const folder_format *format, const char *folder) {
  json_work j = {&(moonlet_error){0}};
  cJSON *root = folder_read(&j, format, folder);
  uint64_t checksum = j.status == MOONLET_OK ? json_checksum(root) : 0;
  cJSON_Delete(root);
  return checksum;
}

moonlet_status folder_share(const folder_format *format, const char *folder, const cJSON *found,
                            folder_copy *copy, moonlet_error *error) {
  const char *binary = cJSON_GetStringValue(json_find(json_find(found, "binary"), "file"));
  snprintf(copy->binary, sizeof copy->binary, "%s", binary ? binary : "");
  ranks_broadcast(copy->binary, sizeof copy->binary);
  if (!*copy->binary)
    return MOONLET_OK;
  if (strchr(copy->binary, '/'))
    return bad_file(error, "%s: '%s' is not the name of a binary", folder, copy->binary);
  ballot own = {
      MEET_CHECKPOINT, path_join(copy->path, "", folder, error), {checksum_in(format, folder)}};
  const ballot *all;
  TRY(ranks_meet(&own, &all, error));
  if (!ballots_dissenter(all, 0))
    return MOONLET_OK;
  bool has_it = own.marks[0] == all[0].marks[0];
  TRY(agree(has_it ? MOONLET_OK : make_temporary(folder, copy, error), error));
  TRY(copy_file(copy, copy->binary, error));
  return copy_file(copy, format->description, error);
}

void folder_copy_drop(const folder_format *format, folder_copy *copy) {
  if (!copy->is_temporary)
    return;
  const char *names[] = {format->description, copy->binary};
  char path[PATH_MAX];
  for (int i = 0; i < COUNT_OF(names); i++)
    if (path_join(path, copy->path, names[i], &(moonlet_error){0}) == MOONLET_OK)
      unlink(path);
  rmdir(copy->path);
  copy->is_temporary = false;
}
