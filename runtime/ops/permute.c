/* Views that keep every element: permute, flip and detach. Layers wrap channels-last ops in
 * permutes; moving those towards the output until they meet and cancel is the layout pass. */
#include "ops/arrange_parts.h"

const option_spec axis_options[] = {{OPTION(POSITION, axis_settings, axis), .required = true}, {0}};

static const option_spec permute_options[] = {{OPTION(POSITIONS, permute_settings, axes)}, {0}};

int builder_axis(builder *b, int64_t position, int rank) {
  int axis;
  return !b->failed && builder_check(b, resolve_axis(position, rank, &axis, b->error)) ? axis : 0;
}

bool acts_along_batch(const op_call *call) {
  return call_axis(call) == 0 && (call->in[0].open & 1);
}

moonlet_status infer_same(const op_call *call, moonlet_error *error) {
  (void)error;
  call->out->dtype = call->in->dtype;
  call->out->shape = call->in->shape;
  return MOONLET_OK;
}

moonlet_status infer_along_axis(const op_call *call, moonlet_error *error) {
  int axis;
  TRY(resolve_axis(*(const int64_t *)call->settings, call->in->shape.rank, &axis, error));
  return infer_same(call, error);
}

static moonlet_status infer_permute(const op_call *call, moonlet_error *error) {
  const int_list *axes = &((const permute_settings *)call->settings)->axes;
  const moonlet_shape *from = &call->in->shape;
  if (axes->count != from->rank)
    return invalid(error, "%s needs a list of %d axes, not %d", OPERAND_TEXT(call->in), from->rank,
                   axes->count);
  TRY(infer_same(call, error));
  unsigned seen = 0;
  for (int a = 0; a < from->rank; a++) {
    int source;
    TRY(resolve_axis(axes->items[a], from->rank, &source, error));
    if (seen >> source & 1)
      return invalid(error, "axis %d is listed twice", source + 1);
    seen |= 1U << source;
    call->out->shape.dims[a] = from->dims[source];
  }
  return MOONLET_OK;
}

typedef struct {
  int source[MOONLET_MAX_RANK];
} order;

static order order_of(const permute_settings *s) {
  order o = {0};
  for (int a = 0; a < s->axes.count; a++)
    o.source[a] = axis_from(s->axes.items[a], s->axes.count);
  return o;
}

static bool view_permute(const op_call *call, layout *where) {
  order o = order_of(call->settings);
  layout old = *where;
  where->shape = call->out->shape;
  for (int a = 0; a < old.shape.rank; a++)
    where->strides[a] = old.strides[o.source[a]];
  return true;
}

static value *emit_inverse(builder *b, value *x, order o) {
  order inverse = {0};
  for (int a = 0; a < value_rank(x); a++)
    inverse.source[o.source[a]] = a;
  return emit_permute(b, x, inverse.source);
}

static void permute_grad(builder *b, const node *n, value *const *dy, value **dx) {
  dx[0] = emit_inverse(b, dy[0], order_of(n->settings));
}

static bool simplify_permute(builder *b, const node *n, value **out) {
  value *x = n->in[0];
  order o = order_of(n->settings);
  if (made_by(x, &op_permute)) {
    order inner = order_of(x->node->settings);
    for (int a = 0; a < value_rank(x); a++)
      o.source[a] = inner.source[o.source[a]];
    *out = emit_permute(b, x->node->in[0], o.source);
    return true;
  }
  for (int a = 0; a < value_rank(x); a++)
    if (o.source[a] != a)
      return false;
  *out = x;
  return true;
}

static bool permuted_by(const value *v, order o) {
  if (!made_by(v, &op_permute))
    return false;
  order own = order_of(v->node->settings);
  return memcmp(&own, &o, sizeof o) == 0;
}

