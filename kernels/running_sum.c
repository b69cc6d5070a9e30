#include "kernels/running_sum.h"

#include <string.h>

typedef struct {
  lines along;
  const void *x;
  element type;
  bool reverse;
  void *running;
  int64_t *totals;
} summing;

/* `width` lines side by side, whose first elements are at `at`; the next are `step` further. */
static inline void sum_floats(const summing *s, int64_t at, int64_t step, int64_t width,
                              double *restrict sums) {
  const float *x = s->x;
  float *y = s->running;
  for (int64_t left = s->along.length; left > 0; left--, at += step)
    for (int64_t i = 0; i < width; i++)
      y[at + i] = (float)(sums[i] += x[at + i]);
}

static inline void sum_integers(summing s, int64_t at, int64_t step, int64_t width,
                                uint64_t *restrict sums) {
  int64_t *y = s.running;
  for (int64_t left = s.along.length; left > 0; left--, at += step)
    for (int64_t i = 0; i < width; i++) {
      sums[i] += (uint64_t)integer_at(s.x, s.type, at + i);
      if (y)
        y[at + i] = (int64_t)sums[i];
    }
}

static void sum_task(void *context, worker self) {
  const summing *s = context;
  lines along = s->along;
  int64_t step = s->reverse ? -along.inner : along.inner;
  union {
    double floats[BUNDLE_MAX_LINES];
    uint64_t integers[BUNDLE_MAX_LINES];
  } sums;
  span left = share_of_lines(self, along);
  for (bundle b; take_bundle(along, &left, &b);) {
    memset(&sums, 0, (size_t)b.count * sizeof(double));
    int64_t at = b.offset + (s->reverse ? (along.length - 1) * along.inner : 0);
    if (along.inner > 1 && s->type == ELEMENT_F32)
      sum_floats(s, at, step, b.count, sums.floats);
    else if (along.inner > 1)
      sum_integers(*s, at, step, b.count, sums.integers);
    for (int64_t row = 0; along.inner == 1 && row < b.count; row++, at += along.length)
      if (s->type == ELEMENT_F32)
        sum_floats(s, at, step, 1, &sums.floats[row]);
      else
        sum_integers(*s, at, step, 1, &sums.integers[row]);
    if (s->totals)
      memcpy(s->totals + b.first, sums.integers, (size_t)b.count * sizeof(int64_t));
  }
}

void running_sums(lines along, const void *x, element type, bool reverse, void *y) {
  threads_run(lines_elements(along) * 8, sum_task, &(summing){along, x, type, reverse, y});
}

void integer_sums(lines along, const void *x, element type, int64_t *y) {
  threads_run(lines_elements(along) * 8, sum_task, &(summing){along, x, type, .totals = y});
}
