/* Finds the means and deviations that a data set is normalised by. */
#include "data/schema.h"
#include "data/view.h"
#include "kernels/integers.h"

#include <inttypes.h>
#include <math.h>

/* Of the distances from the first value, so that a large mean loses no precision. */
typedef struct {
  double first, sum, squares;
} moments;

static void add_samples(moments *all, const float *x, scaling_axes axes, int64_t count) {
  for (int64_t row = 0; row < count * axes.outer; row++)
    for (moments *m = all; m < all + axes.count; m++) {
      double sum = 0, squares = 0;
      for (int64_t i = 0; i < axes.inner; i++) {
        double distance = *x++ - m->first;
        sum += distance;
        squares += distance * distance;
      }
      m->sum += sum;
      m->squares += squares;
    }
}

static moonlet_status add_all(const moonlet_dataset *data, moonlet_batch *batch, moments *all,
                              moonlet_error *error) {
  enum { MOST_SAMPLES = 256, MOST_FLOATS = 1 << 18 };
  scaling_axes axes = scaling_axes_of(&data->fields[0].shape);
  int64_t ids[MOST_SAMPLES], floats = moonlet_shape_count(&data->fields[0].shape);
  int64_t size = min64(MOST_FLOATS / floats + 1, MOST_SAMPLES);
  TRY(dataset_batch_new(data, size, batch, error));
  const float *x = moonlet_tensor_data(batch->inputs[0]);
  for (int64_t first = 0; first < data->count; first += size) {
    int64_t count = min64(size, data->count - first);
    for (int64_t i = 0; i < count; i++)
      ids[i] = first + i;
    TRY(dataset_gather(data, ids, count, batch, error));
    for (int64_t k = 0; k < axes.count && first == 0; k++)
      all[k].first = x[k * axes.inner];
    add_samples(all, x, axes, count);
  }
  return MOONLET_OK;
}

static moonlet_status measure(const moonlet_dataset *data, float *mean, moonlet_error *error) {
  scaling_axes axes = scaling_axes_of(&data->fields[0].shape);
  moments *all = NEW_ARRAY(moments, axes.count);
  moonlet_batch batch = {0};
  moonlet_status status = all ? add_all(data, &batch, all, error) : out_of_memory(error);
  double count = (double)data->count * (double)(axes.outer * axes.inner);
  for (int64_t k = 0; k < axes.count && status == MOONLET_OK; k++) {
    double distance = all[k].sum / count;
    float deviation = (float)sqrt(all[k].squares / count - distance * distance);
    mean[k] = (float)(all[k].first + distance);
    mean[axes.count + k] = deviation > 0 ? deviation : 1;
    if (!isfinite(mean[k]))
      status = invalid(error, "feature or channel %" PRId64 " holds a NaN or an infinity", k + 1);
  }
  batch_clear(&batch);
  free(all);
  return status;
}

/* A rare category would become a huge input. */
static void spare_categories(const moonlet_schema *schema, float *mean, float *deviation) {
  for (int i = 0; i < schema->columns.count; i++) {
    const column *c = &schema->columns.items[i];
    for (int k = 0; k < c->categories.texts.count; k++)
      mean[k] = 0, deviation[k] = 1;
    mean += column_width(c);
    deviation += column_width(c);
  }
}

static moonlet_status measure_plain(view_parts parts, moonlet_error *error) {
  float *mean = moonlet_tensor_data(parts.schema->scaling);
  parts.scaling = NULL;
  parts.augment = (augmentation){0};
  moonlet_dataset *plain;
  TRY(view_new(parts, &plain, error));
  moonlet_status status = measure(plain, mean, error);
  spare_categories(parts.schema, mean, mean + parts.schema->scaling->layout.shape.dims[1]);
  moonlet_dataset_release(plain);
  return status;
}

static moonlet_status take_row(const moonlet_option *options, const char *name, double above,
                               float *row, int64_t count, moonlet_error *error) {
  const moonlet_option *given = options_find(options, name);
  bool list = given && given->given == MOONLET_GIVEN_LIST && given->count == (size_t)count;
  if (!list && !(given && given->given == MOONLET_GIVEN_NUMBER))
    return invalid(error, "option '%s' must be a number or a list of %" PRId64, name, count);
  for (int64_t k = 0; k < count; k++) {
    row[k] = (float)(list ? given->list[k] : given->number);
    if (!isfinite(row[k]) || row[k] <= above)
      return invalid(error, "option '%s' cannot be %g", name, row[k]);
  }
  return MOONLET_OK;
}

static moonlet_status find_scaling(view_parts parts, int64_t count, const moonlet_option *options,
                                   moonlet_error *error) {
  static const char *const names[] = {"mean", "deviation"};
  moonlet_tensor_release(parts.schema->scaling);
  parts.schema->scaling = NULL;
  TRY(moonlet_tensor_new(MOONLET_F32, &MOONLET_SHAPE(2, count), &parts.schema->scaling, error));
  if (!options || !options->name)
    return measure_plain(parts, error);
  for (const moonlet_option *given = options; given->name; given++)
    if (strcmp(given->name, names[0]) != 0 && strcmp(given->name, names[1]) != 0)
      return fail_unknown(error, "option", given->name, names, 2);
  float *mean = moonlet_tensor_data(parts.schema->scaling);
  TRY(take_row(options, names[0], -INFINITY, mean, count, error));
  return take_row(options, names[1], 0, mean + count, count, error);
}

moonlet_status moonlet_dataset_normalize(moonlet_dataset *data, const moonlet_option *options,
                                         moonlet_dataset **normalized, moonlet_error *error) {
  *normalized = NULL;
  const sample_field *input = &data->fields[0];
  if (input->dtype != MOONLET_F32)
    return invalid(error, "the samples must be f32, not %s", moonlet_dtype_names[input->dtype]);
  if (!data->count || !moonlet_shape_count(&input->shape))
    return invalid(error, "the data set has no values");
  view_parts parts = view_parts_of(data);
  TRY(schema_copy(data->schema, &parts.schema, error));
  moonlet_status status = find_scaling(parts, scaling_axes_of(&input->shape).count, options, error);
  parts.scaling = parts.schema->scaling;
  if (status == MOONLET_OK)
    status = view_new(parts, normalized, error);
  schema_release(parts.schema);
  return status;
}
