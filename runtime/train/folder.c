/* A saved model or checkpoint: a description, and the one binary that it names. The binary is named
 * after its content and written first, so replacing the description is the one moment of change. */
#include "base/meeting.h"
#include "formats/seal.h"
#include "moonlet/files.h"
#include "train/saving.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FORMAT_VERSION = 1, LARGEST_DESCRIPTION = 64 << 20, HEX_DIGITS = 16, BINARY_NAME_SIZE = 48 };

#define BINARY_SUFFIX ".safetensors"

static const folder_format saved_model = {"moonlet", "model", "model.json", "moonlet-"};

static bool is_binary_name(const folder_format *format, const char *name) {
  size_t prefix = strlen(format->prefix);
  return !strncmp(name, format->prefix, prefix) &&
         strspn(name + prefix, "0123456789abcdef") == HEX_DIGITS &&
         !strcmp(name + prefix + HEX_DIGITS, BINARY_SUFFIX);
}

/* A save would go through a link, and change a file that something else may rely on. */
static moonlet_status path_to_replace(char path[PATH_MAX], const char *folder, const char *name,
                                      moonlet_error *error) {
  TRY(path_join(path, folder, name, error));
  struct stat about;
  if (lstat(path, &about) == 0 && S_ISLNK(about.st_mode))
    return invalid(error, "%s: it is a symbolic link, so it will not be replaced", path);
  return MOONLET_OK;
}

static bool has_format(const folder_format *format, const cJSON *root) {
  const char *name = cJSON_GetStringValue(json_find(root, "format"));
  return name && !strcmp(name, format->name);
}

/* One that starts as ours do may be replaced even if the rest is damaged. */
static moonlet_status check_replaceable(const folder_format *format, const char *path,
                                        moonlet_error *error) {
  char our_start[64];
  snprintf(our_start, sizeof our_start, "{\n\t\"format\":\t\"%s\"", format->name);
  if (access(path, F_OK) != 0)
    return MOONLET_OK;
  char *text;
  size_t size;
  TRY(file_read_whole(path, LARGEST_DESCRIPTION, &text, &size, error));
  bool ours = !strncmp(text, our_start, strlen(our_start));
  if (!ours) {
    cJSON *root = json_parse(&(json_work){error}, text, size);
    ours = has_format(format, root);
    cJSON_Delete(root);
  }
  free(text);
  return ours ? MOONLET_OK
              : invalid(error, "%s: this file is not a Moonlet %s, so it will not be replaced",
                        path, format->noun);
}

/* Prints `root`, which it deletes, with the checksum of what a reader will parse. */
static char *print_sealed(json_work *j, cJSON *root) {
  char *text = j->status == MOONLET_OK ? cJSON_Print(root) : NULL;
  cJSON_Delete(root);
  if (!json_allocated(j, text) || !text)
    return text;
  if (strlen(text) > LARGEST_DESCRIPTION)
    json_fail(j, "the model's description would pass %s", BYTES_TEXT(LARGEST_DESCRIPTION));
  cJSON *parsed = json_parse(j, text, strlen(text));
  if (parsed) {
    char digits[HEX_DIGITS + 1];
    cJSON_DeleteItemFromObjectCaseSensitive(parsed, "checksum");
    snprintf(digits, sizeof digits, "%016" PRIx64, json_checksum(parsed));
    memcpy(strstr(text, "0000000000000000"), digits, HEX_DIGITS);
  }
  cJSON_Delete(parsed);
  return text;
}

/* Each binary has a new name, but must stay as private as the user made the saved model. */
static void copy_mode(const folder_format *format, const char *folder, int binary) {
  char path[PATH_MAX];
  struct stat about;
  if (!path_join(path, folder, format->description, &(moonlet_error){0}) && !stat(path, &about))
    fchmod(binary, about.st_mode & 0777);
}

static void write_binary(graph_writer *w, cJSON *root, const folder_format *format,
                         const char *folder, char name[BINARY_NAME_SIZE]) {
  json_work *j = w->j;
  char path[PATH_MAX];
  safetensors_writer writer;
  snprintf(name, BINARY_NAME_SIZE, "%snew" BINARY_SUFFIX, format->prefix);
  if (!json_check(j, path_to_replace(path, folder, name, j->error)) ||
      !json_check(j, archive_write(&w->tensors, path, &writer, j->error)))
    return;
  copy_mode(format, folder, writer.file.descriptor);
  snprintf(name, BINARY_NAME_SIZE, "%s%016" PRIx64 BINARY_SUFFIX, format->prefix, writer.seal);
  moonlet_status status = path_join(writer.file.target, folder, name, j->error);
  json_check(j, safetensors_finish(&writer, status, j->error));
  cJSON *binary = json_put_object(j, root, "binary");
  json_put_text(j, binary, "file", name);
  json_put_bits(j, binary, "header_checksum", writer.header_checksum);
  archive_put_index(j, json_put_object(j, binary, "tensors"), &w->tensors);
}

