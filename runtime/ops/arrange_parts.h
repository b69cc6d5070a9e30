/* What the files behind arrange.h share. */
#ifndef OPS_ARRANGE_PARTS_H
#define OPS_ARRANGE_PARTS_H

#include "ops/arrange.h"

extern const op op_pad, op_add_slice, op_lookup_grad;

typedef struct {
  int64_t axis;
} axis_settings;

extern const option_spec axis_options[];

typedef struct {
  int64_t axis, before, after;
  double fill;
} pad_settings;

/* For a position that `infer` has accepted. */
static inline int axis_from(int64_t position, int rank) {
  return (int)(position < 0 ? position + rank : position);
}

/* For ops whose settings start with `int64_t axis`, an axis of input 0. */
static inline int call_axis(const op_call *call) {
  return axis_from(*(const int64_t *)call->settings, call->in[0].shape.rank);
}

static inline int node_axis(const node *n) {
  return axis_from(*(const int64_t *)n->settings, value_rank(n->in[0]));
}

/* Their `mixes_samples`. */
bool acts_along_batch(const op_call *call);

/* Gives output 0 the type and shape of input 0. */
moonlet_status infer_same(const op_call *call, moonlet_error *error);
/* That, and checks the axis that the settings start with. */
moonlet_status infer_along_axis(const op_call *call, moonlet_error *error);

/* If most of n's input is made by one kind of permute, emits n before that permute instead.
 * `settings` is a copy of n's that starts with its axis, which is changed to suit. */
bool sink_permute(builder *b, const node *n, void *settings, value **out);

/* Reads a scalar input that is known without running. `what` names it. */
moonlet_status known_integer(const operand *x, const char *what, int64_t *number,
                             moonlet_error *error);

/* A stack view of `count` entries of x along `axis`. */
moonlet_tensor operand_part(const operand *x, int axis, int64_t first, int64_t count);

#endif
