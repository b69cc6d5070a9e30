#include "formats/stream.h"

#include "kernels/integers.h"

#include <stdlib.h>
#include <xxhash.h>

moonlet_status stream_open(tensor_stream *stream, moonlet_error *error) {
  *stream = (tensor_stream){aligned_alloc(CACHE_LINE, STREAM_BUFFER_SIZE), XXH3_createState()};
  return stream->buffer && stream->hash ? MOONLET_OK : out_of_memory(error);
}

void stream_close(tensor_stream *stream) {
  free(stream->buffer);
  XXH3_freeState(stream->hash);
  *stream = (tensor_stream){0};
}

static moonlet_status move_piece(const tensor_stream *stream, const transfer *job,
                                 const layout *where, moonlet_error *error) {
  layout in_order = layout_contiguous(&where->shape);
  moonlet_tensor piece = tensor_over(job->tensor->dtype, where, job->tensor->base);
  moonlet_tensor staged = tensor_over(job->dtype, &in_order, stream->buffer);
  bool direct = piece.base && piece.dtype == staged.dtype && layout_is_contiguous(where);
  void *elements = moonlet_tensor_data(direct ? &piece : &staged);
  if (!direct && !job->reading)
    tensor_copy(&staged, &piece);
  TRY(job->move(job->context, elements, moonlet_shape_count(&where->shape), error));
  if (job->checksum)
    XXH3_64bits_update(stream->hash, elements, moonlet_tensor_bytes(&staged));
  if (!direct && job->reading && piece.base)
    tensor_copy(&piece, &staged);
  return MOONLET_OK;
}

/* As many whole rows as fit in a piece; a row that is too long is cut likewise. */
static moonlet_status move_rows(const tensor_stream *stream, const transfer *job,
                                const layout *where, moonlet_error *error) {
  int64_t count = moonlet_shape_count(&where->shape);
  if (count <= STREAM_PIECE)
    return count ? move_piece(stream, job, where, error) : MOONLET_OK;
  int64_t rows = where->shape.dims[0], together = max64(STREAM_PIECE / (count / rows), 1);
  for (int64_t row = 0; row < rows; row += together) {
    layout part = *where;
    part.shape.dims[0] = min64(together, rows - row);
    part.offset += row * where->strides[0];
    if (together == 1)
      part = layout_row(where, row);
    TRY(move_rows(stream, job, &part, error));
  }
  return MOONLET_OK;
}

moonlet_status stream_transfer(const tensor_stream *stream, const transfer *job,
                               moonlet_error *error) {
  XXH3_64bits_reset(stream->hash);
  TRY(move_rows(stream, job, &job->tensor->layout, error));
  if (job->checksum)
    *job->checksum = XXH3_64bits_digest(stream->hash);
  return MOONLET_OK;
}
