/* Moves elements between layouts and types. */
#ifndef KERNELS_COPY_H
#define KERNELS_COPY_H

#include "kernels/isa.h"

#include <stdint.h>

enum { COPY_MAX_RANK = 8 };

/* In the order of moonlet_dtype. */
typedef enum {
  ELEMENT_F32,
  ELEMENT_F16,
  ELEMENT_BF16,
  ELEMENT_I32,
  ELEMENT_I64,
  ELEMENT_U8
} element;

/* Strides count elements; a source's may be zero or negative. */
typedef struct {
  void *data;
  element type;
  const int64_t *strides;
} strided;

typedef struct {
  /* `count` adjacent elements, on the calling thread. Floats round to nearest even when narrowed;
   * they become integers by truncation, saturating, with NaN as 0. Integers saturate too. */
  void (*convert)(void *to, element to_type, const void *from, element from_type, int64_t count);
  /* The same between any two layouts that do not overlap, on all threads. */
  void (*copy)(int rank, const int64_t *dims, strided to, strided from);
  /* Adds adjacent rows to rows that are `to_stride` apart, on the calling thread. */
  void (*add_rows)(float *to, int64_t to_stride, const float *from, int64_t rows, int64_t cols);
} copy_kernels;

KERNEL_FAMILY(copy)

#endif