/* It takes a strict majority, so the other inputs' new permutes cannot sink in turn. */
static bool find_main_order(const node *n, order *o) {
  for (int i = 0; i < n->input_count; i++) {
    if (!made_by(n->in[i], &op_permute))
      continue;
    *o = order_of(n->in[i]->node->settings);
    int64_t lead = 0;
    for (int j = 0; j < n->input_count; j++)
      lead += operand_count(&n->in[j]->type) * (permuted_by(n->in[j], *o) ? 1 : -1);
    if (lead > 0)
      return true;
  }
  return false;
}

bool sink_permute(builder *b, const node *n, void *settings, value **out) {
  order o;
  if (!find_main_order(n, &o))
    return false;
  value *in[OP_MAX_INPUTS];
  for (int i = 0; i < n->input_count; i++)
    in[i] = emit_inverse(b, n->in[i], o);
  if (settings)
    *(int64_t *)settings = o.source[node_axis(n)];
  *out = emit_permute(b, emit(b, n->op, settings, in, n->input_count), o.source);
  return true;
}

static bool view_flip(const op_call *call, layout *where) {
  int axis = call_axis(call);
  if (operand_count(call->out) > 0 && where->shape.dims[axis] > 1) {
    where->offset += (where->shape.dims[axis] - 1) * where->strides[axis];
    where->strides[axis] = -where->strides[axis];
  }
  return true;
}

static void flip_grad(builder *b, const node *n, value *const *dy, value **dx) {
  dx[0] = emit_flip(b, dy[0], node_axis(n));
}

static bool simplify_flip(builder *b, const node *n, value **out) {
  return sink_permute(b, n, &(axis_settings){0}, out);
}

static bool view_same(const op_call *call, layout *where) {
  (void)call, (void)where;
  return true;
}

static bool simplify_detach(builder *b, const node *n, value **out) {
  return sink_permute(b, n, NULL, out);
}

const op op_permute = {.name = "permute",
                       .options = permute_options,
                       .settings_size = sizeof(permute_settings),
                       .min_inputs = 1,
                       .max_inputs = 1,
                       .flags = OP_CHEAP,
                       .infer = infer_permute,
                       .view = view_permute,
                       .grad = permute_grad,
                       .simplify = simplify_permute};

static const op op_flip = {.name = "flip",
                           .options = axis_options,
                           .settings_size = sizeof(axis_settings),
                           .min_inputs = 1,
                           .max_inputs = 1,
                           .flags = OP_CHEAP,
                           .infer = infer_along_axis,
                           .view = view_flip,
                           .grad = flip_grad,
                           .simplify = simplify_flip,
                           .mixes_samples = acts_along_batch};

static const op op_detach = {.name = "detach",
                             .min_inputs = 1,
                             .max_inputs = 1,
                             .flags = OP_CHEAP,
                             .infer = infer_same,
                             .view = view_same,
                             .simplify = simplify_detach};

const op *const permute_ops[] = {&op_permute, &op_flip, &op_detach, NULL};

value *emit_permute(builder *b, value *x, const int *axes) {
  permute_settings s = {{.count = value_rank(x), .choice = OPTION_NO_CHOICE}};
  for (int a = 0; a < s.axes.count; a++)
    s.axes.items[a] = axis_from(axes[a], s.axes.count);
  return EMIT(b, &op_permute, &s, x);
}

value *emit_move_axis(builder *b, value *x, int from, int to) {
  int rank = value_rank(x), axes[MOONLET_MAX_RANK];
  from = builder_axis(b, from, rank);
  to = builder_axis(b, to, rank);
  for (int a = 0, next = 0; a < rank; a++) {
    next += next == from;
    axes[a] = a == to ? from : next++;
  }
  return emit_permute(b, x, axes);
}

value *emit_flip(builder *b, value *x, int axis) {
  return EMIT(b, &op_flip, &(axis_settings){axis}, x);
}

value *emit_detach(builder *b, value *x) {
  return EMIT(b, &op_detach, NULL, x);
}
