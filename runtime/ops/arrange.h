/* Ops that rearrange, join and pick elements. Axes start at 0; negative ones count from the end. */
#ifndef OPS_ARRANGE_H
#define OPS_ARRANGE_H

#include "ops/builder.h"

extern const op op_reshape, op_permute, op_slice, op_expand, op_concat;

/* Output axis i is input axis axes.items[i]. */
typedef struct {
  int_list axes;
} permute_settings;

/* Like resolve_axis, but it fails the builder and gives 0. */
int builder_axis(builder *b, int64_t position, int rank);
/* False, after failing the builder, unless `sizes` is short enough to be a shape. */
bool shape_from_list(builder *b, const int_list *sizes, moonlet_shape *shape);

/* One size may be -1. Each MOONLET_SIZE_FROM_INPUT takes the next of `sizes`. */
value *emit_reshape_open(builder *b, value *x, moonlet_shape shape, value *const *sizes);
/* Never pass it the stand-in of an open axis. */
value *emit_reshape(builder *b, value *x, moonlet_shape shape);
/* Replaces axes `first` to `last` by axes of the given sizes, one of which may be -1, and keeps
 * the others, open or not. `last` = `first` - 1 inserts axes, but 0 and -1 mean every axis. */
value *emit_regroup(builder *b, value *x, int first, int last, moonlet_shape sizes);
/* Inserts an axis of size 1, which is `axis` of the result. */
value *emit_unsqueeze(builder *b, value *x, int axis);
/* `axes` has an entry for each axis of x. */
value *emit_permute(builder *b, value *x, const int *axes);
value *emit_move_axis(builder *b, value *x, int from, int to);
/* `first` to `last` inclusive; negative ones count from the end. */
value *emit_slice(builder *b, value *x, int axis, int64_t first, int64_t last);
/* The bounds are `known` positions that count from 1, as users' do. */
value *emit_slice_open(builder *b, value *x, int axis, value *first, value *last);
/* One entry of an axis, without that axis. */
value *emit_select(builder *b, value *x, int axis, int64_t position);
value *emit_pad(builder *b, value *x, int axis, int64_t before, int64_t after, double fill);
value *emit_flip(builder *b, value *x, int axis);
/* Broadcasts to a concrete shape. */
value *emit_expand(builder *b, value *x, moonlet_shape shape);
/* A size of -1 keeps x's. Each MOONLET_SIZE_FROM_INPUT takes the next of `sizes`. */
value *emit_expand_open(builder *b, value *x, moonlet_shape shape, value *const *sizes);
value *emit_zeros(builder *b, moonlet_shape shape);
/* Any number of parts. */
value *emit_concat(builder *b, value *const *parts, int count, int axis);
/* Rows of `table` by id: the shape of `ids`, then the table's other axes. */
value *emit_lookup(builder *b, value *table, value *ids);
/* The same, but row `padding_id` gets no gradient. */
value *emit_embedding(builder *b, value *table, value *ids, int64_t padding_id);
/* Each id replaces its own position along `axis`, as in torch.gather. */
value *emit_gather(builder *b, value *x, int axis, value *ids);
/* fp32, with one more axis than `ids`. */
value *emit_one_hot(builder *b, value *ids, int64_t classes);
/* The size of an axis, as an i64 scalar that is `known`. */
value *emit_size(builder *b, value *x, int axis);
/* 0, 1, ..., size - 1 as i64, for a `known` size. */
value *emit_arange(builder *b, value *size);
value *emit_detach(builder *b, value *x);

/* x + y for two gradients of one value. The gradient of a slice or a lookup is mostly zeros, and
 * is joined to the other, or added to it in place, without ever being made whole. */
value *emit_add_gradients(builder *b, value *x, value *y);

/* Takes a table and ids. */
extern const op op_lookup;

#endif
