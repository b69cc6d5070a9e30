#include "kernels/pool.h"
#include "kernels/vector/pixels.h"
#include "kernels/vector/vec_narrow.h"

enum { BLOCK = 4 };

typedef struct {
  max_pool pool;
  const float *from;
  float *to;
  void *places;
} pool_job;

/* `left` is how many elements from `index` on may be touched. */
INLINE void store_places(void *places, bool bytes, int64_t index, ivec v, int64_t left) {
  if (!bytes)
    vec_store_upto((float *)places + index, (vec)v, left);
  else if (left >= LANES)
    vec_store_u8((uint8_t *)places + index, v);
  else
    for (int i = 0; i < left; i++)
      ((uint8_t *)places)[index + i] = (uint8_t)v[i];
}

INLINE ivec load_places(const void *places, bool bytes, int64_t index, int64_t left) {
  if (!bytes)
    return (ivec)vec_load_upto((const float *)places + index, left);
  if (left >= LANES)
    return vec_load_u8((const uint8_t *)places + index);
  uint8_t few[LANES] = {0};
  for (int i = 0; i < left; i++)
    few[i] = ((const uint8_t *)places)[index + i];
  return vec_load_u8(few);
}

/* The part of a window that lies inside the image. */
typedef struct {
  int64_t start; /* its first element in the input */
  int64_t height, width;
  int32_t first_place, places_per_row;
} window;

/* The elements before which accesses must end. */
typedef struct {
  int64_t from, to;
} room;

/* `vecs` vectors of channels. `ends` is NULL if whole vectors are known to fit. */
INLINE void pool_vectors(const pool_job *job, window w, int64_t index, bool bytes, int vecs,
                         const room *ends) {
  int64_t channels = job->pool.shape.channels, row_stride = job->pool.shape.x.in * channels;
  vec best[BLOCK];
  ivec place[BLOCK];
  UNROLL for (int v = 0; v < vecs; v++) {
    best[v] = vec_load_upto(job->from + w.start + v * LANES, ends ? ends->from - w.start : LANES);
    place[v] = w.first_place + (ivec){0};
  }
  _Pragma("GCC unroll 2") for (int64_t i = 0; i < w.height; i++) {
    for (int64_t j = i == 0; j < w.width; j++) {
      int64_t at = w.start + i * row_stride + j * channels;
      ivec here = (int32_t)(w.first_place + i * w.places_per_row + j) + (ivec){0};
      UNROLL for (int v = 0; v < vecs; v++) {
        vec value = vec_load_upto(job->from + at + v * LANES, ends ? ends->from - at : LANES);
        ivec wins = (value > best[v]) | vec_is_nan(value);
        best[v] = vec_select(wins, value, best[v]);
        place[v] = ivec_select(wins, here, place[v]);
      }
    }
  }
  UNROLL for (int v = 0; v < vecs; v++) {
    if (job->pool.clamps) {
      vec low = vec_splat(job->pool.low), high = vec_splat(job->pool.high);
      ivec nowhere = (bytes ? UINT8_MAX : -1) + (ivec){0};
      place[v] = ivec_select((best[v] > low) & (best[v] < high), place[v], nowhere);
      best[v] = vec_clamp(best[v], low, high);
    }
    int64_t left = ends ? ends->to - index : LANES;
    vec_store_upto(job->to + index + v * LANES, best[v], left);
    if (job->places)
      store_places(job->places, bytes, index + v * LANES, place[v], left);
  }
}

static void pool_any(const pool_job *shared, const stretch *s, room ends) {
  const pool_job job = *shared; /* stores cannot alias a copy */
  const pool_axis *y = &job.pool.shape.y, *x = &job.pool.shape.x;
  int64_t channels = job.pool.shape.channels, index = s->pixels.begin * channels;
  bool bytes = places_fit_bytes(&job.pool.shape);
  span rows = pool_window(y, s->row);
  int64_t rows_cut = rows.begin - (s->row * y->stride - y->before);
  for (int64_t col = s->cols.begin; col < s->cols.end; col++, index += channels) {
    span cols = pool_window(x, col);
    window w = {((s->sample * y->in + rows.begin) * x->in + cols.begin) * channels,
                rows.end - rows.begin, cols.end - cols.begin,
                (int32_t)(rows_cut * x->size + cols.begin - (col * x->stride - x->before)),
                (int32_t)x->size};
    int64_t c = 0;
    for (; c + BLOCK * LANES <= channels; c += BLOCK * LANES, w.start += BLOCK * LANES)
      pool_vectors(&job, w, index + c, bytes, BLOCK, NULL);
    for (; c < channels; c += LANES, w.start += LANES)
      pool_vectors(&job, w, index + c, bytes, 1, &ends);
  }
}

