#include "nntrainer/bin_values.h"

#include "nntrainer/weight_rows.h"
#include "tensor/quantized.h"

#include <math.h>

moonlet_status bin_read(bin_reader *reader, void *to, int64_t size, moonlet_error *error) {
  reader->offset += size;
  return input_file_read(&reader->file, reader->offset - size, to, size, error);
}

moonlet_status bin_write(bin_writer *writer, const void *from, int64_t size, moonlet_error *error) {
  writer->offset += size;
  return atomic_file_write(&writer->file, writer->offset - size, from, size, error);
}

moonlet_status bin_skip_values(bin_reader *reader, const nn_weight *weight, moonlet_dtype dtype,
                               moonlet_error *error) {
  if (dtype_has_scales(dtype))
    return bin_skip_integers(reader, weight, error);
  reader->offset += moonlet_shape_count(&weight->shape) * (int64_t)moonlet_dtype_size(dtype);
  return MOONLET_OK;
}

/* Values on their way between a file and the model. */
typedef struct {
  const nn_weight *weight;
  moonlet_dtype dtype;
  bin_reader *reader;
  bin_writer *writer;
  bool checks;
} crossing;

static bool is_finite(const moonlet_tensor *piece) {
  int64_t count = moonlet_shape_count(&piece->layout.shape),
          size = (int64_t)moonlet_dtype_size(piece->dtype);
  float run[1024];
  bool finite = true;
  for (int64_t first = 0; first < count; first += COUNT_OF(run)) {
    int64_t length = min64(COUNT_OF(run), count - first);
    elements_convert(run, MOONLET_F32, (char *)piece->base + first * size, piece->dtype, length);
    for (int64_t i = 0; i < length; i++)
      finite &= isfinite(run[i]) != 0;
  }
  return finite;
}

static moonlet_status read_piece(void *context, const moonlet_tensor *piece, moonlet_error *error) {
  const crossing *t = context;
  TRY(dtype_has_scales(t->dtype)
          ? bin_read_integers(t->reader, t->weight, piece->base, error)
          : bin_read(t->reader, piece->base, (int64_t)moonlet_tensor_bytes(piece), error));
  if (t->checks && !is_finite(piece))
    return bad_file(error, "%s: the values for '%s', before byte %lld, are not all finite",
                    t->reader->file.path, t->weight->name, (long long)t->reader->offset);
  return MOONLET_OK;
}

static moonlet_status write_piece(void *context, const moonlet_tensor *piece,
                                  moonlet_error *error) {
  const crossing *t = context;
  return dtype_has_scales(t->dtype)
             ? bin_write_integers(t->writer, t->weight, piece->base, error)
             : bin_write(t->writer, piece->base, (int64_t)moonlet_tensor_bytes(piece), error);
}

moonlet_status bin_read_values(bin_reader *reader, const nn_weight *weight, moonlet_dtype dtype,
                               parameter *target, moonlet_error *error) {
  if (target && dtype_has_scales(dtype)) {
    TRY(bin_retype(*reader, weight, target, error));
    if (target->dtype == dtype)
      return bin_keep_integers(reader, weight, target, error);
  }
  crossing t = {weight, dtype, .reader = reader, .checks = !target};
  return nn_weight_pass(&(nn_passage){weight, dtype, NN_TO_MODEL, read_piece, &t}, target, error);
}

moonlet_status bin_write_values(bin_writer *writer, const nn_weight *weight, moonlet_dtype dtype,
                                parameter *source, moonlet_error *error) {
  crossing t = {weight, dtype, .writer = writer};
  return nn_weight_pass(&(nn_passage){weight, dtype, NN_FROM_MODEL, write_piece, &t}, source,
                        error);
}