/* Writes the binary, and gives the text of the description. */
static char *describe(json_work *j, const folder_contents *contents, const char *folder,
                      char binary[BINARY_NAME_SIZE]) {
  cJSON *root = cJSON_CreateObject();
  json_put_text(j, root, "format", contents->format->name);
  json_put_integer(j, root, "version", FORMAT_VERSION);
  json_put_bits(j, root, "checksum", 0);
  graph_writer w = {j};
  contents->put(&w, root, contents);
  if (j->status == MOONLET_OK)
    write_binary(&w, root, contents->format, folder, binary);
  else
    error_within(j->error, "%s", folder);
  graph_writer_close(&w);
  return print_sealed(j, root);
}

/* A file of the user's may have such a name, but only ours is named after its seal. */
static bool is_our_binary(const folder_format *format, const char *folder, const char *name) {
  char path[PATH_MAX];
  return is_binary_name(format, name) &&
         !path_to_replace(path, folder, name, &(moonlet_error){0}) &&
         seal_is_stated(path, name + strlen(format->prefix));
}

/* Counts our binaries and, unless `kept` is NULL, removes all but that one. Whatever cannot be
 * removed goes with a later save. */
static int sweep_binaries(const folder_format *format, const char *folder, const char *kept) {
  DIR *listing = opendir(folder);
  if (!listing)
    return 0;
  int count = 0;
  for (const struct dirent *entry; (entry = readdir(listing));) {
    if (!is_our_binary(format, folder, entry->d_name))
      continue;
    count++;
    if (kept && strcmp(entry->d_name, kept) != 0)
      unlinkat(dirfd(listing), entry->d_name, 0);
  }
  closedir(listing);
  return count;
}

/* Removes a binary that a broken save left, which may hold the room that the next one needs. */
static void tidy_locked(const folder_format *format, const char *folder, int lock) {
  if (faccessat(lock, format->description, F_OK, 0) != 0) {
    if (errno == ENOENT)
      sweep_binaries(format, folder, "");
    return;
  }
  /* That save may not have synced its description, and a power cut would bring back the old one. */
  if (sweep_binaries(format, folder, NULL) < 2 || fsync(lock) != 0)
    return;
  json_work j = {&(moonlet_error){0}};
  cJSON *root = folder_read(&j, format, folder);
  const char *kept = json_text(&j, json_object(&j, root, "binary"), "file");
  if (j.status == MOONLET_OK)
    sweep_binaries(format, folder, kept);
  cJSON_Delete(root);
}

moonlet_status folder_tidy(const folder_format *format, const char *folder, moonlet_error *error) {
  int lock;
  TRY(folder_lock(folder, true, &lock, error));
  tidy_locked(format, folder, lock);
  close(lock);
  return MOONLET_OK;
}

static moonlet_status save_locked(const folder_contents *contents, const char *folder,
                                  char binary[BINARY_NAME_SIZE], moonlet_error *error) {
  char path[PATH_MAX];
  TRY(path_to_replace(path, folder, contents->format->description, error));
  TRY(check_replaceable(contents->format, path, error));
  TRY(model_may_replace(contents->model, path, error));
  atomic_file file;
  TRY(atomic_file_open(path, &file, error));
  json_work j = {error};
  char *text = describe(&j, contents, folder, binary);
  if (text && j.status == MOONLET_OK)
    json_check(&j, atomic_file_write(&file, 0, text, (int64_t)strlen(text), error));
  cJSON_free(text);
  return atomic_file_close(&file, j.status, error);
}

moonlet_status folder_save(const folder_contents *contents, const char *folder,
                           moonlet_error *error) {
  int lock;
  model_make_room(contents->model);
  TRY(folder_make(folder, error));
  TRY(folder_lock(folder, true, &lock, error));
  char binary[BINARY_NAME_SIZE] = "";
  tidy_locked(contents->format, folder, lock);
  moonlet_status status = save_locked(contents, folder, binary, error);
  if (status == MOONLET_OK)
    sweep_binaries(contents->format, folder, binary);
  else
    tidy_locked(contents->format, folder, lock);
  close(lock);
  return status;
}

