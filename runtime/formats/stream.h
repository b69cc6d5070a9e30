/* Moves a tensor of any layout to or from the row-major order of a file, a piece at a time. */
#ifndef FORMATS_STREAM_H
#define FORMATS_STREAM_H

#include "kernels/threads.h"
#include "tensor/tensor.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "files are little-endian");

enum { STREAM_PIECE_SIZE = 512 * 1024, STREAM_LANES = 4 };

/* What one thread works with. */
typedef struct {
  void *buffer; /* of STREAM_PIECE_SIZE bytes */
  struct XXH3_state_s *hash;
} stream_lane;

typedef struct {
  stream_lane lanes[STREAM_LANES];
} tensor_stream;

/* It must be closed even after a failure. */
moonlet_status stream_open(tensor_stream *stream, moonlet_error *error);
void stream_close(tensor_stream *stream);

/* Adds to the lane's checksum. */
void lane_hash(const stream_lane *lane, const void *bytes, int64_t size);

typedef moonlet_status (*lane_task)(void *context, const stream_lane *lane, worker self,
                                    moonlet_error *error);
/* On as many threads as moving `bytes` repays. If several fail, it gives one of their errors. */
moonlet_status stream_run(const tensor_stream *stream, int64_t bytes, lane_task task, void *context,
                          moonlet_error *error);

typedef struct {
  const moonlet_tensor *tensor;
  moonlet_dtype dtype; /* in the file; if quantized, a contiguous tensor's too, moved as bytes */
  bool reading;
  /* Reads or writes `count` elements from number `first` on. Writes come in order, from the
   * calling thread; reads come from several threads at once. */
  moonlet_status (*move)(void *context, int64_t first, void *elements, int64_t count,
                         moonlet_error *error);
  void *context;
} transfer;

moonlet_status stream_transfer(const tensor_stream *stream, transfer job, moonlet_error *error);

#endif
