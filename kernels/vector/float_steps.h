/* The elementwise primitives on floats. */
#ifndef KERNELS_VECTOR_FLOAT_STEPS_H
#define KERNELS_VECTOR_FLOAT_STEPS_H

#include "kernels/elementwise.h"
#include "kernels/vector/vec.h"

#define float_step PER_ISA(float_step)
void float_step(const program_step *step, float *out, const void *const *arguments, int64_t count);

#endif
