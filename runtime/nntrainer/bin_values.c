#include "nntrainer/bin_values.h"

#include "nntrainer/weight_rows.h"
#include "tensor/quantized.h"

#include <math.h>

enum { PIECE_VALUES = 1 << 16 };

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
typedef struct crossing {
  moonlet_status (*move_piece)(const struct crossing *t, const moonlet_tensor *piece,
                               int64_t first);
  const nn_weight *weight;
  moonlet_dtype dtype;
  bin_reader *reader;
  bin_writer *writer;
  const moonlet_tensor *ours; /* NULL while checking */
  moonlet_error *error;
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

static moonlet_status read_piece(const crossing *t, const moonlet_tensor *piece, int64_t first) {
  TRY(dtype_has_scales(t->dtype)
          ? bin_read_integers(t->reader, t->weight, piece->base, t->error)
          : bin_read(t->reader, piece->base, (int64_t)moonlet_tensor_bytes(piece), t->error));
  if (t->ours)
    nn_weight_copy_rows(t->weight, t->ours, piece, first, NN_TO_MODEL);
  else if (!is_finite(piece))
    return bad_file(t->error, "%s: the values for '%s', before byte %lld, are not all finite",
                    t->reader->file.path, t->weight->name, (long long)t->reader->offset);
  return MOONLET_OK;
}

static moonlet_status write_piece(const crossing *t, const moonlet_tensor *piece, int64_t first) {
  nn_weight_copy_rows(t->weight, t->ours, piece, first, NN_FROM_MODEL);
  return dtype_has_scales(t->dtype)
             ? bin_write_integers(t->writer, t->weight, piece->base, t->error)
             : bin_write(t->writer, piece->base, (int64_t)moonlet_tensor_bytes(piece), t->error);
}

static moonlet_status move_pieces(const crossing *t) {
  moonlet_shape shape = nn_weight_rows(t->weight);
  int64_t rows = shape.dims[0], width = moonlet_shape_count(&shape) / rows;
  bool whole = dtype_has_scales(t->dtype) || shape.rank == 1;
  int64_t step = shape.dims[0] = whole ? rows : min64(rows, ceil_div(PIECE_VALUES, width));
  moonlet_tensor *buffer;
  TRY(moonlet_tensor_new(dtype_has_scales(t->dtype) ? MOONLET_F32 : t->dtype, &shape, &buffer,
                         t->error));
  moonlet_status status = MOONLET_OK;
  for (int64_t first = 0; first < rows && status == MOONLET_OK; first += step) {
    shape.dims[0] = min64(step, rows - first);
    moonlet_tensor piece = tensor_over_whole(buffer->dtype, &shape, 0, buffer->base);
    status = t->move_piece(t, &piece, first);
  }
  moonlet_tensor_release(buffer);
  return status;
}

/* A quantized parameter has no view in another order, so it goes through a copy. */
static moonlet_status move_quantized(crossing t, const moonlet_tensor *view, bool fills) {
  moonlet_tensor *copy;
  TRY(moonlet_tensor_new(MOONLET_F32, &view->layout.shape, &copy, t.error));
  if (!fills)
    tensor_copy(copy, view);
  t.ours = copy;
  moonlet_status status = move_pieces(&t);
  if (fills && status == MOONLET_OK)
    tensor_overwrite(view, copy);
  moonlet_tensor_release(copy);
  return status;
}

static moonlet_status move_parameter(crossing t, parameter *p, parameter_access access) {
  moonlet_tensor view;
  TRY(parameter_open(p, access, &view, t.error));
  t.ours = &view;
  moonlet_status status = moonlet_dtype_is_quantized(p->dtype)
                              ? move_quantized(t, &view, access == PARAMETER_OVERWRITE)
                              : move_pieces(&t);
  TRY(parameter_close(p, access, t.error));
  return status;
}

moonlet_status bin_read_values(bin_reader *reader, const nn_weight *weight, moonlet_dtype dtype,
                               parameter *target, moonlet_error *error) {
  crossing t = {read_piece, weight, dtype, .reader = reader, .error = error};
  return target ? move_parameter(t, target, PARAMETER_OVERWRITE) : move_pieces(&t);
}

moonlet_status bin_write_values(bin_writer *writer, const nn_weight *weight, moonlet_dtype dtype,
                                parameter *source, moonlet_error *error) {
  return move_parameter((crossing){write_piece, weight, dtype, .writer = writer, .error = error},
                        source, PARAMETER_READ);
}
