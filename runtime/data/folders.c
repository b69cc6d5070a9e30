#include "data/folders.h"

#include "base/letters.h"
#include "data/schema.h"
#include "kernels/threads.h"

#include <dirent.h>
#include <sys/stat.h>

typedef struct {
  const folder_loader *loader;
  records *samples;
  LIST(int64_t) labels;
} scan;

static bool has_extension(const char *name, const char *list) {
  const char *dot = strrchr(name, '.');
  size_t length = dot ? strlen(dot + 1) : 0;
  for (; length && *list; list = strchr(list, ' ') + 1)
    if (same_start(list, dot + 1, length) && list[length] == ' ')
      return true;
  return false;
}

/* Archivers and file servers leave folders of their own. */
static int is_visible(const struct dirent *entry) {
  const char *name = entry->d_name;
  return name[0] != '.' && strcmp(name, "__MACOSX") != 0 && strcmp(name, "@eaDir") != 0;
}

static int by_bytes(const struct dirent **a, const struct dirent **b) {
  return strcmp((*a)->d_name, (*b)->d_name);
}

static bool is_folder(const char *path) {
  struct stat about;
  return !stat(path, &about) && S_ISDIR(about.st_mode);
}

static moonlet_status add_file(scan *s, const char *path, moonlet_error *error) {
  char *copy = strdup(path);
  if (copy && LIST_PUSH(s->labels, s->samples->base.schema->classes.texts.count) &&
      LIST_PUSH(s->samples->files, copy))
    return MOONLET_OK;
  free(copy);
  return out_of_memory(error);
}

/* A depth of 0 looks for classes alone, and one of -1 for files alone. */
static moonlet_status scan_folder(scan *s, const char *folder, int depth, moonlet_error *error);

static moonlet_status scan_entry(scan *s, const char *folder, const struct dirent *entry, int depth,
                                 moonlet_error *error) {
  char path[PATH_MAX];
  TRY(path_join(path, folder, entry->d_name, error));
  if (entry->d_type != DT_REG && is_folder(path)) {
    int before = s->labels.count;
    if (depth >= 0)
      TRY(scan_folder(s, path, depth + 1, error));
    if (depth == 0 && s->labels.count > before &&
        names_add(&s->samples->base.schema->classes, entry->d_name, error) != MOONLET_OK)
      return error_within(error, "%s: the name", path);
  } else if (depth != 0 && has_extension(entry->d_name, s->loader->readable)) {
    return add_file(s, path, error);
  } else if (depth != 0 && has_extension(entry->d_name, s->loader->unreadable)) {
    return bad_file(error, "%s: convert or remove it; the formats that can be read are %.*s", path,
                    (int)strlen(s->loader->readable) - 1, s->loader->readable);
  }
  return MOONLET_OK;
}

static moonlet_status scan_folder(scan *s, const char *folder, int depth, moonlet_error *error) {
  enum { DEEPEST = 16 };
  if (depth > DEEPEST)
    return bad_file(error, "%s: the folders nest too deeply; is there a loop of links?", folder);
  struct dirent **entries;
  int count = scandir(folder, &entries, is_visible, by_bytes);
  if (count < 0)
    return fail_file(error, folder, "open the folder");
  moonlet_status status = MOONLET_OK;
  for (int i = 0; i < count; i++) {
    if (status == MOONLET_OK)
      status = scan_entry(s, folder, entries[i], depth, error);
    free(entries[i]);
  }
  free(entries);
  return status;
}

static bool are_parts(const name_set *classes) {
  static const char *const others[] = {"test", "testing", "val", "valid", "validation"};
  bool found = false;
  for (int i = 0; i < COUNT_OF(others); i++)
    found |= names_find(classes, others[i]) != NOT_FOUND;
  return found && (names_find(classes, "train") != NOT_FOUND ||
                   names_find(classes, "training") != NOT_FOUND);
}

static moonlet_status find_files(scan *s, const char *path, moonlet_error *error) {
  if (!is_folder(path))
    return add_file(s, path, error);
  TRY(scan_folder(s, path, 0, error));
  if (!s->labels.count)
    TRY(scan_folder(s, path, -1, error));
  if (!s->labels.count)
    return bad_file(error, "%s: the folder has no %s", path, s->loader->what);
  if (are_parts(&s->samples->base.schema->classes))
    return bad_file(error, "%s: its subfolders are parts, not classes; load each by itself", path);
  return MOONLET_OK;
}

typedef struct {
  const scan *scan;
  char *room;
  int first, end;
  atomic_int next, first_failure;
} decoding;

static moonlet_status decode_one(const decoding *d, int index, moonlet_error *error) {
  const records *r = d->scan->samples;
  int64_t size = records_size(r);
  char *record = d->room + (index - d->first) * size;
  if (r->base.label_count)
    memcpy(record + size - sizeof(int64_t), &d->scan->labels.items[index], sizeof(int64_t));
  return d->scan->loader->decode(d->scan->loader->settings, r->files.items[index], record, error);
}

static void decode_some(void *context, worker self) {
  (void)self;
  decoding *d = context;
  moonlet_error unused;
  for (int index; (index = d->next++) < d->first_failure;)
    if (decode_one(d, index, &unused) != MOONLET_OK)
      for (int least = d->first_failure; index < least;)
        if (atomic_compare_exchange_weak(&d->first_failure, &least, index))
          break;
}

static moonlet_status decode_all(const scan *s, moonlet_error *error) {
  enum { PIECE_BYTES = 4 << 20, FILE_COST = 1 << 14 };
  records *r = s->samples;
  int piece = (int)max64(PIECE_BYTES / records_size(r), threads_count());
  for (int first = 0; first < s->labels.count;) {
    int end = (int)min64((int64_t)first + piece, s->labels.count);
    decoding d = {s, NULL, first, end, first, end};
    TRY(records_extend(r, end - first, (void **)&d.room, error));
    threads_run((int64_t)(end - first) * FILE_COST, decode_some, &d);
    /* Again on this thread, for the message. */
    for (int index = d.first_failure; index < end; index++)
      TRY(decode_one(&d, index, error));
    first = end;
  }
  return records_finish(r, error);
}

static moonlet_status load(scan *s, const char *path, moonlet_error *error) {
  TRY(shape_check(&s->loader->shape, error));
  TRY(records_new(path, s->loader->memory, &s->samples, error));
  records *r = s->samples;
  TRY(find_files(s, path, error));
  strcpy(r->base.schema->recipe, s->loader->recipe);
  r->pixels = s->loader->pixels;
  records_add_field(r, MOONLET_F32, s->loader->shape);
  if (r->base.schema->classes.texts.count)
    records_add_field(r, MOONLET_I64, (moonlet_shape){0});
  return decode_all(s, error);
}

moonlet_status folder_dataset(const char *path, const folder_loader *loader, moonlet_dataset **data,
                              moonlet_error *error) {
  scan s = {loader};
  moonlet_status status = load(&s, path, error);
  free(s.labels.items);
  return dataset_hand_over((moonlet_dataset *)s.samples, status, data);
}
