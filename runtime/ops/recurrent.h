#ifndef OPS_RECURRENT_H
#define OPS_RECURRENT_H

#include "kernels/recurrent.h"
#include "ops/builder.h"

/* The last four may be NULL. */
typedef struct {
  value *projected; /* N x T x (gates * units): the input's part of each gate */
  value *weight;    /* (gates * units) x units */
  value *bias;      /* for the state's part of each gate */
  value *lengths;
  value *h, *c; /* PARAMETER_STATEs, which start each batch where the one before ended */
} recurrent_inputs;

typedef struct {
  value *sequence, *last;
} recurrent_outputs;

recurrent_outputs emit_recurrence(builder *b, cell_kind cell, bool reverse, recurrent_inputs in);

#endif
