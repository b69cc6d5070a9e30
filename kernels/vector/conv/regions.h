/* Cuts a pass's target into regions whose pixels all use the same taps of the kernel. Padding and
 * the gaps of a strided gradient then cost neither tests, copies nor products with zero. */
#ifndef KERNELS_VECTOR_CONV_REGIONS_H
#define KERNELS_VECTOR_CONV_REGIONS_H

#include "kernels/vector/conv/method.h"

/* Floats into the source, and into the target (for a pixel) or the weights (for a tap). */
typedef struct {
  int64_t source, other;
} offsets;

enum { OFFSETS_FLOATS = sizeof(offsets) / sizeof(float) };

/* Evenly spaced offsets along three axes, the last of which varies fastest. */
typedef struct {
  offsets first;
  struct {
    int64_t count;
    offsets step;
  } axes[3];
} lattice;

static inline int64_t lattice_count(const lattice *points) {
  return points->axes[0].count * points->axes[1].count * points->axes[2].count;
}

#define lattice_list PER_ISA(lattice_list)
void lattice_list(const lattice *points, int64_t first, int64_t count, offsets *list);

/* A pixel meets a tap at the sum of their source offsets. There may be no taps. */
typedef struct {
  lattice pixels; /* by image, row and column */
  lattice taps;   /* by row, column and channel */
} region;

typedef struct {
  const convolution *conv;
  span images, rows; /* of the target */
  int64_t channels;  /* for each tap */
  int64_t tap_step;  /* in the weights */
  offsets channel_step;
  void (*visit)(void *context, const region *part);
  void *context;
} region_walk;

static inline region_walk walk_whole_target(const convolution *conv) {
  return (region_walk){conv, {0, conv->batch}, {0, conv_target(conv).rows}};
}

#define regions_visit PER_ISA(regions_visit)
void regions_visit(const region_walk *walk);

#endif
