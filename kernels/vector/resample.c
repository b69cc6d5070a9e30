#include "kernels/resample_taps.h"
#include "kernels/vector/pixels.h"
#include "kernels/vector/vec.h"

enum { BLOCK = 4 };

typedef struct {
  resample_taps taps;
  int64_t samples, channels, from_height, from_width, to_height, to_width;
  const float *from;
  float *to;
} resample_job;

typedef struct {
  int64_t channels, row_stride;
  const float *from_end, *to_end;
} bounds;

/* `vecs` vectors of channels. Only a single one can overhang. */
INLINE void sum_taps(bounds in, taps y, taps x, const float *from, float *to, int vecs) {
  vec total[BLOCK] = {0};
  for (int64_t i = 0; i < y.count; i++) {
    vec row[BLOCK] = {0};
    for (int64_t j = 0; j < x.count; j++) {
      const float *at = from + i * in.row_stride + j * in.channels;
      UNROLL for (int v = 0; v < vecs; v++) {
        vec value = vecs > 1 ? vec_load(at + v * LANES) : vec_load_upto(at, in.from_end - at);
        row[v] = vec_fma(value, vec_splat(x.weights[j * x.weight_step]), row[v]);
      }
    }
    UNROLL for (int v = 0; v < vecs; v++) {
      total[v] = vec_fma(row[v], vec_splat(y.weights[i * y.weight_step]), total[v]);
    }
  }
  UNROLL for (int v = 0; v < vecs; v++) {
    vec_store_upto(to + v * LANES, total[v], vecs > 1 ? LANES : in.to_end - to);
  }
}

INLINE void sum_pixel(bounds in, taps y, taps x, const float *from, float *to) {
  int64_t c = 0;
  for (; c + BLOCK * LANES <= in.channels; c += BLOCK * LANES)
    sum_taps(in, y, x, from + c, to + c, BLOCK);
  for (; c < in.channels; c += LANES)
    sum_taps(in, y, x, from + c, to + c, 1);
}

INLINE taps exactly(taps t, int count) {
  t.count = count;
  return t;
}

static void resample_share(void *context, worker self) {
  const resample_job job = *(const resample_job *)context;
  int64_t row_stride = job.from_width * job.channels;
  FOR_EACH_STRETCH(s, self, job.samples, job.to_height, job.to_width) {
    bounds in = {job.channels, row_stride, job.from + job.samples * job.from_height * row_stride,
                 job.to + s.pixels.end * job.channels};
    taps y = job.taps.y[s.row];
    const float *row = job.from + (s.sample * job.from_height + y.first) * row_stride;
    float *to = job.to + s.pixels.begin * job.channels;
    for (int64_t col = s.cols.begin; col < s.cols.end; col++, to += job.channels) {
      taps x = job.taps.x[col];
      const float *from = row + x.first * job.channels;
      if (y.count == 1 && x.count == 1)
        sum_pixel(in, exactly(y, 1), exactly(x, 1), from, to);
      else if (y.count == 2 && x.count == 2)
        sum_pixel(in, exactly(y, 2), exactly(x, 2), from, to);
      else
        sum_pixel(in, y, x, from, to);
    }
  }
}

static void run(const resampling *how, const float *from, float *to, void *scratch) {
  const pool_axis *y = &how->shape.y, *x = &how->shape.x;
  resample_job job = {.taps = resample_taps_make(how, scratch),
                      .samples = how->shape.samples,
                      .channels = how->shape.channels,
                      .from_height = how->backward ? y->out : y->in,
                      .from_width = how->backward ? x->out : x->in,
                      .to_height = how->backward ? y->in : y->out,
                      .to_width = how->backward ? x->in : x->out,
                      .from = from,
                      .to = to};
  int64_t pixels = job.samples * (y->in * x->in + y->out * x->out);
  threads_run(pixels * (job.channels + 2 * LANES), resample_share, &job);
}

const resample_kernels PER_ISA(resample_kernels) = {.run = run};
