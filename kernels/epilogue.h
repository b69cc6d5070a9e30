#ifndef KERNELS_EPILOGUE_H
#define KERNELS_EPILOGUE_H

#include <stdbool.h>

/* What a kernel does to each result before storing it:
 * clamp(result * scale[column] + bias[column] + residual[same place as the result], low, high).
 * Parts that are NULL or false are left out. `residual` never overlaps the output. */
typedef struct {
  const float *scale, *bias, *residual;
  bool clamps;
  float low, high;
} epilogue;

#endif
