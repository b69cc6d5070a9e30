#ifndef KERNELS_EPILOGUE_H
#define KERNELS_EPILOGUE_H

#include <stdbool.h>
#include <stdint.h>

/* What a kernel does to each result before storing it:
 * clamp(result * scale[column] + bias[column] + residual[same place as the result], low, high).
 * Parts that are NULL or false are left out. `residual` never overlaps the output. */
typedef struct {
  const float *scale, *bias, *residual;
  bool clamps;
  float low, high;
} epilogue;

static inline bool epilogue_is_empty(const epilogue *finish) {
  return !finish->scale && !finish->bias && !finish->residual && !finish->clamps;
}

/* The epilogue of a block that starts at `column`, and `place` floats into the output. */
static inline epilogue epilogue_at(epilogue finish, int64_t column, int64_t place) {
  if (finish.scale)
    finish.scale += column;
  if (finish.bias)
    finish.bias += column;
  if (finish.residual)
    finish.residual += place;
  return finish;
}

#endif
