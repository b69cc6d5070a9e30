/* Joins tensors, and the gradients of one tensor's parts. */
#include "ops/arrange_parts.h"
#include "ops/elementwise.h"

static moonlet_status infer_concat(const op_call *call, moonlet_error *error) {
  TRY(infer_along_axis(call, error));
  int axis = call_axis(call);
  for (int i = 1; i < call->input_count; i++) {
    const operand *part = &call->in[i];
    if (!part->present)
      return invalid(error, "part %d is missing", i + 1);
    if (part->dtype != call->in->dtype)
      return invalid(error, "cannot join %s and %s; convert one with `to`",
                     moonlet_dtype_names[call->in->dtype], moonlet_dtype_names[part->dtype]);
    moonlet_shape others = part->shape;
    others.dims[axis] = call->in->shape.dims[axis];
    if (!moonlet_shape_equal(&others, &call->in->shape))
      return invalid(error, "cannot join %s and %s along axis %d: their other axes differ",
                     OPERAND_TEXT(call->in), OPERAND_TEXT(part), axis + 1);
    int64_t *size = &call->out->shape.dims[axis];
    if (__builtin_add_overflow(*size, part->shape.dims[axis], size))
      return invalid(error, "the result is too large");
  }
  return MOONLET_OK;
}

static moonlet_status run_concat(const op_call *call, moonlet_error *error) {
  (void)error;
  int axis = call_axis(call);
  int64_t first = 0;
  for (int i = 0; i < call->input_count; i++) {
    int64_t size = operand_dim(&call->in[i], axis);
    moonlet_tensor to = operand_part(call->out, axis, first, size);
    moonlet_tensor from = operand_part(&call->in[i], axis, 0, size);
    tensor_copy(&to, &from);
    first += size;
  }
  return MOONLET_OK;
}

static void concat_grad(builder *b, const node *n, value *const *dy, value **dx) {
  int axis = node_axis(n);
  int64_t first = 0;
  for (int i = 0; i < n->input_count; i++) {
    int64_t size = value_dim(n->in[i], axis);
    if (size > 0)
      dx[i] = emit_slice(b, dy[0], axis, first, first + size - 1);
    first += size;
  }
}

static bool simplify_concat(builder *b, const node *n, value **out) {
  if (n->input_count > 1)
    return sink_permute(b, n, &(axis_settings){0}, out);
  *out = n->in[0];
  return true;
}

static bool joins_batches(const op_call *call) {
  return call_axis(call) == 0 && (call->out->open & 1);
}

const op op_concat = {.name = "concat",
                      .options = axis_options,
                      .settings_size = sizeof(axis_settings),
                      .min_inputs = 1,
                      .max_inputs = OP_MAX_INPUTS,
                      .flags = OP_CHEAP,
                      .infer = infer_concat,
                      .run = run_concat,
                      .grad = concat_grad,
                      .simplify = simplify_concat,
                      .mixes_samples = joins_batches};

const op *const concat_ops[] = {&op_concat, NULL};

value *emit_concat(builder *b, value *const *parts, int count, int axis) {
  if (count <= OP_MAX_INPUTS)
    return emit(b, &op_concat, &(axis_settings){axis}, parts, count);
  value *groups[OP_MAX_INPUTS];
  int each = (int)max64(OP_MAX_INPUTS, ceil_div(count, OP_MAX_INPUTS)), made = 0;
  for (int first = 0; first < count; first += each)
    groups[made++] = emit_concat(b, parts + first, (int)min64(each, count - first), axis);
  return emit_concat(b, groups, made, axis);
}

static const pad_settings *zero_padding(const value *v) {
  const pad_settings *s = made_by(v, &op_pad) ? v->node->settings : NULL;
  return s && s->fill == 0 ? s : NULL;
}

/* Lists what a padded value holds, taking an earlier join apart; returns the new count. */
static int list_parts(const value *padded, value **parts, int count) {
  value *inside = padded->node->in[0];
  if (!made_by(inside, &op_concat) || node_axis(inside->node) != node_axis(padded->node)) {
    parts[count] = inside;
    return count + 1;
  }
  memcpy(parts + count, inside->node->in, (size_t)inside->node->input_count * sizeof(value *));
  return count + inside->node->input_count;
}

/* If y's part starts where x's ends, one concat makes both; else NULL. */
static value *join_neighbours(builder *b, const value *x, const value *y) {
  const pad_settings *left = zero_padding(x), *right = zero_padding(y);
  if (!left || !right)
    return NULL;
  int axis = node_axis(x->node);
  if (axis != node_axis(y->node) || left->after + right->before != value_dim(x, axis))
    return NULL;
  value *parts[2 * OP_MAX_INPUTS];
  int count = list_parts(y, parts, list_parts(x, parts, 0));
  if (count > OP_MAX_INPUTS)
    return NULL;
  return emit_pad(b, emit_concat(b, parts, count, axis), axis, left->before, right->after, 0);
}

/* NULL unless `sparse` is mostly zeros. */
static value *add_in_place(builder *b, value *sum, const value *sparse) {
  const node *n = sparse->node;
  if (zero_padding(sparse))
    return EMIT(b, &op_add_slice, n->settings, sum, n->in[0]);
  if (n->op == &op_lookup_grad && !n->in[2])
    return EMIT(b, &op_lookup_grad, n->settings, n->in[0], n->in[1], sum);
  return NULL;
}

value *emit_add_gradients(builder *b, value *x, value *y) {
  if (x->type.dtype != MOONLET_F32 || y->type.dtype != MOONLET_F32)
    return emit_add(b, x, y);
  if (made_by(x, &op_permute) && made_by(y, &op_permute) &&
      memcmp(x->node->settings, y->node->settings, sizeof(permute_settings)) == 0)
    return EMIT(b, &op_permute, x->node->settings,
                emit_add_gradients(b, x->node->in[0], y->node->in[0]));
  value *sum = join_neighbours(b, x, y);
  sum = sum ? sum : join_neighbours(b, y, x);
  sum = sum ? sum : add_in_place(b, x, y);
  sum = sum ? sum : add_in_place(b, y, x);
  return sum ? sum : emit_add(b, x, y);
}
