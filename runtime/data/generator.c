/* Samples that a function makes when they are wanted. */
#include "data/dataset.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct {
  moonlet_dataset base;
  moonlet_generator make;
  void *context;
} generator;

struct moonlet_sample_slot {
  moonlet_dataset *data;
  void *const *fields; /* NULL for the first sample, which decides the shapes */
  int64_t place, index;
  bool filled;
};

static moonlet_status learn_fields(moonlet_dataset *data, moonlet_batch *sample,
                                   moonlet_error *error) {
  data->input_count = sample->input_count;
  data->label_count = sample->label_count;
  data->field_count = sample->input_count + sample->label_count + (sample->weights != NULL);
  for (int i = 0; i < data->field_count; i++) {
    const moonlet_tensor *field = *batch_field(sample, i);
    if (field->layout.shape.rank == MOONLET_MAX_RANK || !moonlet_dtype_size(field->dtype))
      return invalid(error, "a sample cannot be quantized, or have %d axes", MOONLET_MAX_RANK);
    data->fields[i] = (sample_field){field->dtype, field->layout.shape};
  }
  return MOONLET_OK;
}

static moonlet_status store_field(const moonlet_sample_slot *slot, int index,
                                  const moonlet_tensor *field, moonlet_error *error) {
  const sample_field *type = &slot->data->fields[index];
  bool loses = field->dtype != type->dtype && !moonlet_dtype_is_float(type->dtype) &&
               (moonlet_dtype_is_float(field->dtype) || type->dtype != MOONLET_I64);
  if (loses || !moonlet_shape_equal(&field->layout.shape, &type->shape))
    return invalid(error, "%s is %s %s, but was %s %s in the first sample",
                   index < slot->data->input_count ? "an input" : "a label",
                   moonlet_dtype_names[field->dtype], SHAPE_TEXT(&field->layout.shape),
                   moonlet_dtype_names[type->dtype], SHAPE_TEXT(&type->shape));
  layout where = layout_contiguous(&type->shape);
  where.offset = slot->place * moonlet_shape_count(&type->shape);
  moonlet_tensor to = tensor_over(type->dtype, &where, slot->fields[index]);
  return moonlet_tensor_assign(&to, field, error);
}

static moonlet_status store(const moonlet_sample_slot *slot, moonlet_batch sample,
                            moonlet_error *error) {
  moonlet_dataset *data = slot->data;
  TRY(batch_check_counts(&sample, error));
  if (!slot->fields)
    return learn_fields(data, &sample, error);
  if (sample.input_count != data->input_count || sample.label_count != data->label_count ||
      (sample.weights != NULL) != data->field_count - data->input_count - data->label_count)
    return invalid(error, "it has other inputs, labels or weights than the first sample");
  for (int i = 0; i < data->field_count; i++)
    TRY(store_field(slot, i, *batch_field(&sample, i), error));
  return MOONLET_OK;
}

moonlet_status moonlet_sample_store(moonlet_sample_slot *slot, const moonlet_batch *sample,
                                    moonlet_error *error) {
  slot->filled = store(slot, *sample, error) == MOONLET_OK;
  return slot->filled ? MOONLET_OK
                      : error_within(error, "generator: sample %" PRId64, slot->index + 1);
}

static moonlet_status fill(moonlet_sample_slot slot, moonlet_error *error) {
  const generator *g = (const generator *)slot.data;
  TRY(g->make(g->context, slot.index, &slot, error));
  return slot.filled ? MOONLET_OK : invalid(error, "the generator stored no sample");
}

static moonlet_status gather(const moonlet_dataset *data, const int64_t *ids, int64_t count,
                             void *const *fields, moonlet_error *error) {
  for (int64_t i = 0; i < count; i++)
    TRY(fill((moonlet_sample_slot){(moonlet_dataset *)data, fields, i, ids[i]}, error));
  return MOONLET_OK;
}

static void destroy(moonlet_dataset *data) {
  free(data);
}

static const dataset_source generator_source = {gather, destroy};

moonlet_status moonlet_dataset_generator(moonlet_generator make, void *context, int64_t count,
                                         moonlet_dataset **data, moonlet_error *error) {
  *data = NULL;
  if (count < 1 || count > SHAPE_MAX_COUNT)
    return invalid(error, "generator: it cannot have %" PRId64 " samples", count);
  generator *g = malloc(sizeof *g);
  if (!g)
    return out_of_memory(error);
  *g =
      (generator){{.references = 1, .source = &generator_source, .count = count, .generated = true},
                  make,
                  context};
  return dataset_hand_over(&g->base, fill((moonlet_sample_slot){&g->base}, error), data);
}
