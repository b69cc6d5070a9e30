/* Values go to and from quantized tensors through floats, a piece at a time. */
#include "kernels/quantize.h"
#include "tensor/quantized.h"

#include <math.h>
#include <string.h>

enum { PIECE = 8 * QUANT_SUPERBLOCK, COST_OF_A_VALUE = 8 };

static bool is_quantized(const moonlet_tensor *t) {
  return moonlet_dtype_is_quantized(t->dtype);
}

static bool is_dense_f32(const moonlet_tensor *t) {
  return t->dtype == MOONLET_F32 && layout_is_contiguous(&t->layout);
}

/* Up to `count` values from number `first` on, as far as their row goes. */
static moonlet_tensor part_of_row(const moonlet_tensor *t, int64_t first, int64_t count) {
  const layout *whole = &t->layout;
  int rank = whole->shape.rank;
  int64_t width = shape_width(&whole->shape);
  layout part = {MOONLET_SHAPE(min64(count, width - first % width)),
                 {rank ? whole->strides[rank - 1] : 1},
                 whole->offset};
  for (int axis = rank - 1; axis >= 0; first /= whole->shape.dims[axis--])
    part.offset += first % whole->shape.dims[axis] * whole->strides[axis];
  return tensor_over(t->dtype, &part, t->base);
}

static void move_plain(const moonlet_tensor *t, span range, float *floats, bool reading) {
  for (int64_t at = range.begin, count; at < range.end; at += count) {
    moonlet_tensor part = part_of_row(t, at, range.end - at);
    layout dense = layout_contiguous(&part.layout.shape);
    moonlet_tensor staged = tensor_over(MOONLET_F32, &dense, floats + (at - range.begin));
    tensor_copy(reading ? &staged : &part, reading ? &part : &staged);
    count = part.layout.shape.dims[0];
  }
}

static int64_t block_values(const quant_matrix *m) {
  return m->scales ? 1 : quant_block_of(m->format).values;
}

/* `range` counts through the whole matrix, and holds whole blocks or lies within one. */
static void decode(const quant_matrix *m, span range, float *to) {
  int64_t block = block_values(m), count = range.end - range.begin;
  if (count < block) {
    float whole[QUANT_SUPERBLOCK];
    int64_t start = range.begin / block * block;
    decode(m, (span){start, start + block}, whole);
    memcpy(to, whole + (range.begin - start), (size_t)count * sizeof *to);
    return;
  }
  for (int64_t at = range.begin; at < range.end; at += count) {
    int64_t row = at / m->cols, column = at % m->cols;
    count = min64(range.end - at, m->cols - column);
    KERNELS(dequantize)
        ->run(m, (span){row, row + 1}, (span){column, column + count}, to + (at - range.begin),
              count);
  }
}

static int largest_integer(const quant_matrix *m) {
  return m->format == QUANT_INT8 ? INT8_MAX : 7;
}

static void put_integers(const quant_matrix *m, span range, const int8_t *integers) {
  uint8_t *bytes = (uint8_t *)m->data;
  if (m->format == QUANT_INT8)
    memcpy(bytes + range.begin, integers, (size_t)(range.end - range.begin));
  else
    for (int64_t at = range.begin; at < range.end; at++, integers++)
      bytes[at / 2] = at % 2 ? (bytes[at / 2] & 0xf0) | (*integers & 15)
                             : (bytes[at / 2] & 15) | (*integers & 15) << 4;
}

static void encode_integers(const quant_matrix *m, span range, const float *from) {
  int8_t integers[PIECE];
  for (int64_t at = range.begin, count; at < range.end; at += count) {
    int64_t column = at % m->cols, scale = 0, done = at - range.begin;
    count = range.end - at;
    if (m->group) {
      scale = at / m->cols * quant_scales_per_row(m) + column / m->group;
      count = min64(count, min64(m->cols - column, m->group - column % m->group));
    }
    KERNELS(quantize)->integers(from + done, count, m->scales[scale], largest_integer(m),
                                integers + done);
  }
  put_integers(m, range, integers);
}

static void encode(const quant_matrix *m, span range, const float *from) {
  int64_t block = block_values(m), count = range.end - range.begin;
  if (m->scales) {
    encode_integers(m, range, from);
  } else if (count < block) {
    float whole[QUANT_SUPERBLOCK];
    span around = {range.begin / block * block, round_up(range.end, block)};
    decode(m, around, whole);
    memcpy(whole + (range.begin - around.begin), from, (size_t)count * sizeof *from);
    encode(m, around, whole);
  } else {
    KERNELS(quantize)->blocks(m->format, from, count,
                              (uint8_t *)m->data + quant_bytes(m->format, range.begin));
  }
}

static span shifted(span range, int64_t by) {
  return (span){range.begin + by, range.end + by};
}

/* In `room`, unless they are floats in order already. */
static const float *read_floats(const moonlet_tensor *t, span range, float *room) {
  if (is_dense_f32(t))
    return (const float *)moonlet_tensor_data(t) + range.begin;
  if (is_quantized(t))
    decode(&t->stored, shifted(range, t->layout.offset), room);
  else
    move_plain(t, range, room, true);
  return room;
}

