#ifndef KERNELS_RESAMPLE_TAPS_H
#define KERNELS_RESAMPLE_TAPS_H

#include "kernels/pool.h"

/* The neighbours that one result sums along one axis. */
typedef struct {
  int64_t first, count;
  const float *weights;
  int64_t weight_step; /* 0 if all share one weight */
} taps;

typedef struct {
  const taps *y, *x; /* one for each row and column of the result */
} resample_taps;

/* The tables lie in `scratch`. */
resample_taps resample_taps_make(const resampling *job, void *scratch);

#endif
