#include "formats/entry.h"

#include "base/file.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static int by_name(const void *left, const void *right) {
  return strcmp(((const tensor_entry *)left)->name, ((const tensor_entry *)right)->name);
}

moonlet_status entries_sort(tensor_entry *entries, int count, moonlet_error *error) {
  qsort(entries, (size_t)count, sizeof *entries, by_name);
  for (int i = 1; i < count; i++)
    if (by_name(&entries[i - 1], &entries[i]) == 0)
      return bad_file(error, "two tensors are named '%s'", entries[i].name);
  return MOONLET_OK;
}

const tensor_entry *entries_find(const tensor_entry *entries, int count, const char *name) {
  return bsearch(&(tensor_entry){(char *)name}, entries, (size_t)count, sizeof *entries, by_name);
}

moonlet_status entry_check_end(const tensor_entry *entry, int64_t file_size, moonlet_error *error) {
  if (entry->end <= file_size)
    return MOONLET_OK;
  return bad_file(
      error, "the file is cut off: it has %" PRId64 " bytes, but tensor '%s' ends at byte %" PRId64,
      file_size, entry->name, entry->end);
}

void entries_free(tensor_entry *entries, int count) {
  for (int i = 0; i < count; i++)
    free(entries[i].name);
  free(entries);
}
