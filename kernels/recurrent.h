/* The recurrence of an RNN, LSTM or GRU over whole sequences, with PyTorch's gates. */
#ifndef KERNELS_RECURRENT_H
#define KERNELS_RECURRENT_H

#include "kernels/isa.h"

#include <stdint.h>

typedef enum { CELL_TANH, CELL_RELU, CELL_LSTM, CELL_GRU } cell_kind;

static inline int cell_gates(cell_kind cell) {
  return cell == CELL_LSTM ? 4 : cell == CELL_GRU ? 3 : 1;
}

/* Below, a "wide" array is batch x steps x gates x units, a "narrow" one batch x steps x units, and
 * a state batch x units. */
typedef struct {
  cell_kind cell;
  int64_t batch, steps, units;
  bool reverse;
  bool lean;              /* does without a packed copy of the weight */
  const float *weight;    /* gates x units x units */
  const int64_t *lengths; /* or NULL. Past its length, a sample keeps its state and gives zeros. */
} recurrence;

/* Any but `projected` may be NULL. */
typedef struct {
  const float *projected;         /* wide: the input's part of each gate */
  const float *bias;              /* a GRU's, for the state's part of each gate */
  const float *first_h, *first_c; /* states */
  float *sequence;                /* narrow */
  float *last_h, *last_c;         /* states */
  /* For the backward pass: */
  float *gates;    /* wide: after their activations. It may be `projected`. */
  float *previous; /* narrow: h before each step */
  float *kept;     /* narrow: an LSTM's c before each step; the state's part of a GRU's last gate */
} recurrent_forward;

typedef struct {
  const float *gates, *kept;
  const float *previous;              /* for a GRU alone */
  const float *d_sequence, *d_last_h; /* either may be NULL */
  float *d_projected;                 /* it may be `gates` */
  float *d_recurrent; /* wide, or NULL: for the state's part of each gate, which differs in a GRU */
} recurrent_backward;

typedef struct {
  /* Bytes that a pass needs on up to `threads` threads. */
  size_t (*scratch)(const recurrence *r, bool backward, int threads);
  void (*forward)(const recurrence *r, const recurrent_forward *io, void *scratch);
  void (*backward)(const recurrence *r, const recurrent_backward *io, void *scratch);
} recurrent_kernels;

KERNEL_FAMILY(recurrent)

#endif
