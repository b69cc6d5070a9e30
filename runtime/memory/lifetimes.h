/* When each value of a flow is needed, and what each node costs. */
#ifndef MEMORY_LIFETIMES_H
#define MEMORY_LIFETIMES_H

#include "graph/flow.h"

enum { NEVER = INT_MAX };
/* How much longer an op is taken to run in its least scratch. */
#define LEAN_SLOWDOWN 1.5
/* The share of a transfer's time that training is taken to wait for, when it runs alongside. */
#define TRANSFER_EXPOSED 0.5

/* What becomes of a value during its longest wait between two uses. */
typedef enum { WAIT_IN_PLACE, WAIT_RECOMPUTED, WAIT_SWAPPED } waiting;

/* Of a value with memory of its own; views of it share its `lifetime`. Times are positions. */
typedef struct {
  const value *value;
  int64_t bytes;
  int last_use;
  int wait_begins, wait_ends; /* the uses on either side of the wait */
  bool is_result, is_changed;
  /* The planner's choices: */
  waiting waiting; /* a parameter that is swapped is never held between uses far apart */
  bool narrowed;
  bool forgotten; /* if it is recomputed only on the way to another value, it is let go again */
} lifetime;

typedef struct {
  bool runs;      /* it is no leaf and no alias */
  bool aliases;   /* its output is a contiguous part of its input, so it takes no step */
  int64_t offset; /* of that part, in bytes from the start of the value that has the memory */
  uint32_t reads; /* a bit for each input whose data it reads; none for an alias */
  int64_t scratch, lean_scratch;
  double seconds; /* an estimate, for comparing choices */
  bool lean;      /* the planner's choice */
} node_cost;

typedef struct {
  const flow *flow;
  int forward_length;
  LIST(lifetime) values;
  node_cost *nodes; /* by position */
} lifetimes;

moonlet_status lifetimes_find(const flow *f, lifetimes *found, moonlet_error *error);
void lifetimes_clear(lifetimes *all);

static inline lifetime *lifetime_of(const lifetimes *all, const value *v) {
  return &all->values.items[v->lifetime];
}

/* Whether running `n` reads the data of this input. */
static inline bool node_reads(const node *n, int input) {
  return n->in[input] && !(n->op->shape_only >> input & 1);
}

/* Loops `input` over the bits of a node's `reads`. */
#define EACH_READ(input, reads)                                                                    \
  for (uint32_t left = (reads), input; left && (input = __builtin_ctz(left), true);                \
       left &= left - 1)

/* A call of `n` in which optional outputs that nothing reads are not `present`. */
op_call *planned_call(const node *n, call_frame *frame);
/* Where the output of a `view` op lies in its contiguous input. */
layout view_layout(const op_call *call);
double call_flops(const op_call *call);
/* Read and written. */
int64_t call_bytes(const op_call *call);
static inline double estimate_transfer_seconds(int64_t bytes) {
  const double bytes_per_second = 1e9, seconds_per_call = 100e-6;
  return (double)bytes / bytes_per_second + seconds_per_call;
}
/* A rough time for work on a small CPU. Only ratios between such estimates matter. */
double estimate_seconds(double flops, int64_t bytes);

#endif
