#include "kernels/resample_taps.h"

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

static float weight_of(resample_method method, const pool_axis *axis, int64_t o, span inputs,
                       int64_t i) {
  int64_t count = inputs.end - inputs.begin;
  if (method == RESAMPLE_LINEAR && count == 2) {
    double share = centre(axis, o) - (double)inputs.begin;
    return (float)(i == inputs.begin ? 1 - share : share);
  }
  if (method == RESAMPLE_PADDED_AVERAGE)
    count = min64(axis->size, axis->in + axis->after - (o * axis->stride - axis->before));
  return 1 / (float)count;
}

static int64_t most_weights(resample_method method, const pool_axis *axis) {
  bool slides = method == RESAMPLE_AVERAGE || method == RESAMPLE_PADDED_AVERAGE;
  return slides ? axis->out * min64(axis->size, axis->in) : axis->in + 2 * axis->out;
}

static void fill_forward(resample_method method, const pool_axis *axis, taps *table,
                         float *weights) {
  for (int64_t o = 0; o < axis->out; o++) {
    span inputs = inputs_of(method, axis, o);
    table[o] = (taps){inputs.begin, inputs.end - inputs.begin, weights};
    for (int64_t i = inputs.begin; i < inputs.end; i++)
      *weights++ = weight_of(method, axis, o, inputs, i);
  }
}

static void fill_backward(resample_method method, const pool_axis *axis, taps *table,
                          float *weights) {
  for (int64_t i = 0, first = 0; i < axis->in; i++) {
    table[i] = (taps){first, 0, weights};
    for (int64_t o = first; o < axis->out; o++) {
      span inputs = inputs_of(method, axis, o);
      if (inputs.begin > i)
        break;
      if (inputs.end <= i)
        table[i].first = ++first;
      else
        weights[table[i].count++] = weight_of(method, axis, o, inputs, i);
    }
    weights += table[i].count;
  }
}

static int64_t results(const resampling *job, const pool_axis *axis) {
  return job->backward ? axis->in : axis->out;
}

size_t resample_scratch(const resampling *job) {
  const pool_axis *y = &job->shape.y, *x = &job->shape.x;
  return (size_t)(results(job, y) + results(job, x)) * sizeof(taps) +
         (size_t)(most_weights(job->method, y) + most_weights(job->method, x)) * sizeof(float);
}

resample_taps resample_taps_make(const resampling *job, void *scratch) {
  const pool_shape *shape = &job->shape;
  taps *y = scratch, *x = y + results(job, &shape->y);
  float *weights = (float *)(x + results(job, &shape->x));
  void (*fill)(resample_method, const pool_axis *, taps *, float *) =
      job->backward ? fill_backward : fill_forward;
  fill(job->method, &shape->y, y, weights);
  fill(job->method, &shape->x, x, weights + most_weights(job->method, &shape->y));
  return (resample_taps){y, x};
}
