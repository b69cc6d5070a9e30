/* The elementwise primitives on 64-bit integers, which wrap on overflow. */
#ifndef KERNELS_INTEGER_STEPS_H
#define KERNELS_INTEGER_STEPS_H

#include "kernels/elementwise.h"

/* False if a result is undefined. */
bool integer_step(const program_step *step, int64_t *out, const void *const *arguments,
                  int64_t count);

#endif
