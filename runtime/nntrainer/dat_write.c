/* Any data set as a .dat file. */
#include "base/meeting.h"
#include "moonlet/nntrainer_files.h"

#include "data/dataset.h"
#include "nntrainer/bin_values.h"

#include <inttypes.h>

enum { MOST_CLASSES = 1 << 24, BUFFER_FLOATS = 1 << 16 };

typedef struct {
  const moonlet_dataset *data;
  int64_t classes;
  moonlet_batch batch;
  bin_writer writer;
  int64_t used;
  float buffer[BUFFER_FLOATS];
} writing;

static bool holds_ids(const moonlet_dataset *data, int field) {
  return field >= data->input_count && !moonlet_dtype_is_float(data->fields[field].dtype);
}

static moonlet_status flush(writing *w, moonlet_error *error) {
  int64_t size = w->used * (int64_t)sizeof(float);
  w->used = 0;
  return bin_write(&w->writer, w->buffer, size, error);
}

static moonlet_status put(writing *w, double value, moonlet_error *error) {
  w->buffer[w->used++] = (float)value;
  return w->used == BUFFER_FLOATS ? flush(w, error) : MOONLET_OK;
}

static moonlet_status put_one_hot(writing *w, int64_t id, moonlet_error *error) {
  if (id < 0 || id >= w->classes)
    return invalid(error, "its label is %" PRId64 ", but ids go from 0 to %" PRId64, id,
                   w->classes - 1);
  for (int64_t i = 0; i < w->classes; i++)
    TRY(put(w, i == id, error));
  return MOONLET_OK;
}

static moonlet_status put_sample(writing *w, int64_t id, moonlet_error *error) {
  TRY(dataset_gather(w->data, &id, 1, &w->batch, error));
  for (int field = 0; field < w->data->input_count + w->data->label_count; field++) {
    const moonlet_tensor *t = *batch_field(&w->batch, field);
    for (int64_t i = 0, count = moonlet_shape_count(&t->layout.shape); i < count; i++)
      TRY(holds_ids(w->data, field) ? put_one_hot(w, element_id(t->dtype, t->base, i), error)
                                    : put(w, element_number(t->dtype, t->base, i), error));
  }
  return MOONLET_OK;
}

static moonlet_status put_samples(writing *w, moonlet_error *error) {
  TRY(dataset_batch_new(w->data, 1, &w->batch, error));
  for (int64_t id = 0; id < w->data->count; id++)
    if (put_sample(w, id, error))
      return error_within(error, "sample %" PRId64, id + 1);
  return flush(w, error);
}

static moonlet_status check_fit(const moonlet_dataset *data, int64_t classes,
                                moonlet_error *error) {
  int fields = data->input_count + data->label_count;
  if (data->source->length || data->field_count > fields)
    return invalid(error, "a .dat file cannot hold sample weights, or samples of many lengths");
  for (int field = 0; field < fields; field++)
    if (holds_ids(data, field) && (classes < 1 || classes > MOST_CLASSES))
      return invalid(error, "labels that are ids become one-hot, so give 'classes', from 1 to %d",
                     MOST_CLASSES);
  return MOONLET_OK;
}

static moonlet_status write_dat(const moonlet_dataset *data, const char *path, int64_t classes,
                                moonlet_error *error) {
  classes = classes ? classes : moonlet_schema_class_count(data->schema);
  TRY(check_fit(data, classes, error));
  writing *w = calloc(1, sizeof *w);
  if (!w)
    return out_of_memory(error);
  w->data = data;
  w->classes = classes;
  moonlet_status status = atomic_file_open(path, &w->writer.file, error);
  if (status == MOONLET_OK)
    status = atomic_file_close(&w->writer.file, put_samples(w, error), error);
  batch_clear(&w->batch);
  free(w);
  return status;
}

moonlet_status moonlet_dataset_write_dat(const moonlet_dataset *data, const char *path,
                                         int64_t classes, moonlet_error *error) {
  return SAVE_ONCE(path, error, write_dat(data, path, classes, error));
}
