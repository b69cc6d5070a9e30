/* One step of one sample, between the matrix products. */
#ifndef KERNELS_VECTOR_RECURRENT_CELL_H
#define KERNELS_VECTOR_RECURRENT_CELL_H

#include "kernels/recurrent.h"
#include "kernels/threads.h"
#include "kernels/vector/vec.h"

/* The pointers are to scratch, where each line of units is padded to whole vectors. */
typedef struct {
  cell_kind cell;
  int64_t units, line; /* `line` floats lie between the gates in `gates` */
  span own;            /* the units to compute */
  int64_t place;       /* sample * steps + step */
  bool ended;          /* the step is past the sample's length */
  float *h, *c;        /* or their gradients */
  float *next_h;       /* forward alone */
  float *gates;        /* the state's part of each gate, or its gradient */
} cell_step;

#define cell_forward PER_ISA(cell_forward)
void cell_forward(cell_step s, recurrent_forward io);

/* Leaves in `h` the part of the earlier state's gradient that does not pass through the weight. */
#define cell_backward PER_ISA(cell_backward)
void cell_backward(cell_step s, recurrent_backward io);

#endif
