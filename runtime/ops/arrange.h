/* Ops that rearrange, join and pick elements. Axes start at 0; negative ones count from the end. */
#ifndef OPS_ARRANGE_H
#define OPS_ARRANGE_H

#include "ops/builder.h"

extern const op op_reshape, op_permute, op_slice, op_expand, op_concat;

/* Output axis i is input axis axes.items[i]. */
typedef struct {
  int_list axes;
} permute_settings;

/* One size may be -1. Each MOONLET_SIZE_FROM_INPUT takes the next of `sizes`. */
value *emit_reshape_open(builder *b, value *x, moonlet_shape shape, value *const *sizes);
/* Never pass it the stand-in of an open axis. */
value *emit_reshape(builder *b, value *x, moonlet_shape shape);
/* Replaces axes `first` to `last` by axes of the given sizes, one of which may be -1, and keeps
 * the others, open or not. `last` = `first` - 1 inserts axes. */
value *emit_regroup(builder *b, value *x, int first, int last, moonlet_shape sizes);
/* `axes` has an entry for each axis of x. */
value *emit_permute(builder *b, value *x, const int *axes);
value *emit_move_axis(builder *b, value *x, int from, int to);
/* `first` to `last` inclusive; negative ones count from the end. */
value *emit_slice(builder *b, value *x, int axis, int64_t first, int64_t last);
/* Broadcasts to a concrete shape. */
value *emit_expand(builder *b, value *x, moonlet_shape shape);
value *emit_zeros(builder *b, moonlet_shape shape);
/* Any number of parts. */
value *emit_concat(builder *b, value *const *parts, int count, int axis);
/* Rows of `table` by id: the shape of `ids`, then the table's other axes. */
value *emit_lookup(builder *b, value *table, value *ids);
/* The size of an axis, as an i64 scalar that is `known`. */
value *emit_size(builder *b, value *x, int axis);
/* 0, 1, ..., size - 1 as i64, for a `known` size. */
value *emit_arange(builder *b, value *size);
value *emit_detach(builder *b, value *x);

#endif
