/* Moves a tensor of any layout to or from the row-major order of a file, a piece at a time. */
#ifndef FORMATS_STREAM_H
#define FORMATS_STREAM_H

#include "tensor/tensor.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "files are little-endian");

/* The buffer holds a piece of the widest dtype. */
enum { STREAM_PIECE = 128 * 1024, STREAM_BUFFER_SIZE = STREAM_PIECE * 8 };

typedef struct {
  void *buffer;
  struct XXH3_state_s *hash;
} tensor_stream;

/* It must be closed even after a failure. */
moonlet_status stream_open(tensor_stream *stream, moonlet_error *error);
void stream_close(tensor_stream *stream);

typedef struct {
  const moonlet_tensor *tensor; /* if it has no memory, what is read is dropped */
  moonlet_dtype dtype;          /* in the file */
  bool reading;
  /* Reads or writes the next `count` elements. */
  moonlet_status (*move)(void *context, void *elements, int64_t count, moonlet_error *error);
  void *context;
  uint64_t *checksum; /* may be NULL; gets the XXH3 of what was moved */
} transfer;

moonlet_status stream_transfer(const tensor_stream *stream, const transfer *job,
                               moonlet_error *error);

#endif