typedef struct {
  const moonlet_tensor *to, *from;
  int64_t count;
  float largest[THREADS_MAX];
} job;

static void copy_piece(const job *j, span piece) {
  float room[PIECE];
  if (is_quantized(j->to))
    encode(&j->to->stored, shifted(piece, j->to->layout.offset), read_floats(j->from, piece, room));
  else if (is_dense_f32(j->to))
    read_floats(j->from, piece, (float *)moonlet_tensor_data(j->to) + piece.begin);
  else
    move_plain(j->to, piece, (float *)read_floats(j->from, piece, room), false);
}

static void copy_share(void *context, worker self) {
  const job *j = context;
  /* Two threads must not write the halves of one byte. */
  bool alone = j->to->dtype == MOONLET_INT4 && j->to->layout.offset % 2;
  if (alone && self.index > 0)
    return;
  span mine = worker_share(alone ? (worker){0, 1} : self, j->count, PIECE);
  for (int64_t at = mine.begin; at < mine.end; at += PIECE)
    copy_piece(j, (span){at, min64(at + PIECE, mine.end)});
}

static void run(job *j, void (*task)(void *context, worker self)) {
  j->count = moonlet_shape_count(&j->from->layout.shape);
  if (j->count)
    threads_run(j->count * COST_OF_A_VALUE, task, j);
}

void quantized_copy(const moonlet_tensor *to, const moonlet_tensor *from) {
  if (to->dtype == from->dtype && !dtype_has_scales(to->dtype) && moonlet_tensor_is_contiguous(to))
    memcpy(moonlet_tensor_data(to), moonlet_tensor_data(from), moonlet_tensor_bytes(to));
  else
    run(&(job){to, from}, copy_share);
}

/* Pieces are read whole, since a block of `t` cannot be cut. */
static void measure(const moonlet_tensor *t, span range, int64_t group, float *largest) {
  float room[PIECE];
  for (int64_t at = range.begin; at < range.end; at += PIECE) {
    int64_t end = min64(at + PIECE, range.end);
    const float *values = read_floats(t, (span){at, end}, room);
    for (int64_t i = at, stop; i < end; i = stop) {
      int64_t index = (i - range.begin) / group;
      stop = min64(end, range.begin + (index + 1) * group);
      largest[index] =
          fmaxf(largest[index], KERNELS(quantize)->largest_magnitude(values + (i - at), stop - i));
    }
  }
}

static void measure_share(void *context, worker self) {
  job *j = context;
  float largest = 0;
  measure(j->from, worker_share(self, j->count, PIECE), j->count, &largest);
  j->largest[self.index] = largest;
}

static float largest_magnitude(const moonlet_tensor *t) {
  job j = {.from = t};
  run(&j, measure_share);
  return KERNELS(quantize)->largest_magnitude(j.largest, THREADS_MAX);
}

moonlet_status quantized_check_values(moonlet_dtype dtype, const moonlet_tensor *from,
                                      moonlet_error *error) {
  float largest =
      moonlet_dtype_is_quantized(dtype) && dtype != from->dtype ? largest_magnitude(from) : 0;
  if (isinf(largest))
    return invalid(error, "%s cannot hold a NaN or an infinity", moonlet_dtype_names[dtype]);
  if (largest > QUANT_LARGEST_VALUE && !dtype_has_scales(dtype))
    return invalid(error, "%s holds values up to %g, got %g", moonlet_dtype_names[dtype],
                   (double)QUANT_LARGEST_VALUE, (double)largest);
  return MOONLET_OK;
}

static void measure_rows(void *context, worker self) {
  const job *j = context;
  const quant_matrix *m = &j->to->stored;
  span mine = worker_share(self, m->rows, 1);
  for (int64_t row = mine.begin; row < mine.end; row++)
    measure(j->from, (span){row * m->cols, (row + 1) * m->cols}, m->group,
            (float *)m->scales + row * quant_scales_per_row(m));
}

static void fit_scales(const moonlet_tensor *to, const moonlet_tensor *from, int64_t count) {
  float *scales = memset(to->base, 0, (size_t)count * sizeof *scales);
  if (to->stored.group)
    run(&(job){to, from}, measure_rows);
  else
    scales[0] = largest_magnitude(from);
  for (int64_t i = 0; i < count; i++)
    scales[i] = scales[i] > 0 ? scales[i] / (float)largest_integer(&to->stored) : 1;
}

void tensor_overwrite(const moonlet_tensor *to, const moonlet_tensor *from) {
  const quant_matrix *m = &to->stored;
  bool alike = to->dtype == from->dtype && m->group == from->stored.group;
  if (m->scales && alike && moonlet_tensor_is_contiguous(from)) {
    memcpy(to->base, from->base, moonlet_tensor_bytes(to));
    return;
  }
  int64_t scales = dtype_scale_count(to->dtype, &to->layout.shape, m->group);
  if (scales && alike)
    memcpy(to->base, quantized_first_scale(from), (size_t)scales * sizeof(float));
  else if (scales)
    fit_scales(to, from, scales);
  if (to->dtype == MOONLET_INT4 && m->rows * m->cols % 2)
    ((uint8_t *)m->data)[m->rows * m->cols / 2] = 0; /* its spare half is saved too */
  tensor_copy(to, from);
}
