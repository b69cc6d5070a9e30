/* What a file's header says about one tensor. */
#ifndef FORMATS_ENTRY_H
#define FORMATS_ENTRY_H

#include "tensor/tensor.h"

typedef struct {
  char *name;
  moonlet_dtype dtype; /* as it is read */
  moonlet_shape shape;
  int64_t group;                /* of int4 and int8 */
  int64_t begin, end;           /* in the file */
  const struct widening *widen; /* for a type that is not one of ours */
} tensor_entry;

/* Sorts by name. Fails if two have the same. */
moonlet_status entries_sort(tensor_entry *entries, int count, moonlet_error *error);
/* Among sorted entries. NULL if there is none. */
const tensor_entry *entries_find(const tensor_entry *entries, int count, const char *name);
/* Fails if the file ends before the tensor does. */
moonlet_status entry_check_end(const tensor_entry *entry, int64_t file_size, moonlet_error *error);
/* With their names. */
void entries_free(tensor_entry *entries, int count);

#endif
