#ifndef KERNELS_DISTANCE_H
#define KERNELS_DISTANCE_H

#include "kernels/isa.h"

#include <stdint.h>

typedef struct {
  int64_t points, centres, width;
  const float *point_rows, *centre_rows;
  float *distances; /* points x centres */
} distance_job;

typedef struct {
  /* Euclidean, from the differences themselves, so that small distances are accurate too. */
  void (*run)(const distance_job *job);
} distance_kernels;

KERNEL_FAMILY(distance)

#endif