static void put_model(graph_writer *w, cJSON *root, const folder_contents *contents) {
  *w = graph_writer_open(w->j, root);
  model_to_json(w, root, contents->model);
}

moonlet_status moonlet_model_save(moonlet_model *model, const char *folder, moonlet_error *error) {
  folder_contents contents = {&saved_model, model, put_model};
  return SAVE_ONCE(folder, error, folder_save(&contents, folder, error));
}

/* The version comes before the checksum, which a later version may compute another way. */
static void check_description(json_work *j, const folder_format *format, cJSON *root) {
  if (!has_format(format, root))
    json_fail(j, "not a Moonlet %s", format->noun);
  int64_t version = json_integer(j, root, "version", 1, INT64_MAX);
  if (version > FORMAT_VERSION)
    json_fail(j, NEWER_VERSION("%" PRId64, "%d"), version, FORMAT_VERSION);
  uint64_t stated = json_bits(j, root, "checksum");
  if (j->status != MOONLET_OK)
    return;
  cJSON_DeleteItemFromObjectCaseSensitive(root, "checksum");
  if (json_checksum(root) != stated)
    json_fail(j, "it is damaged or was edited: its checksum does not match");
}

cJSON *folder_read(json_work *j, const folder_format *format, const char *folder) {
  char path[PATH_MAX], *text = NULL;
  size_t size = 0;
  j->blameless = !json_check(j, path_within(path, folder, format->description, j->error)) ||
                 !json_check(j, file_read_whole(path, LARGEST_DESCRIPTION, &text, &size, j->error));
  if (j->blameless)
    return NULL;
  cJSON *root = json_parse(j, text, size);
  free(text);
  check_description(j, format, root);
  return root;
}

moonlet_status folder_blame(const json_work *j, const folder_format *format, const char *folder) {
  if (j->status == MOONLET_OK || j->blameless)
    return j->status;
  if (j->error->status == MOONLET_INVALID)
    j->error->status = MOONLET_BAD_FILE;
  bool slashed = *folder && folder[strlen(folder) - 1] == '/';
  return error_within(j->error, "%s%s%s", folder, slashed ? "" : "/", format->description);
}

bool folder_open_binary(json_work *j, const folder_format *format, const char *folder, cJSON *root,
                        bool budgeted, archive *tensors) {
  const cJSON *binary = json_object(j, root, "binary");
  const cJSON *index = json_object(j, binary, "tensors");
  const char *name = json_text(j, binary, "file");
  uint64_t header_checksum = json_bits(j, binary, "header_checksum");
  if (!is_binary_name(format, name))
    json_fail(j, "'%s' is not the name of a binary in its folder", name);
  if (j->status != MOONLET_OK)
    return false;
  char path[PATH_MAX];
  j->blameless = !json_check(j, path_within(path, folder, name, j->error));
  if (j->blameless)
    return false;
  archive_open(j, tensors, path, header_checksum, index, budgeted);
  cJSON_DeleteItemFromObjectCaseSensitive(root, "binary"); /* its memory serves the model */
  return true;
}

static void rebuild(json_work *j, cJSON *root, const char *folder, const moonlet_option *options,
                    moonlet_model **model) {
  archive tensors;
  if (!folder_open_binary(j, &saved_model, folder, root, model_json_has_budget(j, root, options),
                          &tensors))
    return;
  graph_reader r = graph_reader_open(j, &tensors, root);
  model_from_json(&r, root, options, model);
  graph_reader_close(&r);
  archive_close(&tensors);
}

static moonlet_status load_locked(const char *folder, const moonlet_option *options,
                                  moonlet_model **model, moonlet_error *error) {
  json_work j = {error};
  cJSON *root = folder_read(&j, &saved_model, folder);
  rebuild(&j, root, folder, options, model);
  cJSON_Delete(root);
  return folder_blame(&j, &saved_model, folder);
}

moonlet_status moonlet_model_load(const char *folder, const moonlet_option *options,
                                  moonlet_model **model, moonlet_error *error) {
  *model = NULL;
  compile_settings unused;
  TRY(options_update(moonlet_compile_options(), options, &unused, error));
  struct stat about;
  if (stat(folder, &about) == 0 && !S_ISDIR(about.st_mode))
    return invalid(error,
                   "%s: it is a file, but a saved model is a folder with model.json"
                   "; a file of weights is for load_weights",
                   folder);
  int lock;
  TRY(folder_lock(folder, false, &lock, error));
  moonlet_status status = load_locked(folder, options, model, error);
  close(lock);
  if (status != MOONLET_OK) {
    moonlet_model_release(*model);
    *model = NULL;
  }
  return status;
}
