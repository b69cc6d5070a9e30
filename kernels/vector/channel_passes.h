/* The four passes over memory that normalising by channel takes.
 *
 * They see the data as lines of `width` floats, a whole number of rows each, and per-channel
 * numbers are repeated to that width. So any channel count fills whole vectors. */
#ifndef KERNELS_VECTOR_CHANNEL_PASSES_H
#define KERNELS_VECTOR_CHANNEL_PASSES_H

#include "kernels/vector/vec_rows.h"

/* With d = x - mean, z = d * gain + offset, and g = dy, or 0 where a clamp holds z: */
typedef enum {
  PASS_MOMENTS,       /* sums += d, d * d */
  PASS_APPLY,         /* out = clamp(z + residual) */
  PASS_GRADIENT_SUMS, /* sums += g, g * d */
  PASS_GRADIENT,      /* out = g * gain + d * slope + level */
} pass_kind;

typedef struct {
  int64_t width;
  const float *x, *other; /* dy, or the residual */
  float *out;
  float low, high;
  float *mean, *gain, *offset, *slope, *level, *sums[2]; /* lines, padded to whole vectors */
} channel_pass;

enum { LINES_AT_ONCE = 4 };

/* `extra` asks for the residual when applying, and for the clamp's mask in the gradient. */
INLINE void pass_column(const channel_pass *p, pass_kind kind, bool extra, int lines, int64_t place,
                        int64_t at, int64_t left) {
  const vec low = vec_splat(p->low), high = vec_splat(p->high), mean = vec_load(p->mean + at);
  const vec gain = vec_load(p->gain + at), offset = vec_load(p->offset + at);
  const vec slope = vec_load(p->slope + at), level = vec_load(p->level + at);
  vec first = vec_load(p->sums[0] + at), second = vec_load(p->sums[1] + at);
  UNROLL for (int line = 0; line < lines; line++) {
    int64_t here = place + line * p->width + at;
    vec d = vec_load_upto(p->x + here, left) - mean, z = vec_fma(d, gain, offset), g = d;
    if (kind == PASS_APPLY) {
      z = extra ? z + vec_load_upto(p->other + here, left) : z;
      vec_store_upto(p->out + here, vec_clamp(z, low, high), left);
      continue;
    }
    if (kind != PASS_MOMENTS) {
      g = vec_load_upto(p->other + here, left);
      g = extra ? vec_keep((z > low) & (z < high), g) : g;
    }
    if (kind == PASS_GRADIENT)
      vec_store_upto(p->out + here, vec_fma(g, gain, vec_fma(d, slope, level)), left);
    first += g;
    second = vec_fma(g, d, second);
  }
  if (kind == PASS_MOMENTS || kind == PASS_GRADIENT_SUMS) {
    vec_store_upto(p->sums[0] + at, first, left);
    vec_store_upto(p->sums[1] + at, second, left);
  }
}

/* Asks for later lines in address order, at the pace that columns use up the present ones. From
 * main memory, the hardware's own prefetching falls behind on lines read side by side. */
INLINE void fetch_ahead(const channel_pass *p, pass_kind kind, bool extra, int64_t place,
                        int64_t at) {
  enum { LEAST_DISTANCE = 1024, TO_SECOND_LEVEL = 2 };
  int64_t ahead = place + max64(LINES_AT_ONCE * p->width, LEAST_DISTANCE) + at * LINES_AT_ONCE;
  UNROLL for (int i = 0; i < LINES_AT_ONCE * LANES; i += CACHE_LINE / sizeof(float)) {
    __builtin_prefetch(p->x + ahead + i, 0, TO_SECOND_LEVEL);
    if (kind == PASS_APPLY)
      __builtin_prefetch(p->out + ahead + i, 0, TO_SECOND_LEVEL);
    if (kind == PASS_APPLY ? extra : kind != PASS_MOMENTS)
      __builtin_prefetch(p->other + ahead + i, 0, TO_SECOND_LEVEL);
  }
}

/* Over the floats from `place`, where a line starts, to `end`. By value, so that stores to the
 * data cannot seem to change the pointers. */
INLINE void pass_over(channel_pass p, pass_kind kind, bool extra, int64_t place, int64_t end) {
  for (; place + LINES_AT_ONCE * p.width <= end; place += LINES_AT_ONCE * p.width)
    FOR_VECTORS(at, left, p.width, {
      fetch_ahead(&p, kind, extra, place, at);
      pass_column(&p, kind, extra, LINES_AT_ONCE, place, at, left);
    });
  for (; place < end; place += p.width)
    FOR_VECTORS(at, left, min64(p.width, end - place),
                pass_column(&p, kind, extra, 1, place, at, left));
}

#endif
