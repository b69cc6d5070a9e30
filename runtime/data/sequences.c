/* Samples of several lengths, kept without padding. */
#include "data/dataset.h"
#include "kernels/integers.h"

#include <stdlib.h>
#include <string.h>

enum { FIELDS = 2 };
static const int32_t padding[FIELDS] = {0, -100};

typedef struct {
  moonlet_dataset base;
  moonlet_tensor *values[FIELDS];
  int64_t starts[]; /* of each sample, and then the end */
} sequences;

static int64_t longest(const moonlet_dataset *data, const int64_t *ids, int64_t count) {
  const int64_t *starts = ((const sequences *)data)->starts;
  int64_t length = 0;
  for (int64_t i = 0; i < count; i++)
    length = max64(length, starts[ids[i] + 1] - starts[ids[i]]);
  return length;
}

static moonlet_status gather(const moonlet_dataset *data, const int64_t *ids, int64_t count,
                             void *const *fields, moonlet_error *error) {
  (void)error;
  const sequences *self = (const sequences *)data;
  int64_t width = longest(data, ids, count);
  for (int field = 0; field < FIELDS; field++) {
    const int32_t *values = moonlet_tensor_data(self->values[field]);
    int32_t *to = fields[field];
    for (int64_t i = 0; i < count; i++)
      for (int64_t at = self->starts[ids[i]], end = at + width; at < end; at++)
        *to++ = at < self->starts[ids[i] + 1] ? values[at] : padding[field];
  }
  return MOONLET_OK;
}

static void destroy(moonlet_dataset *data) {
  for (int i = 0; i < FIELDS; i++)
    moonlet_tensor_release(((sequences *)data)->values[i]);
  free(data);
}

static const dataset_source source = {.gather = gather, .destroy = destroy, .length = longest};

/* -1 if it is something else. */
static int64_t vector_length(const moonlet_tensor *t, moonlet_dtype dtype) {
  bool fits = t->dtype == dtype && t->layout.shape.rank == 1 && moonlet_tensor_is_contiguous(t);
  return fits ? t->layout.shape.dims[0] : -1;
}

/* Gives the longest length, or 0 unless they are all positive and add up to `total`. */
static int64_t find_starts(const int64_t *lengths, int64_t count, int64_t total, int64_t *starts) {
  int64_t most = 0;
  starts[0] = 0;
  for (int64_t i = 0; i < count; i++) {
    if (lengths[i] < 1 || lengths[i] > total - starts[i])
      return 0;
    starts[i + 1] = starts[i] + lengths[i];
    most = max64(most, lengths[i]);
  }
  return starts[count] == total ? most : 0;
}

moonlet_status moonlet_dataset_sequences(moonlet_tensor *ids, moonlet_tensor *labels,
                                         const moonlet_tensor *lengths, moonlet_dataset **data,
                                         moonlet_error *error) {
  *data = NULL;
  int64_t total = vector_length(ids, MOONLET_I32), count = vector_length(lengths, MOONLET_I64);
  if (total < 0 || count < 0 || vector_length(labels, MOONLET_I32) != total)
    return invalid(error, "ids and labels must be i32 vectors of one length, and lengths i64");
  int64_t bytes = (count + 1) * (int64_t)sizeof(int64_t);
  sequences *made = malloc(sizeof *made + (size_t)bytes);
  if (!made)
    return out_of_memory(error);
  int64_t most = find_starts(moonlet_tensor_data(lengths), count, total, made->starts);
  if (!most) {
    free(made);
    return invalid(error, "the lengths must be positive, and add up to the number of ids");
  }
  sample_field field = {MOONLET_I32, {1, {most}}};
  made->base = (moonlet_dataset){.references = 1,
                                 .source = &source,
                                 .count = count,
                                 .bytes = bytes,
                                 .input_count = 1,
                                 .label_count = 1,
                                 .field_count = FIELDS,
                                 .fields = {field, field}};
  made->values[0] = moonlet_tensor_retain(ids);
  made->values[1] = moonlet_tensor_retain(labels);
  *data = &made->base;
  return MOONLET_OK;
}
