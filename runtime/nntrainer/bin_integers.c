/* QINT8 and QINT4 weights in a .bin file. */
#include "nntrainer/bin_values.h"

#include "nntrainer/weight_rows.h"
#include "tensor/quantized.h"

#include <math.h>

enum { PER_TENSOR, PER_CHANNEL, INT4_GROUP = 32 };

typedef struct {
  uint16_t scheme;
  bool nibbles;
  int64_t count, scale_count;
  uint8_t *integers;
  float *scales;
  void *stored_scales; /* f16 for int4, else f32 */
} integer_weight;

/* A channel of int8 is a column. That of int4 is 32 values in a row, of a matrix only. */
static integer_weight laid_out(const nn_weight *weight, uint16_t scheme) {
  const int64_t *dims = weight->shape.dims;
  integer_weight w = {scheme, weight->dtype == MOONLET_INT4, moonlet_shape_count(&weight->shape)};
  bool has_groups = dims[0] * dims[1] == 1 && w.count % INT4_GROUP == 0;
  w.scale_count = scheme == PER_TENSOR    ? 1
                  : scheme != PER_CHANNEL ? 0
                  : !w.nibbles            ? dims[3]
                  : has_groups            ? w.count / INT4_GROUP
                                          : 0;
  return w;
}

static int64_t scale_index(const integer_weight *w, int64_t i) {
  return w->nibbles && w->scheme == PER_CHANNEL ? i / INT4_GROUP : i % w->scale_count;
}

static moonlet_dtype scale_dtype(const integer_weight *w) {
  return w->nibbles ? MOONLET_F16 : MOONLET_F32;
}

static int64_t integer_bytes(const integer_weight *w) {
  return w->nibbles ? ceil_div(w->count, 2) : w->count;
}

static int64_t scale_bytes(const integer_weight *w) {
  return w->scale_count * (int64_t)moonlet_dtype_size(scale_dtype(w));
}

static moonlet_status allocate(integer_weight *w, moonlet_error *error) {
  w->integers = NEW_ARRAY(uint8_t, integer_bytes(w));
  w->scales = NEW_ARRAY(float, w->scale_count);
  w->stored_scales = NEW_ARRAY(float, w->scale_count);
  return w->integers && w->scales && w->stored_scales ? MOONLET_OK : out_of_memory(error);
}

static void release(const integer_weight *w) {
  free(w->integers);
  free(w->scales);
  free(w->stored_scales);
}

/* An even index has the high nibble. */
static int integer_at(const integer_weight *w, int64_t i) {
  return w->nibbles ? (((w->integers[i / 2] >> (i % 2 ? 0 : 4)) & 15) ^ 8) - 8
                    : (w->integers[i] ^ 128) - 128;
}

/* Into bytes that start as zeros. */
static void put_integer(uint8_t *bytes, bool nibbles, int64_t i, unsigned integer) {
  bytes[nibbles ? i / 2 : i] |= nibbles ? (integer & 15) << (i % 2 ? 0 : 4) : integer;
}

static moonlet_status read_scheme(bin_reader *reader, const nn_weight *weight, integer_weight *w,
                                  moonlet_error *error) {
  uint16_t scheme;
  TRY(bin_read(reader, &scheme, sizeof scheme, error));
  *w = laid_out(weight, scheme);
  if (w->scale_count)
    return MOONLET_OK;
  return bad_file(error, "%s: '%s' should be %s %s, which cannot have the scheme %d at byte %lld",
                  reader->file.path, weight->name, w->nibbles ? "QINT4" : "QINT8",
                  SHAPE_TEXT(&weight->shape), scheme, (long long)(reader->offset - 2));
}

moonlet_status bin_skip_integers(bin_reader *reader, const nn_weight *weight,
                                 moonlet_error *error) {
  integer_weight w = laid_out(weight, PER_TENSOR);
  if (reader->offset + (int64_t)sizeof w.scheme > reader->file.size)
    reader->offset += sizeof w.scheme;
  else
    TRY(read_scheme(reader, weight, &w, error));
  reader->offset += integer_bytes(&w) + scale_bytes(&w);
  return MOONLET_OK;
}

static moonlet_status read_encoded(bin_reader *reader, integer_weight *w, moonlet_error *error) {
  TRY(allocate(w, error));
  TRY(bin_read(reader, w->integers, integer_bytes(w), error));
  TRY(bin_read(reader, w->stored_scales, scale_bytes(w), error));
  elements_convert(w->scales, MOONLET_F32, w->stored_scales, scale_dtype(w), w->scale_count);
  return MOONLET_OK;
}

moonlet_status bin_read_integers(bin_reader *reader, const nn_weight *weight, float *values,
                                 moonlet_error *error) {
  integer_weight w;
  TRY(read_scheme(reader, weight, &w, error));
  moonlet_status status = read_encoded(reader, &w, error);
  for (int64_t i = 0; status == MOONLET_OK && i < w.count; i++)
    values[i] = (float)integer_at(&w, i) * w.scales[scale_index(&w, i)];
  release(&w);
  return status;
}

static bool has_scales_for_rows(const integer_weight *w, const nn_weight *weight) {
  return w->scale_count == 1 || (!w->nibbles && weight->order == NN_FIRST_AXES_SWAPPED &&
                                 w->scale_count == weight->model_shape.dims[0]);
}

