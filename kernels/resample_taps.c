#include "kernels/resample_taps.h"

enum { WEIGHTS_PER_OUTPUT = 2 };

/* Where output o's centre falls among the inputs' centres. */
static double centre(const pool_axis *axis, int64_t o) {
  double at = ((double)o + 0.5) * (double)axis->in / (double)axis->out - 0.5;
  return at > 0 ? at : 0;
}

/* Both ends rise with o. */
static span inputs_of(resample_method method, const pool_axis *axis, int64_t o) {
  int64_t first;
  switch (method) {
  case RESAMPLE_ADAPTIVE_AVERAGE:
    return (span){o * axis->in / axis->out, ceil_div((o + 1) * axis->in, axis->out)};
  case RESAMPLE_NEAREST:
    first = o * axis->in / axis->out;
    return (span){first, first + 1};
  case RESAMPLE_LINEAR:
    first = (int64_t)centre(axis, o);
    return (span){first, min64(first + 2, axis->in)};
  default:
    return pool_window(axis, o);
  }
}

/* Input i's share of output o. Only for RESAMPLE_LINEAR does it depend on i. */
static float weight_of(resample_method method, const pool_axis *axis, int64_t o, int64_t i) {
  span inputs = inputs_of(method, axis, o);
  int64_t count = inputs.end - inputs.begin;
  if (method == RESAMPLE_LINEAR && count == 2) {
    double share = centre(axis, o) - (double)inputs.begin;
    return (float)(i == inputs.begin ? 1 - share : share);
  }
  if (method == RESAMPLE_PADDED_AVERAGE)
    count = min64(axis->size, axis->in + axis->after - (o * axis->stride - axis->before));
  return 1 / (float)count;
}

static void fill_forward(resample_method method, const pool_axis *axis, taps *table,
                         float *weights) {
  bool differ = method == RESAMPLE_LINEAR;
  for (int64_t o = 0; o < axis->out; o++) {
    span inputs = inputs_of(method, axis, o);
    table[o] = (taps){inputs.begin, inputs.end - inputs.begin, weights, differ};
    for (int i = 0; i <= differ; i++)
      *weights++ = weight_of(method, axis, o, inputs.begin + i);
  }
}

static void fill_backward(resample_method method, const pool_axis *axis, taps *table,
                          float *weights) {
  bool differ = method == RESAMPLE_LINEAR;
  for (int64_t o = 0; !differ && o < axis->out; o++)
    weights[o] = weight_of(method, axis, o, 0);
  for (int64_t i = 0, first = 0, end = 0; i < axis->in; i++) {
    while (end < axis->out && inputs_of(method, axis, end).begin <= i)
      end++;
    while (first < end && inputs_of(method, axis, first).end <= i)
      first++;
    table[i] = (taps){first, end - first, differ ? weights : weights + first, 1};
    for (int64_t o = first; differ && o < end; o++)
      *weights++ = weight_of(method, axis, o, i);
  }
}

static int64_t results(const resampling *job, const pool_axis *axis) {
  return job->backward ? axis->in : axis->out;
}

size_t resample_scratch(const resampling *job) {
  const pool_axis *y = &job->shape.y, *x = &job->shape.x;
  return (size_t)(results(job, y) + results(job, x)) * sizeof(taps) +
         (size_t)(y->out + x->out) * WEIGHTS_PER_OUTPUT * sizeof(float);
}

resample_taps resample_taps_make(const resampling *job, void *scratch) {
  const pool_shape *shape = &job->shape;
  taps *y = scratch, *x = y + results(job, &shape->y);
  float *weights = (float *)(x + results(job, &shape->x));
  void (*fill)(resample_method, const pool_axis *, taps *, float *) =
      job->backward ? fill_backward : fill_forward;
  fill(job->method, &shape->y, y, weights);
  fill(job->method, &shape->x, x, weights + WEIGHTS_PER_OUTPUT * shape->y.out);
  return (resample_taps){y, x};
}
