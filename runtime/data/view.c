#include "data/view.h"

#include "data/encoder.h"
#include "kernels/counter_random.h"

#include <inttypes.h>

typedef struct {
  moonlet_dataset base;
  view_parts parts;
  encoder encoder;
} view;

scaling_axes scaling_axes_of(const moonlet_shape *sample) {
  int64_t total = moonlet_shape_count(sample);
  if (sample->rank == 0 || total == 0)
    return (scaling_axes){total, 1, 1};
  if (sample->rank == 3)
    return (scaling_axes){1, sample->dims[0], total / sample->dims[0]};
  int64_t last = sample->dims[sample->rank - 1];
  return (scaling_axes){total / last, last, 1};
}

static void normalize(float *x, scaling_axes axes, const float *mean) {
  enum { BLOCK = 8 }; /* blocks of a fixed length vectorize */
  for (int64_t row = 0; row < axes.outer; row++)
    for (int64_t k = 0; k < axes.count; k++, x += axes.inner) {
      float shift = mean[k], deviation = mean[axes.count + k];
      int64_t at = 0;
      for (; at + BLOCK <= axes.inner; at += BLOCK)
        for (int i = 0; i < BLOCK; i++)
          x[at + i] = (x[at + i] - shift) / deviation;
      for (; at < axes.inner; at++)
        x[at] = (x[at] - shift) / deviation;
    }
}

static moonlet_status gather_origins(const view *v, const int64_t *ids, int64_t count,
                                     void *const *fields, moonlet_error *error) {
  TRY(encoder_gather(&v->encoder, ids, count, fields, error));
  const moonlet_shape *shape = &v->base.fields[0].shape;
  bool varied = augments(&v->parts.augment);
  for (int64_t i = 0; i < count && (varied || v->parts.scaling); i++) {
    float *sample = (float *)fields[0] + i * moonlet_shape_count(shape);
    if (varied)
      augment_sample(&v->parts.augment, ids[i], shape, sample);
    if (v->parts.scaling)
      normalize(sample, scaling_axes_of(shape), moonlet_tensor_data(v->parts.scaling));
  }
  return MOONLET_OK;
}

static int64_t origin_id(const view_parts *parts, int64_t id) {
  return parts->ids ? ((const int64_t *)moonlet_tensor_data(parts->ids))[id] : id;
}

static moonlet_status gather(const moonlet_dataset *data, const int64_t *ids, int64_t count,
                             void *const *fields, moonlet_error *error) {
  const view *v = (const view *)data;
  int64_t *origins = NEW_ARRAY(int64_t, count);
  if (!origins)
    return out_of_memory(error);
  for (int64_t i = 0; i < count; i++)
    origins[i] = origin_id(&v->parts, ids[i]);
  moonlet_status status = gather_origins(v, origins, count, fields, error);
  free(origins);
  return status;
}

static void destroy(moonlet_dataset *data) {
  view *v = (view *)data;
  encoder_clear(&v->encoder);
  moonlet_dataset_release(v->parts.origin);
  moonlet_tensor_release(v->parts.ids);
  moonlet_tensor_release(v->parts.scaling);
  free(v);
}

static int64_t length(const moonlet_dataset *data, int64_t id) {
  const view_parts *parts = &((const view *)data)->parts;
  return parts->origin->source->length(parts->origin, origin_id(parts, id));
}

static const dataset_source view_source = {gather, destroy};
static const dataset_source ragged_view_source = {gather, destroy, length};

static bool is_view(const moonlet_dataset *data) {
  return data->source->gather == gather;
}

view_parts view_parts_of(moonlet_dataset *data) {
  if (is_view(data))
    return ((view *)data)->parts;
  return (view_parts){.origin = data, .schema = data->schema};
}

static moonlet_status shape_fields(view *v, moonlet_error *error) {
  moonlet_dataset *base = &v->base;
  TRY(encoder_open(&v->encoder, v->parts.origin, base->schema, !v->parts.unlabelled, error));
  if (dataset_is_table(v->parts.origin)) {
    base->fields[0].shape = MOONLET_SHAPE(schema_width(base->schema));
    base->fields[1] = v->encoder.label_type;
    base->label_count = v->encoder.labelled;
    base->field_count = 1 + base->label_count;
  }
  if (!v->parts.scaling)
    return MOONLET_OK;
  int64_t count = v->parts.scaling->layout.shape.dims[1];
  const sample_field *input = &base->fields[0];
  if (input->dtype != MOONLET_F32 || scaling_axes_of(&input->shape).count != count)
    return invalid(error,
                   "the training data was normalised as %" PRId64
                   " f32 features or channels, which does not fit %s samples of %s",
                   count, moonlet_dtype_names[input->dtype], SHAPE_TEXT(&input->shape));
  return MOONLET_OK;
}