moonlet_status bin_retype(bin_reader reader, const nn_weight *weight, parameter *p,
                          moonlet_error *error) {
  integer_weight w;
  TRY(read_scheme(&reader, weight, &w, error));
  bool narrow = has_scales_for_rows(&w, weight) && !weight->gru_gates && p->shape.rank == 2 &&
                parameter_may_narrow(p);
  /* Products round their other factor if the width and the group are multiples of 32. NNTrainer's
   * do not, so a row is two uneven groups with the same scale. */
  parameter_retype(p, narrow ? weight->dtype : MOONLET_F32,
                   narrow ? max64(p->shape.dims[1] - 1, 1) : 0);
  return MOONLET_OK;
}

static moonlet_status store(const integer_weight *w, bool swapped, parameter *p,
                            moonlet_error *error) {
  moonlet_tensor view;
  TRY(parameter_open(p, PARAMETER_OVERWRITE, &view, error));
  int64_t rows = view.stored.rows, width = view.stored.cols;
  float *scales = memset(view.base, 0, (size_t)parameter_bytes(p));
  for (int64_t row = 0; row < rows; row++) {
    for (int64_t i = 0; i < quant_scales_per_row(&view.stored); i++)
      *scales++ = w->scales[row % w->scale_count];
    for (int64_t i = 0; i < width; i++)
      put_integer((uint8_t *)view.stored.data, w->nibbles, row * width + i,
                  integer_at(w, swapped ? i * rows + row : row * width + i));
  }
  return parameter_close(p, PARAMETER_OVERWRITE, error);
}

moonlet_status bin_keep_integers(bin_reader *reader, const nn_weight *weight, parameter *target,
                                 moonlet_error *error) {
  integer_weight w;
  TRY(read_scheme(reader, weight, &w, error));
  moonlet_status status = read_encoded(reader, &w, error);
  if (status == MOONLET_OK)
    status = store(&w, weight->order == NN_FIRST_AXES_SWAPPED, target, error);
  release(&w);
  return status;
}

/* The values that share a scale. */
typedef struct {
  const float *values;
  int64_t count, stride;
  float most; /* of the integers, whose least is one further from 0 */
} channel;

static float nearest_integer(const channel *c, float value, float scale) {
  return scale > 0 ? fminf(fmaxf(rintf(value / scale), -c->most - 1), c->most) : 0;
}

static bool is_exact(const channel *c, float scale) {
  for (int64_t i = 0; i < c->count; i++) {
    float value = c->values[i * c->stride];
    if (fabsf(nearest_integer(c, value, scale) * scale - value) > 1e-6F * fabsf(value))
      return false;
  }
  return true;
}

/* Values that came from integers get a scale that gives them back. False if there is none. */
static bool fit_scale(const channel *c, float *scale) {
  float largest = 0;
  for (int64_t i = 0; i < c->count; i++)
    largest = fmaxf(largest, fabsf(c->values[i * c->stride]));
  *scale = largest / c->most;
  if (is_exact(c, *scale))
    return true;
  for (int integer = (int)c->most + 1; integer > 0; integer--)
    if (is_exact(c, largest / (float)integer)) {
      *scale = largest / (float)integer;
      return true;
    }
  return false;
}

static moonlet_status encode(integer_weight *w, channel all, moonlet_error *error) {
  TRY(allocate(w, error));
  int64_t size = w->count / w->scale_count;
  for (int64_t s = 0; s < w->scale_count; s++)
    fit_scale(w->nibbles ? &(channel){all.values + s * size, size, 1, all.most}
                         : &(channel){all.values + s, size, w->scale_count, all.most},
              &w->scales[s]);
  elements_convert(w->stored_scales, scale_dtype(w), w->scales, MOONLET_F32, w->scale_count);
  elements_convert(w->scales, MOONLET_F32, w->stored_scales, scale_dtype(w), w->scale_count);
  for (int64_t i = 0; i < w->count; i++)
    put_integer(w->integers, w->nibbles, i,
                (int)nearest_integer(&all, all.values[i], w->scales[scale_index(w, i)]));
  return MOONLET_OK;
}

static moonlet_status write_encoded(bin_writer *writer, const integer_weight *w,
                                    moonlet_error *error) {
  TRY(bin_write(writer, &w->scheme, sizeof w->scheme, error));
  TRY(bin_write(writer, w->integers, integer_bytes(w), error));
  return bin_write(writer, w->stored_scales, scale_bytes(w), error);
}

/* One scale if that loses nothing, so that a weight that came with one keeps it. */
moonlet_status bin_write_integers(bin_writer *writer, const nn_weight *weight, const float *values,
                                  moonlet_error *error) {
  integer_weight w = laid_out(weight, PER_CHANNEL);
  channel all = {values, w.count, 1, w.nibbles ? 7 : 127};
  if (!w.scale_count || fit_scale(&all, &(float){0}))
    w = laid_out(weight, PER_TENSOR);
  moonlet_status status = encode(&w, all, error);
  if (status == MOONLET_OK)
    status = write_encoded(writer, &w, error);
  release(&w);
  return status;
}
