/* Ops along whole axes. Axes start at 0; negative ones count from the end. */
#ifndef OPS_REDUCE_H
#define OPS_REDUCE_H

#include "ops/builder.h"

/* `axes` has a bit for each axis to reduce; with `keep` they stay, with size 1. */
value *emit_sum(builder *b, value *x, unsigned axes, bool keep);
value *emit_mean(builder *b, value *x, unsigned axes, bool keep);
value *emit_max(builder *b, value *x, unsigned axes, bool keep);
value *emit_min(builder *b, value *x, unsigned axes, bool keep);
value *emit_sum_of_squares(builder *b, value *x, unsigned axes, bool keep);
/* The sum of squares, divided by their number less `correction`. */
value *emit_mean_square(builder *b, value *x, unsigned axes, bool keep, int64_t correction);

static inline unsigned all_axes(const value *x) {
  return (1U << value_rank(x)) - 1;
}

/* Undoes broadcasting to a concrete shape: the gradient of an operand of that shape. */
value *emit_sum_to(builder *b, value *x, moonlet_shape shape);
value *emit_softmax(builder *b, value *x, int axis);
/* Whether y is a softmax along that axis, counted from 0. */
bool is_softmax(const value *y, int axis);
value *emit_log_softmax(builder *b, value *x, int axis);
value *emit_cumsum(builder *b, value *x, int axis);
/* Gives the values, and sets `ids`. NaN ranks above every number. */
value *emit_topk(builder *b, value *x, int64_t k, int axis, bool largest, value **ids);
/* The id of the first largest or smallest element, or of the first NaN; the axis stays. */
value *emit_arg_extreme(builder *b, value *x, int axis, bool largest);

#endif
