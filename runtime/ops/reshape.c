/* Views that change sizes: reshape, regroup and expand. */
#include "ops/arrange_parts.h"
#include "ops/reduce.h"

enum { INFERRED = -1 };

typedef struct {
  int_list shape;
  int64_t first, count; /* the axes that a regroup replaces */
} shape_settings;

#define SHAPE_OPTION OPTION(INTS, shape_settings, shape)
static const option_spec shape_options[] = {{SHAPE_OPTION}, {0}};
static const option_spec regroup_options[] = {
    {SHAPE_OPTION},
    {OPTION(INT, shape_settings, first), .max = MOONLET_MAX_RANK},
    {OPTION(INT, shape_settings, count), .max = MOONLET_MAX_RANK},
    {0}};

static moonlet_status expect_rank_fits(int64_t rank, moonlet_error *error) {
  if (rank > MOONLET_MAX_RANK)
    return invalid(error, "a tensor has at most %d axes, not %d", MOONLET_MAX_RANK, (int)rank);
  return MOONLET_OK;
}

/* The sizes in the settings, with those that come from inputs filled in. */
static moonlet_status given_sizes(const op_call *call, moonlet_shape *shape, moonlet_error *error) {
  const int_list *sizes = &((const shape_settings *)call->settings)->shape;
  TRY(expect_rank_fits(sizes->count, error));
  shape->rank = sizes->count;
  int next = 1;
  for (int a = 0; a < shape->rank; a++) {
    int64_t *size = &shape->dims[a], least = INFERRED;
    *size = sizes->items[a];
    if (*size == MOONLET_SIZE_FROM_INPUT && next < call->input_count) {
      TRY(known_integer(&call->in[next++], "a size", size, error));
      least = 0;
    }
    if (*size < least)
      return invalid(error, "a size cannot be %lld", (long long)*size);
  }
  if (next < call->input_count && call->in[next].present)
    return invalid(error, "takes one input, not %d", call->input_count);
  return MOONLET_OK;
}

/* Makes `sizes` hold `count` elements, by filling in a -1 if there is one. */
static moonlet_status fit_sizes(const operand *x, int64_t count, moonlet_shape *sizes,
                                moonlet_error *error) {
  int64_t taken = 1;
  bool fits = true;
  int inferred = -1;
  for (int a = 0; a < sizes->rank; a++) {
    if (sizes->dims[a] != INFERRED)
      fits &= !__builtin_mul_overflow(taken, sizes->dims[a], &taken);
    else if (inferred < 0)
      inferred = a;
    else
      return invalid(error, "only one size can be -1");
  }
  if (!fits || (inferred < 0 ? taken != count : taken == 0 || count % taken != 0))
    return invalid(error, "cannot reshape %s to %s", OPERAND_TEXT(x), SHAPE_TEXT(sizes));
  if (inferred >= 0)
    sizes->dims[inferred] = count / taken;
  return MOONLET_OK;
}

static moonlet_status infer_reshape(const op_call *call, moonlet_error *error) {
  call->out->dtype = call->in->dtype;
  TRY(given_sizes(call, &call->out->shape, error));
  return fit_sizes(call->in, operand_count(call->in), &call->out->shape, error);
}

static moonlet_status infer_regroup(const op_call *call, moonlet_error *error) {
  const shape_settings *s = call->settings;
  const moonlet_shape *from = &call->in->shape;
  moonlet_shape sizes, *to = &call->out->shape;
  if (s->first < 0 || s->count < 0 || s->first + s->count > from->rank)
    return invalid(error, "%s has no axes %lld to %lld", OPERAND_TEXT(call->in),
                   (long long)s->first + 1, (long long)(s->first + s->count));
  TRY(given_sizes(call, &sizes, error));
  TRY(expect_rank_fits(from->rank - s->count + sizes.rank, error));
  int64_t count = 1;
  for (int a = 0; a < s->count; a++)
    count *= from->dims[s->first + a];
  TRY(fit_sizes(call->in, count, &sizes, error));
  call->out->dtype = call->in->dtype;
  *to = (moonlet_shape){0};
  for (int a = 0; a < s->first; a++)
    to->dims[to->rank++] = from->dims[a];
  for (int a = 0; a < sizes.rank; a++)
    to->dims[to->rank++] = sizes.dims[a];
  for (int64_t a = s->first + s->count; a < from->rank; a++)
    to->dims[to->rank++] = from->dims[a];
  return MOONLET_OK;
}

