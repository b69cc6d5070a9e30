#include "data/dataset.h"

#include "data/schema.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

moonlet_dataset *moonlet_dataset_retain(moonlet_dataset *data) {
  if (data)
    reference_add(&data->references);
  return data;
}

void moonlet_dataset_release(moonlet_dataset *data) {
  if (!data || !reference_drop(&data->references))
    return;
  moonlet_schema *schema = data->schema;
  data->source->destroy(data);
  schema_release(schema);
}

moonlet_status dataset_hand_over(moonlet_dataset *made, moonlet_status status,
                                 moonlet_dataset **data) {
  *data = status == MOONLET_OK ? made : NULL;
  if (status != MOONLET_OK)
    moonlet_dataset_release(made);
  return status;
}

const moonlet_schema *moonlet_dataset_schema(const moonlet_dataset *data) {
  return data->schema;
}

int64_t moonlet_dataset_count(const moonlet_dataset *data) {
  return data->count;
}

int64_t moonlet_dataset_bytes(const moonlet_dataset *data) {
  return data->bytes;
}

moonlet_tensor **batch_field(moonlet_batch *batch, int field) {
  int label = field - batch->input_count;
  if (label < 0)
    return &batch->inputs[field];
  return label < batch->label_count ? &batch->labels[label] : &batch->weights;
}

void batch_clear(moonlet_batch *batch) {
  for (int i = 0; i <= batch->input_count + batch->label_count; i++)
    moonlet_tensor_release(*batch_field(batch, i));
  *batch = (moonlet_batch){0};
}

moonlet_status dataset_batch_new(const moonlet_dataset *data, int64_t size, moonlet_batch *batch,
                                 moonlet_error *error) {
  *batch = (moonlet_batch){.input_count = data->input_count, .label_count = data->label_count};
  for (int i = 0; i < data->field_count; i++) {
    const sample_field *field = &data->fields[i];
    moonlet_shape shape = {field->shape.rank + 1, {size}};
    memcpy(shape.dims + 1, field->shape.dims, (size_t)field->shape.rank * sizeof(int64_t));
    TRY(moonlet_tensor_new(field->dtype, &shape, batch_field(batch, i), error));
  }
  return MOONLET_OK;
}

/* Each length needs a plan, so there are only 8 for each doubling, and none closer than 16. */
int64_t dataset_padded_length(const moonlet_dataset *data, const int64_t *ids, int64_t count) {
  int64_t longest = 0, step = 16;
  for (int64_t i = 0; i < count; i++)
    longest = max64(longest, data->source->length(data, ids[i]));
  while (16 * step < longest)
    step *= 2;
  return min64(ceil_div(longest, step) * step, data->fields[0].shape.dims[0]);
}

moonlet_status dataset_gather(const moonlet_dataset *data, const int64_t *ids, int64_t count,
                              moonlet_batch *batch, moonlet_error *error) {
  void *fields[DATASET_MAX_FIELDS];
  for (int i = 0; i < data->field_count; i++) {
    moonlet_tensor *field = *batch_field(batch, i);
    field->layout.shape.dims[0] = count;
    if (data->source->length)
      field->layout =
          layout_contiguous(&(moonlet_shape){2, {count, dataset_padded_length(data, ids, count)}});
    fields[i] = field->base;
  }
  return data->source->gather(data, ids, count, fields, error);
}

moonlet_status moonlet_dataset_checksum(const moonlet_dataset *data, uint64_t *checksum,
                                        moonlet_error *error) {
  return dataset_checksum_every(data, 1, checksum, error);
}

moonlet_status dataset_checksum_every(const moonlet_dataset *data, int64_t stride,
                                      uint64_t *checksum, moonlet_error *error) {
  *checksum = (uint64_t)data->count;
  if (data->generated)
    return MOONLET_OK;
  moonlet_batch sample;
  moonlet_status status = dataset_batch_new(data, 1, &sample, error);
  for (int64_t id = 0; id < data->count && status == MOONLET_OK; id += stride) {
    status = dataset_gather(data, &id, 1, &sample, error);
    for (int i = 0; i < data->field_count && status == MOONLET_OK; i++) {
      const moonlet_tensor *field = *batch_field(&sample, i);
      *checksum = XXH3_64bits_withSeed(field->base, moonlet_tensor_bytes(field), *checksum);
    }
  }
  batch_clear(&sample);
  return status;
}

moonlet_status moonlet_dataset_get(const moonlet_dataset *data, int64_t index,
                                   moonlet_batch *sample, moonlet_error *error) {
  *sample = (moonlet_batch){0};
  if (index < 0 || index >= data->count)
    return invalid(error, "index %" PRId64 " (from 0) is outside a data set of %" PRId64 " samples",
                   index, data->count);
  moonlet_status status = dataset_batch_new(data, 1, sample, error);
  if (status == MOONLET_OK)
    status = dataset_gather(data, &index, 1, sample, error);
  if (status != MOONLET_OK) {
    batch_clear(sample);
    return status;
  }
  for (int i = 0; i < data->field_count; i++) {
    moonlet_shape shape = data->fields[i].shape;
    if (data->source->length)
      shape.dims[0] = data->source->length(data, index);
    (*batch_field(sample, i))->layout = layout_contiguous(&shape);
  }
  return MOONLET_OK;
}
