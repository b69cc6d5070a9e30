/* Samples that are rows of tensors in memory. */
#include "data/dataset.h"
#include "kernels/threads.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  moonlet_dataset base;
  moonlet_tensor *tensors[DATASET_MAX_FIELDS];
  bool pixels; /* the first field is kept as bytes */
} tensor_dataset;

typedef struct {
  const tensor_dataset *data;
  const int64_t *ids;
  int64_t count;
  void *const *fields;
} gathering;

/* Divides, to give the same bits as other libraries do. Blocks of a fixed length vectorize. */
void pixels_scale(float *restrict to, const uint8_t *restrict from, int64_t count) {
  enum { BLOCK = 16 };
  int64_t at = 0;
  for (; at + BLOCK <= count; at += BLOCK)
    for (int i = 0; i < BLOCK; i++)
      to[at + i] = (float)from[at + i] / 255;
  for (; at < count; at++)
    to[at] = (float)from[at] / 255;
}

void prefetch_row(const char *row, int64_t bytes) {
  for (int64_t at = 0; at < min64(bytes, 16 * CACHE_LINE); at += CACHE_LINE)
    __builtin_prefetch(row + at);
}

static void gather_field(const gathering *job, int field, span share) {
  const moonlet_tensor *source = job->data->tensors[field];
  const sample_field *type = &job->data->base.fields[field];
  layout row = layout_row(&source->layout, 0), packed = layout_contiguous(&type->shape);
  bool adjacent = layout_is_contiguous(&row);
  int64_t count = moonlet_shape_count(&type->shape);
  int64_t size = (int64_t)moonlet_dtype_size(source->dtype),
          step = source->layout.strides[0] * size;
  const char *rows = moonlet_tensor_data(source);
  for (int64_t i = share.begin; i < share.end && count; i++) {
    void *to = (char *)job->fields[field] + i * count * (int64_t)moonlet_dtype_size(type->dtype);
    const char *from = rows + job->ids[i] * step;
    if (!adjacent) {
      row = layout_row(&source->layout, job->ids[i]);
      moonlet_tensor into = tensor_over(type->dtype, &packed, to);
      moonlet_tensor strided = tensor_over(source->dtype, &row, source->base);
      tensor_copy(&into, &strided);
      continue;
    }
    if (i + ROWS_AHEAD < share.end)
      prefetch_row(rows + job->ids[i + ROWS_AHEAD] * step, count * size);
    if (type->dtype == source->dtype)
      memcpy(to, from, (size_t)(count * size));
    else if (field == 0 && job->data->pixels)
      pixels_scale(to, (const uint8_t *)from, count);
    else
      elements_convert(to, type->dtype, from, source->dtype, count);
  }
}

static void gather_share(void *context, worker self) {
  const gathering *job = context;
  for (int field = 0; field < job->data->base.field_count; field++)
    gather_field(job, field, worker_share(self, job->count, 1));
}

static moonlet_status gather(const moonlet_dataset *data, const int64_t *ids, int64_t count,
                             void *const *fields, moonlet_error *error) {
  (void)error;
  int64_t elements = 0;
  for (int i = 0; i < data->field_count; i++)
    elements += count * moonlet_shape_count(&data->fields[i].shape);
  threads_run(2 * elements, gather_share,
              &(gathering){(const tensor_dataset *)data, ids, count, fields});
  return MOONLET_OK;
}

static void destroy(moonlet_dataset *data) {
  for (int i = 0; i < data->field_count; i++)
    moonlet_tensor_release(((tensor_dataset *)data)->tensors[i]);
  free(data);
}

static const dataset_source tensor_source = {gather, destroy};

static moonlet_status check_field(moonlet_batch *samples, int field, moonlet_error *error) {
  const moonlet_tensor *tensor = *batch_field(samples, field);
  if (!tensor)
    return invalid(error, "a tensor is needed");
  const moonlet_shape *shape = &tensor->layout.shape;
  if (shape->rank == 0)
    return invalid(error, "a scalar has no first axis to number the samples");
  int64_t count = samples->inputs[0]->layout.shape.dims[0];
  if (shape->dims[0] != count)
    return invalid(error, "there are %" PRId64 " samples (%s), but input 1 has %" PRId64,
                   shape->dims[0], SHAPE_TEXT(shape), count);
  return MOONLET_OK;
}

moonlet_status batch_check_counts(const moonlet_batch *samples, moonlet_error *error) {
  if (samples->input_count < 1 || samples->input_count > MOONLET_MAX_FIELDS ||
      samples->label_count < 0 || samples->label_count > MOONLET_MAX_FIELDS)
    return invalid(error, "a sample has 1 to %d inputs and up to as many labels, got %d and %d",
                   MOONLET_MAX_FIELDS, samples->input_count, samples->label_count);
  return MOONLET_OK;
}

static moonlet_status check_fields(moonlet_batch *samples, int count, moonlet_error *error) {
  TRY(batch_check_counts(samples, error));
  for (int i = 0; i < count; i++) {
    if (check_field(samples, i, error) == MOONLET_OK)
      continue;
    int label = i - samples->input_count;
    if (label == samples->label_count)
      return error_within(error, "the sample weights");
    return error_within(error, label < 0 ? "input %d" : "label %d", 1 + (label < 0 ? i : label));
  }
  return MOONLET_OK;
}

moonlet_status moonlet_dataset_tensors(const moonlet_batch *samples, moonlet_dataset **data,
                                       moonlet_error *error) {
  *data = NULL;
  moonlet_batch given = *samples;
  int field_count = given.input_count + given.label_count + (given.weights != NULL);
  TRY(check_fields(&given, field_count, error));
  for (int i = 0; i < field_count; i++)
    if (moonlet_dtype_is_quantized((*batch_field(&given, i))->dtype))
      return invalid(error, "samples cannot be quantized; convert them with :to(\"f32\")");
  tensor_dataset *made = malloc(sizeof *made);
  if (!made)
    return out_of_memory(error);
  *made = (tensor_dataset){{.references = 1,
                            .source = &tensor_source,
                            .count = given.inputs[0]->layout.shape.dims[0],
                            .input_count = given.input_count,
                            .label_count = given.label_count,
                            .field_count = field_count}};
  for (int i = 0; i < field_count; i++) {
    moonlet_tensor *tensor = moonlet_tensor_retain(*batch_field(&given, i));
    made->tensors[i] = tensor;
    made->base.fields[i] = (sample_field){tensor->dtype, layout_row(&tensor->layout, 0).shape};
  }
  *data = &made->base;
  return MOONLET_OK;
}

moonlet_status dataset_of_images(moonlet_tensor *images, moonlet_tensor *labels,
                                 moonlet_dataset **data, moonlet_error *error) {
  TRY(moonlet_dataset_tensors(&(moonlet_batch){{images}, {labels}, 1, 1}, data, error));
  tensor_dataset *made = (tensor_dataset *)*data;
  made->pixels = true;
  made->base.fields[0].dtype = MOONLET_F32;
  made->base.fields[1].dtype = MOONLET_I64;
  made->base.bytes = (int64_t)(moonlet_tensor_bytes(images) + moonlet_tensor_bytes(labels));
  return MOONLET_OK;
}