/* From the last axis on, each new axis is cut from a run of old ones that are evenly spaced. */
static bool view_reshape(const op_call *call, layout *where) {
  layout made = layout_contiguous(&call->out->shape);
  made.offset = where->offset;
  if (operand_count(call->out) > 0) {
    int old = where->shape.rank - 1;
    int64_t left = 1, stride = 1;
    for (int a = made.shape.rank - 1; a >= 0; a--) {
      for (; left % made.shape.dims[a] != 0; left *= where->shape.dims[old--]) {
        if (left == 1)
          stride = where->strides[old];
        else if (where->shape.dims[old] != 1 && where->strides[old] != left * stride)
          return false;
      }
      made.strides[a] = stride;
      stride *= made.shape.dims[a];
      left /= made.shape.dims[a];
    }
  }
  *where = made;
  return true;
}

static void reshape_grad(builder *b, const node *n, value *const *dy, value **dx) {
  dx[0] = emit_reshape(b, dy[0], n->in[0]->type.shape);
}

/* Whether v is a reshape, or a permute that moves only axes of size 1. */
static bool keeps_order(const value *v) {
  if (!made_by(v, &op_permute))
    return made_by(v, &op_reshape);
  call_frame frame;
  layout where = layout_contiguous(&v->node->in[0]->type.shape);
  return op_permute.view(node_call(v->node, &frame), &where) && layout_is_contiguous(&where);
}

static bool simplify_reshape(builder *b, const node *n, value **out) {
  const moonlet_shape *shape = &n->out->type.shape;
  value *x = n->in[0];
  if (moonlet_shape_equal(&x->type.shape, shape))
    *out = x;
  else if (keeps_order(x))
    *out = emit_reshape(b, x->node->in[0], *shape);
  else if (n->op != &op_reshape || n->input_count > 1)
    *out = emit_reshape(b, x, *shape);
  else
    return false;
  return true;
}

static moonlet_status infer_expand(const op_call *call, moonlet_error *error) {
  const moonlet_shape *from = &call->in->shape;
  moonlet_shape *to = &call->out->shape;
  call->out->dtype = call->in->dtype;
  TRY(given_sizes(call, to, error));
  int added = to->rank - from->rank;
  bool fits = added >= 0;
  for (int a = 0; fits && a < to->rank; a++) {
    if (a >= added && to->dims[a] == INFERRED)
      to->dims[a] = from->dims[a - added];
    fits = a < added ? to->dims[a] >= 0
                     : from->dims[a - added] == 1 || from->dims[a - added] == to->dims[a];
  }
  if (!fits)
    return invalid(error, "cannot expand %s to %s: only new axes and those of size 1 can grow",
                   OPERAND_TEXT(call->in), SHAPE_TEXT(to));
  return MOONLET_OK;
}

static bool view_expand(const op_call *call, layout *where) {
  layout made = {.shape = call->out->shape, .offset = where->offset};
  int added = made.shape.rank - where->shape.rank;
  for (int a = added; a < made.shape.rank; a++)
    if (where->shape.dims[a - added] == made.shape.dims[a])
      made.strides[a] = where->strides[a - added];
  *where = made;
  return true;
}

static void expand_grad(builder *b, const node *n, value *const *dy, value **dx) {
  dx[0] = emit_sum_to(b, dy[0], n->in[0]->type.shape);
}

