/* Nodes: calls of ops on values.
 *
 * Shape rules know only concrete sizes. A node of a model's graph is therefore inferred twice,
 * with two different stand-ins for each open size; an axis on which the two disagree is open.
 * Planning emits the graph again with the real sizes, and there the two agree.
 *
 * No one pair of lengths serves all: a deep stack of strides needs millions, and several open axes
 * of millions have too many elements to count. So there is a usual pair and a long one, and a node
 * is refused only if it fits neither. Its values show the usual pair while that fits. */
#ifndef OPS_NODE_H
#define OPS_NODE_H

#include "moonlet/layer.h"
#include "ops/op.h"
#include "ops/parameter.h"

/* The stand-ins for the batch are primes, so that its multiples can be told. */
enum { PROBES = 2 };
#define BATCH_PROBES                                                                               \
  { 1009, 1013 }
enum { FITS_USUAL_LENGTHS = 1, FITS_LONG_LENGTHS = 2 };

/* After its op's inputs, a planned node has those of its epilogue. */
enum { FINISH_SCALE = OP_MAX_INPUTS, FINISH_BIAS, FINISH_RESIDUAL, NODE_INPUTS };

/* The layer that a node came from. */
typedef struct scope {
  references references;
  char *kind;
  char *name; /* NULL: each model numbers it */
  struct scope *parent;
} scope;

moonlet_status scope_new(const char *kind, const char *name, scope *parent, scope **made,
                         moonlet_error *error);
scope *scope_retain(scope *s);
void scope_release(scope *s);

struct moonlet_value {
  node *node;
  int slot;
  operand type;         /* under the first probe */
  operand second_probe; /* for the builder */

  /* Notes of the passes, only in a plan's values: */
  bool wants_gradient;
  value *gradient, *replacement;
  int readers;
  int lifetime; /* see memory/lifetimes.h */
};

typedef enum { PHASE_FORWARD, PHASE_BACKWARD, PHASE_UPDATE, PHASE_RECOMPUTE } phase;

struct node {
  references references;
  const op *op;
  void *settings;
  scope *scope;           /* may be NULL */
  uint64_t serial;        /* rises in order of creation */
  moonlet_tensor *tensor; /* of op_constant */
  parameter *parameter;   /* of op_parameter */
  node *next_to_free;
  unsigned lengths; /* the stand-ins that fit; 0 if no output follows an open length */
  operand (*long_probes)[PROBES]; /* for each output, if both fit */

  /* Only in a plan's nodes, which one builder owns: */
  int position; /* in the schedule */
  phase phase;
  epilogue finish; /* its clamp alone */

  int input_count;
  value *in[NODE_INPUTS]; /* NULL where left out */
  int output_count;
  value out[];
};

/* The leaves. op_parameter gives the shape in memory, not the users'. */
extern const op op_input, op_constant, op_parameter;

/* With fp32 scalars for outputs; NULL if memory ran out. */
node *node_new(const op *which, const void *settings, value *const *inputs, int count,
               scope *within);
void node_set_input(node *n, int index, value *input);
node *node_retain(node *n);
void node_release(node *n);

/* Another output of the call that made `v`. */
static inline value *sibling(value *v, int slot) {
  return &v->node->out[slot];
}

/* Output `slot` of a node that `grad` or `simplify` was given. */
static inline value *output_of(const node *n, int slot) {
  return (value *)&n->out[slot];
}

static inline bool made_by(const value *v, const op *maker) {
  return v && v->node->op == maker;
}

static inline int value_rank(const value *v) {
  return v->type.shape.rank;
}

/* Negative axes count from the end; 1 for an axis that it lacks. A stand-in if the axis is open. */
static inline int64_t value_dim(const value *v, int axis) {
  int at = axis < 0 ? axis + value_rank(v) : axis;
  return at >= 0 && at < value_rank(v) ? v->type.shape.dims[at] : 1;
}

static inline bool value_is_open(const value *v, int axis) {
  int at = axis < 0 ? axis + value_rank(v) : axis;
  return at >= 0 && (v->type.open >> at & 1);
}

/* Its type under the long stand-ins, if they fit; else its usual one. */
const operand *value_long_type(const value *v);

/* Whether this axis's size is a multiple of the open batch size. */
bool value_axis_has_batch(const value *v, int axis);

/* The parameter that `v` is or rearranges, or NULL. */
parameter *value_parameter(const value *v);

/* Room for a node's operands, for calling an op's functions outside a run. */
typedef struct {
  op_call call;
  operand in[OP_MAX_INPUTS], out[OP_MAX_OUTPUTS];
} call_frame;

const op_call *node_call(const node *n, call_frame *frame);
/* Sets the types of its outputs. */
moonlet_status node_infer(node *n, moonlet_error *error);
/* Gives stand-ins to the axes of an input that its type marks as `open`. */
moonlet_status node_probe_input(node *n, moonlet_error *error);

static inline bool node_is_leaf(const node *n) {
  return n->op == &op_input || n->op == &op_constant || n->op == &op_parameter;
}

#endif
