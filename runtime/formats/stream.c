#include "formats/stream.h"

#include <stdlib.h>
#include <xxhash.h>

moonlet_status stream_open(tensor_stream *stream, moonlet_error *error) {
  /* Only the pages that a lane uses ever take memory. */
  char *buffers = aligned_alloc(CACHE_LINE, (size_t)STREAM_LANES * STREAM_PIECE_SIZE);
  bool allocated = buffers;
  for (size_t i = 0; i < STREAM_LANES; i++) {
    stream->lanes[i] =
        (stream_lane){buffers ? buffers + i * STREAM_PIECE_SIZE : NULL, XXH3_createState()};
    allocated &= stream->lanes[i].hash != NULL;
  }
  return allocated ? MOONLET_OK : out_of_memory(error);
}

void stream_close(tensor_stream *stream) {
  free(stream->lanes[0].buffer);
  for (int i = 0; i < STREAM_LANES; i++)
    XXH3_freeState(stream->lanes[i].hash);
  *stream = (tensor_stream){0};
}

/* Some builds of xxHash for x86 have it. It gives the same sums, with the widest vectors. */
__attribute__((weak)) XXH_errorcode XXH3_64bits_update_dispatch(XXH3_state_t *state,
                                                                const void *bytes, size_t size);

void lane_hash(const stream_lane *lane, const void *bytes, int64_t size) {
  (XXH3_64bits_update_dispatch ? XXH3_64bits_update_dispatch
                               : XXH3_64bits_update)(lane->hash, bytes, (size_t)size);
}

typedef struct {
  const tensor_stream *stream;
  lane_task task;
  void *context;
  moonlet_error failure;
  atomic_bool failed;
} lane_work;

static void run_lane(void *context, worker self) {
  lane_work *work = context;
  moonlet_error own;
  self.count = (int)min64(self.count, STREAM_LANES);
  if (self.index < self.count &&
      work->task(work->context, &work->stream->lanes[self.index], self, &own) != MOONLET_OK &&
      !atomic_exchange(&work->failed, true))
    work->failure = own;
}

moonlet_status stream_run(const tensor_stream *stream, int64_t bytes, lane_task task, void *context,
                          moonlet_error *error) {
  lane_work work = {stream, task, context};
  threads_run(bytes > STREAM_PIECE_SIZE ? bytes : 0, run_lane, &work);
  return work.failed ? error_adopt(error, &work.failure) : MOONLET_OK;
}

/* One thread's part: the pieces whose middle elements lie in `share`. */
typedef struct {
  const transfer *job;
  const stream_lane *lane;
  span share;
} portion;

static moonlet_status move_piece(const portion *p, const layout *where, int64_t first,
                                 moonlet_error *error) {
  const transfer *job = p->job;
  int64_t count = moonlet_shape_count(&where->shape), middle = first + count / 2;
  if (middle < p->share.begin || middle >= p->share.end)
    return MOONLET_OK;
  layout in_order = layout_contiguous(&where->shape);
  moonlet_tensor piece = tensor_over(job->tensor->dtype, where, job->tensor->base);
  moonlet_tensor staged = tensor_over(job->dtype, &in_order, p->lane->buffer);
  if (piece.dtype == staged.dtype && layout_is_contiguous(where))
    return job->move(job->context, first, moonlet_tensor_data(&piece), count, error);
  if (!job->reading)
    tensor_copy(&staged, &piece);
  TRY(job->move(job->context, first, staged.base, count, error));
  if (job->reading)
    tensor_copy(&piece, &staged);
  return MOONLET_OK;
}

/* As many whole rows as fit in a piece; a row that is too long is cut likewise. */
static moonlet_status move_rows(const portion *p, const layout *where, int64_t first,
                                moonlet_error *error) {
  enum { LINE_OF_FLOATS = CACHE_LINE / sizeof(float) };
  int64_t count = moonlet_shape_count(&where->shape);
  int64_t room = STREAM_PIECE_SIZE / (int64_t)moonlet_dtype_size(p->job->dtype);
  if (count <= room)
    return move_piece(p, where, first, error);
  int64_t rows = where->shape.dims[0], length = count / rows, together = max64(room / length, 1);
  /* Rows are often adjacent in memory, where whole cache lines transpose fastest. */
  if (together > LINE_OF_FLOATS)
    together -= together % LINE_OF_FLOATS;
  for (int64_t row = 0; row < rows; row += together) {
    layout part = *where;
    part.shape.dims[0] = min64(together, rows - row);
    part.offset += row * where->strides[0];
    if (together == 1)
      part = layout_row(where, row);
    TRY(move_rows(p, &part, first + row * length, error));
  }
  return MOONLET_OK;
}

static moonlet_status move_share(void *context, const stream_lane *lane, worker self,
                                 moonlet_error *error) {
  const transfer *job = context;
  const layout *where = &job->tensor->layout;
  portion p = {job, lane, worker_share(self, moonlet_shape_count(&where->shape), 1)};
  return p.share.begin < p.share.end ? move_rows(&p, where, 0, error) : MOONLET_OK;
}

moonlet_status stream_transfer(const tensor_stream *stream, transfer job, moonlet_error *error) {
  moonlet_tensor bytes;
  TRY(moonlet_tensor_check(job.tensor, error));
  if (moonlet_dtype_is_quantized(job.dtype)) {
    bytes = tensor_over_whole(MOONLET_U8, &MOONLET_SHAPE((int64_t)moonlet_tensor_bytes(job.tensor)),
                              0, moonlet_tensor_data(job.tensor));
    job.tensor = &bytes;
    job.dtype = MOONLET_U8;
  }
  if (!job.reading)
    return move_share(&job, stream->lanes, (worker){0, 1}, error);
  return stream_run(stream, (int64_t)moonlet_tensor_bytes(job.tensor), move_share, &job, error);
}