moonlet_status view_new(view_parts parts, moonlet_dataset **data, moonlet_error *error) {
  view *v = calloc(1, sizeof *v);
  *data = NULL;
  if (!v)
    return out_of_memory(error);
  const moonlet_dataset *origin = moonlet_dataset_retain(parts.origin);
  v->parts = parts;
  v->base = (moonlet_dataset){.references = 1,
                              .source = origin->source->length ? &ragged_view_source : &view_source,
                              .count = parts.ids ? parts.ids->layout.shape.dims[0] : origin->count,
                              .input_count = origin->input_count,
                              .label_count = origin->label_count,
                              .field_count = origin->field_count,
                              .schema = schema_retain(parts.schema),
                              .streams = origin->streams,
                              .generated = origin->generated};
  memcpy(v->base.fields, origin->fields, sizeof origin->fields);
  if (parts.ids)
    v->base.bytes = (int64_t)moonlet_tensor_bytes(moonlet_tensor_retain(parts.ids));
  if (parts.scaling)
    moonlet_tensor_retain(parts.scaling);
  return dataset_hand_over(&v->base, shape_fields(v, error), data);
}

static moonlet_status take_schema(view_parts *parts, moonlet_schema *trained, data_use use,
                                  moonlet_error *error) {
  const char *recipe = parts->schema ? parts->schema->recipe : "";
  if (recipe[0] && trained->recipe[0] && strcmp(recipe, trained->recipe) != 0)
    return invalid(error, "the data is %s, but the model was trained on %s", recipe,
                   trained->recipe);
  if (use == USE_TRAIN && parts->scaling && !trained->scaling)
    return invalid(error, "the data is normalised, but the model was trained on data that was "
                          "not; model:forget_data() lets it start afresh");
  if (trained->recipe[0])
    parts->schema = trained;
  parts->scaling = trained->scaling;
  return MOONLET_OK;
}

moonlet_status dataset_conform(moonlet_dataset *data, moonlet_schema *trained, data_use use,
                               moonlet_dataset **conformed, moonlet_error *error) {
  view_parts parts = view_parts_of(data);
  if (!augments(&parts.augment) && (!trained || trained == data->schema)) {
    *conformed = moonlet_dataset_retain(data);
    return MOONLET_OK;
  }
  *conformed = NULL;
  if (trained)
    TRY(take_schema(&parts, trained, use, error));
  parts.unlabelled = use == USE_PREDICT;
  if (use != USE_TRAIN)
    parts.augment = (augmentation){0};
  return view_new(parts, conformed, error);
}

void dataset_vary(moonlet_dataset *conformed, uint64_t key) {
  if (is_view(conformed) && augments(&((view *)conformed)->parts.augment))
    ((view *)conformed)->parts.augment.key = key;
}

/* Takes over `ids`, which number the samples of `data`. */
static moonlet_status select_samples(moonlet_dataset *data, moonlet_tensor *ids,
                                     moonlet_dataset **selected, moonlet_error *error) {
  view_parts parts = view_parts_of(data);
  int64_t *id = moonlet_tensor_data(ids);
  for (int64_t i = 0; i < ids->layout.shape.dims[0]; i++)
    id[i] = origin_id(&parts, id[i]);
  parts.ids = ids;
  moonlet_status status = view_new(parts, selected, error);
  moonlet_tensor_release(ids);
  return status;
}

moonlet_status moonlet_dataset_slice(moonlet_dataset *data, int64_t first, int64_t count,
                                     moonlet_dataset **slice, moonlet_error *error) {
  *slice = NULL;
  if (first < 0 || count < 0 || count > data->count - first)
    return invalid(error, "the slice lies outside the %" PRId64 " samples", data->count);
  moonlet_tensor *ids;
  TRY(moonlet_tensor_new(MOONLET_I64, &MOONLET_SHAPE(count), &ids, error));
  moonlet_tensor_fill_range(ids, (double)first, 1);
  return select_samples(data, ids, slice, error);
}

moonlet_status moonlet_dataset_shuffle(moonlet_dataset *data, uint64_t seed,
                                       moonlet_dataset **shuffled, moonlet_error *error) {
  *shuffled = NULL;
  moonlet_tensor *ids;
  TRY(moonlet_tensor_new(MOONLET_I64, &MOONLET_SHAPE(data->count), &ids, error));
  int64_t *order = moonlet_tensor_data(ids);
  for (int64_t i = 0; i < data->count; i++) {
    int64_t other = (int64_t)(random_at(seed, (uint64_t)i) % (uint64_t)(i + 1));
    order[i] = other == i ? i : order[other];
    order[other] = i;
  }
  return select_samples(data, ids, shuffled, error);
}

const char *moonlet_dataset_file(moonlet_dataset *data, int64_t index) {
  view_parts parts = view_parts_of(data);
  const records *r = as_records(parts.origin);
  bool known = r && r->files.count && index >= 0 && index < data->count;
  return known ? r->files.items[origin_id(&parts, index)] : NULL;
}