/* Whole 2x2 windows side by side: the usual case, and with few channels it is all overhead. */
static bool halves(const pool_axis *axis) {
  return axis->size == 2 && axis->stride == 2 && axis->before == 0 && axis->out * 2 <= axis->in;
}

static void pool_halves(const pool_job *shared, const stretch *s) {
  const pool_job job = *shared;
  const pool_shape *shape = &job.pool.shape;
  int64_t channels = shape->channels, index = s->pixels.begin * channels;
  int64_t start =
      ((s->sample * shape->y.in + 2 * s->row) * shape->x.in + 2 * s->cols.begin) * channels;
  for (int64_t n = s->cols.end - s->cols.begin; n > 0;
       n--, index += channels, start += 2 * channels)
    for (int64_t c = 0; c < channels; c += LANES)
      pool_vectors(&job, (window){start + c, 2, 2, 0, 2}, index + c, true, 1, NULL);
}

/* Whether a whole vector fits after the stretch, in the share and so in any larger array. */
static bool has_room(const stretch *s, int64_t channels) {
  int64_t after = s->pixels.end - s->pixels.begin - (s->cols.end - s->cols.begin);
  return channels % LANES == 0 || after * channels >= LANES;
}

static void forward_share(void *context, worker self) {
  const pool_job *job = context;
  const pool_shape *shape = &job->pool.shape;
  int64_t inputs = shape->samples * shape->y.in * shape->x.in * shape->channels;
  bool simple = halves(&shape->y) && halves(&shape->x);
  FOR_EACH_STRETCH(s, self, shape->samples, shape->y.out, shape->x.out) {
    if (simple && has_room(&s, shape->channels))
      pool_halves(job, &s);
    else
      pool_any(job, &s, (room){inputs, s.pixels.end * shape->channels});
  }
}

/* The windows that hold input i. */
static span windows_over(const pool_axis *axis, int64_t i) {
  int64_t padded = i + axis->before;
  return (span){ceil_div(max64(padded - axis->size + 1, 0), axis->stride),
                min64(padded / axis->stride + 1, axis->out)};
}

/* The same, from those that held input i - 1. */
INLINE span windows_next(const pool_axis *axis, span windows, int64_t i) {
  int64_t padded = i + axis->before;
  return (span){windows.begin + (windows.begin * axis->stride + axis->size <= padded),
                windows.end + (windows.end < axis->out && windows.end * axis->stride <= padded)};
}

typedef struct {
  int64_t sample, row, col;
  span rows, cols; /* of the windows over it */
} input_pixel;

INLINE void unpool_vectors(const pool_job *job, input_pixel p, int64_t c, int64_t index, bool bytes,
                           int vecs, const room *ends) {
  const pool_axis *y = &job->pool.shape.y, *x = &job->pool.shape.x;
  vec sum[BLOCK] = {0};
  for (int64_t i = p.rows.begin; i < p.rows.end; i++)
    for (int64_t j = p.cols.begin; j < p.cols.end; j++) {
      int64_t at = ((p.sample * y->out + i) * x->out + j) * job->pool.shape.channels + c;
      int64_t left = ends ? ends->from - at : LANES;
      int32_t place = (int32_t)((p.row + y->before - i * y->stride) * x->size + p.col + x->before -
                                j * x->stride);
      UNROLL for (int v = 0; v < vecs; v++) {
        sum[v] += vec_keep(load_places(job->places, bytes, at + v * LANES, left) == place,
                           vec_load_upto(job->from + at + v * LANES, left));
      }
    }
  UNROLL for (int v = 0; v < vecs; v++) {
    vec_store_upto(job->to + index + v * LANES, sum[v], ends ? ends->to - index : LANES);
  }
}

static void unpool_any(const pool_job *shared, const stretch *s, room ends) {
  const pool_job job = *shared;
  const pool_shape *shape = &job.pool.shape;
  int64_t channels = shape->channels, index = s->pixels.begin * channels;
  bool bytes = places_fit_bytes(shape);
  input_pixel p = {s->sample, s->row, s->cols.begin, windows_over(&shape->y, s->row),
                   windows_over(&shape->x, s->cols.begin)};
  for (; p.col < s->cols.end;
       p.cols = windows_next(&shape->x, p.cols, ++p.col), index += channels) {
    int64_t c = 0;
    for (; c + BLOCK * LANES <= channels; c += BLOCK * LANES)
      unpool_vectors(&job, p, c, index + c, bytes, BLOCK, NULL);
    for (; c < channels; c += LANES)
      unpool_vectors(&job, p, c, index + c, bytes, 1, &ends);
  }
}