static bool simplify_expand(builder *b, const node *n, value **out) {
  if (operand_count(&n->out->type) != operand_count(&n->in[0]->type))
    return false;
  *out = emit_reshape(b, n->in[0], n->out->type.shape);
  return true;
}

#define SHAPE_OP(label, table, sizes)                                                              \
  .name = (label), .options = (table), .settings_size = sizeof(shape_settings), .min_inputs = 1,   \
  .max_inputs = 1 + (sizes), .flags = OP_CHEAP, .shape_only = ~1U

const op op_reshape = {SHAPE_OP("reshape", shape_options, MOONLET_MAX_RANK), .infer = infer_reshape,
                       .view = view_reshape, .grad = reshape_grad, .simplify = simplify_reshape};

static const op op_regroup = {SHAPE_OP("regroup", regroup_options, 0), .infer = infer_regroup,
                              .view = view_reshape, .grad = reshape_grad,
                              .simplify = simplify_reshape};

const op op_expand = {SHAPE_OP("expand", shape_options, MOONLET_MAX_RANK), .infer = infer_expand,
                      .view = view_expand, .grad = expand_grad, .simplify = simplify_expand};

const op *const reshape_ops[] = {&op_reshape, &op_regroup, &op_expand, NULL};

bool shape_from_list(builder *b, const int_list *sizes, moonlet_shape *shape) {
  *shape = (moonlet_shape){0};
  if (b->failed || !builder_check(b, expect_rank_fits(sizes->count, b->error)))
    return false;
  for (; shape->rank < sizes->count; shape->rank++)
    shape->dims[shape->rank] = sizes->items[shape->rank];
  return true;
}

static shape_settings settings_for(const moonlet_shape *shape) {
  shape_settings s = {.shape = {.count = shape->rank, .choice = OPTION_NO_CHOICE}};
  for (int a = 0; a < shape->rank; a++)
    s.shape.items[a] = shape->dims[a];
  return s;
}

static value *emit_sized(builder *b, const op *which, value *x, const moonlet_shape *shape,
                         value *const *sizes) {
  shape_settings s = settings_for(shape);
  value *in[1 + MOONLET_MAX_RANK] = {x};
  int count = 1;
  for (int a = 0; sizes && a < shape->rank; a++)
    if (shape->dims[a] == MOONLET_SIZE_FROM_INPUT && sizes[count - 1]) {
      in[count] = sizes[count - 1];
      count++;
    }
  return emit(b, which, &s, in, count);
}

value *emit_reshape_open(builder *b, value *x, moonlet_shape shape, value *const *sizes) {
  return emit_sized(b, &op_reshape, x, &shape, sizes);
}

value *emit_reshape(builder *b, value *x, moonlet_shape shape) {
  return emit_reshape_open(b, x, shape, NULL);
}

static value *replace_axes(builder *b, value *x, int first, int count, moonlet_shape sizes) {
  shape_settings s = settings_for(&sizes);
  s.first = first;
  s.count = count;
  return EMIT(b, &op_regroup, &s, x);
}

value *emit_regroup(builder *b, value *x, int first, int last, moonlet_shape sizes) {
  int begin = axis_from(first, value_rank(x));
  return replace_axes(b, x, begin, axis_from(last, value_rank(x)) + 1 - begin, sizes);
}

value *emit_unsqueeze(builder *b, value *x, int axis) {
  return replace_axes(b, x, axis_from(axis, value_rank(x) + 1), 0, MOONLET_SHAPE(1));
}

value *emit_expand_open(builder *b, value *x, moonlet_shape shape, value *const *sizes) {
  return emit_sized(b, &op_expand, x, &shape, sizes);
}

value *emit_expand(builder *b, value *x, moonlet_shape shape) {
  return emit_expand_open(b, x, shape, NULL);
}

value *emit_zeros(builder *b, moonlet_shape shape) {
  return emit_expand(b, emit_number(b, 0), shape);
}
