/* Walks a worker's share of the pixels of a batch, a stretch of one row at a time.
 *
 * Pixels are written in order, so a vector may spill past a pixel's last channel into the next,
 * which is written later. Only the end of the share needs a partial store. */
#ifndef KERNELS_VECTOR_PIXELS_H
#define KERNELS_VECTOR_PIXELS_H

#include "kernels/threads.h"

#include <stdbool.h>

typedef struct {
  int64_t sample, row;
  span cols;
  span pixels; /* from this stretch to the end of the share, numbered through the batch */
  int64_t height, width;
} stretch;

static inline stretch first_stretch(worker self, int64_t samples, int64_t height, int64_t width) {
  span pixels = worker_share(self, samples * height * width, 1);
  int64_t row = pixels.begin / width, col = pixels.begin % width;
  return (stretch){row / height, row % height, {col, min64(width, col + pixels.end - pixels.begin)},
                   pixels,       height,       width};
}

static inline void next_stretch(stretch *s) {
  s->pixels.begin += s->cols.end - s->cols.begin;
  s->cols = (span){0, min64(s->width, s->pixels.end - s->pixels.begin)};
  if (++s->row == s->height) {
    s->row = 0;
    s->sample++;
  }
}

#define FOR_EACH_STRETCH(s, self, samples, height, width)                                          \
  for (stretch s = first_stretch(self, samples, height, width); s.pixels.begin < s.pixels.end;     \
       next_stretch(&s))

#endif
