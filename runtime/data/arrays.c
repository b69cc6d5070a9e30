/* Samples that are rows of NPY files, read when they are wanted. */
#include "data/dataset.h"
#include "formats/npy.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  char *path;
  input_file file;
  npy_header header;
  int64_t start; /* of the elements */
} array_file;

typedef struct {
  moonlet_dataset base;
  array_file arrays[2];
} array_dataset;

static moonlet_status gather(const moonlet_dataset *data, const int64_t *ids, int64_t count,
                             void *const *fields, moonlet_error *error) {
  zip_member source;
  for (int field = 0; field < data->field_count; field++) {
    const array_file *a = &((const array_dataset *)data)->arrays[field];
    int64_t length = moonlet_shape_count(&data->fields[field].shape);
    int64_t bytes = length * (int64_t)moonlet_dtype_size(a->header.dtype);
    zip_member_of_file(&source, &a->file);
    for (int64_t i = 0; i < count; i++) {
      source.offset = a->start + ids[i] * length * a->header.size;
      source.size = a->file.size - source.offset;
      TRY(npy_read_elements(&source, &a->header, (char *)fields[field] + i * bytes, length, error));
    }
  }
  return MOONLET_OK;
}

static void destroy(moonlet_dataset *data) {
  for (int field = 0; field < data->field_count; field++) {
    input_file_close(&((array_dataset *)data)->arrays[field].file);
    free(((array_dataset *)data)->arrays[field].path);
  }
  free(data);
}

static const dataset_source array_source = {gather, destroy};

static moonlet_status add_array(array_dataset *set, const char *path, moonlet_error *error) {
  int field = set->base.field_count++;
  array_file *a = &set->arrays[field];
  *a = (array_file){strdup(path), .file.descriptor = -1};
  if (!a->path)
    return out_of_memory(error);
  TRY(input_file_open(a->path, &a->file, error));
  zip_member source;
  zip_member_of_file(&source, &a->file);
  TRY(npy_read_header(&source, &a->header, error));
  a->start = source.offset;
  const moonlet_shape *shape = &a->header.shape;
  if (shape->rank == 0)
    return bad_file(error, "%s: a scalar has no first axis to number the samples", path);
  if (a->header.fortran && shape->rank > 1)
    return bad_file(error,
                    "%s: an array in Fortran order cannot stream; load it with "
                    "ml.data.tensors(ml.read(path))",
                    path);
  if (field && shape->dims[0] != set->base.count)
    return bad_file(error, "%s has %" PRId64 " labels, but %s has %" PRId64 " samples", path,
                    shape->dims[0], set->arrays[0].path, set->base.count);
  set->base.count = shape->dims[0];
  layout whole = layout_contiguous(shape);
  set->base.fields[field] = (sample_field){a->header.dtype, layout_row(&whole, 0).shape};
  return MOONLET_OK;
}

moonlet_status moonlet_dataset_npy(const char *inputs, const char *labels, moonlet_dataset **data,
                                   moonlet_error *error) {
  array_dataset *set = malloc(sizeof *set);
  *data = NULL;
  if (!set)
    return out_of_memory(error);
  *set = (array_dataset){{.references = 1,
                          .source = &array_source,
                          .input_count = 1,
                          .label_count = labels != NULL,
                          .streams = true}};
  moonlet_status status = add_array(set, inputs, error);
  if (status == MOONLET_OK && labels)
    status = add_array(set, labels, error);
  return dataset_hand_over(&set->base, status, data);
}
