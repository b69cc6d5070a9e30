/* Runs a short program of primitives over cache-sized tiles, with NumPy's broadcasting. */
#ifndef KERNELS_ELEMENTWISE_H
#define KERNELS_ELEMENTWISE_H

#include "kernels/copy.h"
#include "kernels/primitives.h"

enum { PROGRAM_MAX_INPUTS = 8, PROGRAM_MAX_STEPS = 12, STEP_MAX_ARGUMENTS = 3 };

/* An argument is the number of an input, or PROGRAM_MAX_INPUTS plus that of an earlier step.
 * Those that the primitive does not take are 0. */
typedef struct {
  primitive does;
  uint8_t arguments[STEP_MAX_ARGUMENTS];
  double constants[2];
} program_step;

typedef struct {
  void *data;
  element type;
  int rank;
  const int64_t *dims;
} dense_array;

/* The last step gives `out`, which is not empty and may replace an input of its type and shape. */
typedef struct {
  const program_step *steps;
  int step_count, input_count;
  bool on_integers; /* the steps work in i64 rather than fp32, and are not curves */
  dense_array in[PROGRAM_MAX_INPUTS], out;
} elementwise_job;

typedef struct {
  /* False if integers were divided by zero or raised to a negative power. */
  bool (*run)(const elementwise_job *job);
} elementwise_kernels;

KERNEL_FAMILY(elementwise)

#endif
