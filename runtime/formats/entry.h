/* What a file's header says about one tensor. */
#ifndef FORMATS_ENTRY_H
#define FORMATS_ENTRY_H

#include "tensor/tensor.h"

enum { SEAL_DIGITS = 16 }; /* of a file's checksum; see seal.h */

typedef struct {
  char *name;
  moonlet_dtype dtype; /* as it is read */
  moonlet_shape shape;
  int64_t group;                /* of int4 and int8 */
  int64_t begin, end;           /* in the file */
  const struct widening *widen; /* for a type that is not one of ours */
} tensor_entry;

/* Quantized tensors move to and from files as bytes. */
static inline int64_t entry_element_size(const tensor_entry *entry) {
  return max64((int64_t)moonlet_dtype_size(entry->dtype), 1);
}

/* Whether its bytes can be used where they lie in a mapped file. */
static inline bool entry_is_mappable(const tensor_entry *entry) {
  return !entry->widen && entry->begin < entry->end &&
         entry->begin % dtype_alignment(entry->dtype) == 0;
}

/* Sorts by name. Fails if two have the same. */
moonlet_status entries_sort(tensor_entry *entries, int count, moonlet_error *error);
/* Among sorted entries. NULL if there is none. */
const tensor_entry *entries_find(const tensor_entry *entries, int count, const char *name);
/* Fails if the file ends before the tensor does. */
moonlet_status entry_check_end(const tensor_entry *entry, int64_t file_size, moonlet_error *error);
/* With their names. */
void entries_free(tensor_entry *entries, int count);

#endif