/* A whole input row. */
static void unpool_halves(const pool_job *job, const stretch *s) {
  const pool_shape *shape = &job->pool.shape;
  int64_t channels = shape->channels, count = shape->x.out * channels;
  int64_t start = (s->sample * shape->y.out + s->row / 2) * count;
  const float *dy = job->from + start;
  const uint8_t *places = (const uint8_t *)job->places + start;
  float *dx = job->to + s->pixels.begin * channels;
  ivec left = (int32_t)(s->row % 2 * 2) + (ivec){0}, right = left + 1;
  if (channels <= LANES) {
    for (int64_t at = 0; at < count; at += channels) {
      ivec place = vec_load_u8(places + at);
      vec value = vec_load(dy + at);
      vec_store(dx + 2 * at, vec_keep(place == left, value));
      vec_store(dx + 2 * at + channels, vec_keep(place == right, value));
    }
  } else {
    for (int64_t at = 0; at < count; at += channels)
      for (int64_t next = 0; next < channels; next += LANES) {
        int64_t c = min64(next, channels - LANES);
        ivec place = vec_load_u8(places + at + c);
        vec value = vec_load(dy + at + c);
        vec_store(dx + 2 * at + c, vec_keep(place == left, value));
        vec_store(dx + 2 * at + channels + c, vec_keep(place == right, value));
      }
  }
  if (shape->x.in > 2 * shape->x.out)
    memset(dx + 2 * count, 0, (size_t)(shape->x.in * channels - 2 * count) * sizeof(float));
}

static void backward_share(void *context, worker self) {
  const pool_job *job = context;
  const pool_shape *shape = &job->pool.shape;
  int64_t channels = shape->channels, row_size = shape->x.out * channels;
  int64_t outputs = shape->samples * shape->y.out * row_size;
  bool simple = halves(&shape->y) && halves(&shape->x);
  FOR_EACH_STRETCH(s, self, shape->samples, shape->y.in, shape->x.in) {
    int64_t unread = outputs - (s.sample * shape->y.out + s.row / 2 + 1) * row_size;
    if (simple && s.cols.end - s.cols.begin == s.width && s.row / 2 < shape->y.out &&
        (channels >= LANES || (unread >= LANES && has_room(&s, channels))))
      unpool_halves(job, &s);
    else
      unpool_any(job, &s, (room){outputs, s.pixels.end * channels});
  }
}

static bool is_global(const pool_axis *axis) {
  return axis->out == 1 && axis->size == axis->in && axis->before == 0;
}

/* With one large window, a place is a pixel's number, and nearly all of the gradient is zeros. */
static void backward_global_share(void *context, worker self) {
  const pool_job *job = context;
  const pool_shape *shape = &job->pool.shape;
  int64_t channels = shape->channels, pixels = shape->y.in * shape->x.in;
  span samples = worker_share(self, shape->samples, 1);
  for (int64_t sample = samples.begin; sample < samples.end; sample++) {
    float *dx = memset(job->to + sample * pixels * channels, 0,
                       (size_t)(pixels * channels) * sizeof(float));
    for (int64_t c = 0, at = sample * channels; c < channels; c++, at++) {
      int64_t place = ((const int32_t *)job->places)[at];
      if (place >= 0)
        dx[place * channels + c] = job->from[at];
    }
  }
}

static int64_t cost(const pool_shape *shape) {
  int64_t reads = shape->y.out * shape->y.size * shape->x.out * shape->x.size;
  return shape->samples * reads * (shape->channels + LANES);
}

static void forward(const max_pool *pool, const float *x, float *y, void *places) {
  threads_run(cost(&pool->shape), forward_share, &(pool_job){*pool, x, y, places});
}

static void backward(const max_pool *pool, const float *dy, const void *places, float *dx) {
  const pool_shape *shape = &pool->shape;
  bool sparse = is_global(&shape->y) && is_global(&shape->x) && !places_fit_bytes(shape);
  threads_run(cost(shape), sparse ? backward_global_share : backward_share,
              &(pool_job){*pool, dy, dx, (void *)places});
}

const max_pool_kernels PER_ISA(max_pool_kernels) = {.forward = forward, .backward = backward};
