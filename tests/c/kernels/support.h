/* What the kernel tests share. */
#ifndef TESTS_KERNELS_SUPPORT_H
#define TESTS_KERNELS_SUPPORT_H

#include "kernels/counter_random.h"
#include "kernels/isa.h"
#include "kernels/threads.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

/* The plain build comes first, so that the others can be compared with it. */
#define FOR_EACH_ISA(which)                                                                        \
  for (isa which = ISA_PLAIN; which < ISA_COUNT; which++)                                          \
    if (isa_available(which))

static inline uint64_t draw(void) {
  static uint64_t drawn;
  return random_at(1, drawn++);
}

static inline int64_t draw_between(int64_t low, int64_t high) {
  return low + (int64_t)(draw() % (uint64_t)(high - low + 1));
}

/* From -1 to 1, in a block of exactly that size so that sanitizers see an overrun. */
static inline float *draw_floats(int64_t count) {
  float *x = malloc((size_t)max64(count, 1) * sizeof(float));
  for (int64_t i = 0; i < count; i++)
    x[i] = (float)(draw() >> 40) / (1 << 23) - 1;
  return x;
}

static inline float *copy_floats(const float *x, int64_t count) {
  return memcpy(malloc((size_t)max64(count, 1) * sizeof(float)), x, (size_t)count * sizeof(float));
}

/* Full of NaNs, so that reading it before writing shows. */
static inline void *dirty_scratch(size_t bytes) {
  size_t size = (size_t)round_up((int64_t)bytes + 1, CACHE_LINE);
  return memset(aligned_alloc(CACHE_LINE, size), 0xff, size);
}

static inline void assert_near(isa which, double got, double expected, double tolerance) {
  if (!(fabs(got - expected) <= tolerance * (1 + fabs(expected))))
    fail_msg("%s: got %.9g, expected %.9g", isa_name(which), got, expected);
}

/* `expected` may hold floats or doubles. */
#define assert_all_near(which, got, expected, count, tolerance)                                    \
  for (int64_t at = 0; at < (count); at++)                                                         \
  assert_near(which, (got)[at], (expected)[at], tolerance)

#endif
