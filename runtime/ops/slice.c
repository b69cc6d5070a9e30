/* A slice of one axis, and padding, which is its gradient. */
#include "kernels/copy.h"
#include "kernels/threads.h"
#include "ops/arrange_parts.h"

typedef struct {
  int64_t axis, first, last;
} slice_settings;

static const option_spec slice_options[] = {
    {OPTION(POSITION, slice_settings, axis), .required = true},
    {OPTION(POSITION, slice_settings, first), .required = true},
    {OPTION(POSITION, slice_settings, last), .required = true},
    {0}};

static const option_spec pad_options[] = {{OPTION(POSITION, pad_settings, axis), .required = true},
                                          {OPTION(INT, pad_settings, before)},
                                          {OPTION(INT, pad_settings, after)},
                                          {OPTION(NUMBER, pad_settings, fill)},
                                          {0}};

static span span_of(const slice_settings *s, int64_t size) {
  return (span){s->first < 0 ? s->first + size : s->first,
                (s->last < 0 ? s->last + size : s->last) + 1};
}

static long long as_given(int64_t position) {
  return position < 0 ? position : position + 1;
}

/* Bounds cannot be checked against a stand-in; the size need only differ between probes. */
static int64_t stand_in_size(span part) {
  return llabs(part.end - part.begin);
}

static moonlet_status infer_slice(const op_call *call, moonlet_error *error) {
  TRY(infer_along_axis(call, error));
  const slice_settings *s = call->settings;
  int axis = call_axis(call);
  int64_t *size = &call->out->shape.dims[axis];
  span part = span_of(s, *size);
  bool open = call->in->open >> axis & 1;
  if (!open && (part.begin < 0 || part.end < 0 || part.begin > *size || part.end > *size))
    return invalid(error, "positions %lld to %lld are outside axis %d of %s", as_given(s->first),
                   as_given(s->last), axis + 1, OPERAND_TEXT(call->in));
  if (part.begin > part.end && (!open || (s->first < 0) == (s->last < 0)))
    return invalid(error, "the first position, %lld, is after the last, %lld", as_given(s->first),
                   as_given(s->last));
  *size = stand_in_size(part);
  return MOONLET_OK;
}

static bool view_slice(const op_call *call, layout *where) {
  int axis = call_axis(call);
  if (operand_count(call->out) > 0)
    where->offset += span_of(call->settings, where->shape.dims[axis]).begin * where->strides[axis];
  where->shape = call->out->shape;
  return true;
}

static void slice_grad(builder *b, const node *n, value *const *dy, value **dx) {
  int axis = node_axis(n);
  int64_t size = value_dim(n->in[0], axis);
  span part = span_of(n->settings, size);
  dx[0] = emit_pad(b, dy[0], axis, part.begin, size - part.end, 0);
}

static bool changes_nothing(const node *n, value **out) {
  if (!moonlet_shape_equal(&n->in[0]->type.shape, &n->out->type.shape))
    return false;
  *out = n->in[0];
  return true;
}

static bool simplify_slice(builder *b, const node *n, value **out) {
  slice_settings s = *(const slice_settings *)n->settings;
  return changes_nothing(n, out) || sink_permute(b, n, &s, out);
}

static int64_t from_zero(const operand *position) {
  return (int64_t)position->number - (position->number > 0);
}

static moonlet_status infer_open_slice(const op_call *call, moonlet_error *error) {
  TRY(infer_along_axis(call, error));
  for (int i = 1; i <= 2; i++) {
    int64_t position;
    TRY(known_integer(&call->in[i], "a bound", &position, error));
    if (position == 0)
      return invalid(error, "a bound is 0, but positions start at 1");
  }
  int64_t *size = &call->out->shape.dims[call_axis(call)];
  slice_settings s = {.first = from_zero(&call->in[1]), .last = from_zero(&call->in[2])};
  *size = stand_in_size(span_of(&s, *size));
  return MOONLET_OK;
}

static void lower_open_slice(builder *b, const void *settings, value *const *in, value **out) {
  *out = emit_slice(b, in[0], (int)((const axis_settings *)settings)->axis, from_zero(&in[1]->type),
                    from_zero(&in[2]->type));
}

moonlet_tensor operand_part(const operand *x, int axis, int64_t first, int64_t count) {
  layout where = layout_contiguous(&x->shape);
  where.shape.dims[axis] = count;
  where.offset = count ? first * where.strides[axis] : 0;
  return tensor_over(x->dtype, &where, x->data);
}

static moonlet_status infer_pad(const op_call *call, moonlet_error *error) {
  const pad_settings *s = call->settings;
  TRY(infer_along_axis(call, error));
  if (min64(s->before, s->after) < 0 || max64(s->before, s->after) > SHAPE_MAX_COUNT)
    return invalid(error, "cannot pad by %lld and %lld", (long long)s->before, (long long)s->after);
  call->out->shape.dims[call_axis(call)] += s->before + s->after;
  return MOONLET_OK;
}

static moonlet_status run_pad(const op_call *call, moonlet_error *error) {
  (void)error;
  const pad_settings *s = call->settings;
  int axis = call_axis(call);
  int64_t size = operand_dim(call->in, axis);
  moonlet_tensor head = operand_part(call->out, axis, 0, s->before);
  moonlet_tensor tail = operand_part(call->out, axis, s->before + size, s->after);
  moonlet_tensor_fill(&head, s->fill);
  moonlet_tensor_fill(&tail, s->fill);
  moonlet_tensor to = operand_part(call->out, axis, s->before, size);
  moonlet_tensor from = operand_part(call->in, axis, 0, size);
  tensor_copy(&to, &from);
  return MOONLET_OK;
}

static void pad_grad(builder *b, const node *n, value *const *dy, value **dx) {
  const pad_settings *s = n->settings;
  if (operand_count(&n->in[0]->type) > 0)
    dx[0] = emit_slice(b, dy[0], node_axis(n), s->before, -1 - s->after);
}

static bool simplify_pad(builder *b, const node *n, value **out) {
  pad_settings s = *(const pad_settings *)n->settings;
  return changes_nothing(n, out) || sink_permute(b, n, &s, out);
}

static void add_slice_rows(void *context, worker self) {
  const op_call *call = context;
  const operand *part = &call->in[1];
  int axis = call_axis(call);
  int64_t inner = layout_contiguous(&part->shape).strides[axis];
  int64_t cols = inner * operand_dim(part, axis), stride = inner * operand_dim(call->out, axis);
  float *to = (float *)call->out->data + ((const pad_settings *)call->settings)->before * inner;
  span rows = worker_share(self, operand_count(part) / cols, 1);
  KERNELS(copy)->add_rows(to + rows.begin * stride, stride,
                          (const float *)part->data + rows.begin * cols, rows.end - rows.begin,
                          cols);
}

static moonlet_status run_add_slice(const op_call *call, moonlet_error *error) {
  (void)error;
  if (call->out->data != call->in->data)
    memcpy(call->out->data, call->in->data, (size_t)operand_bytes(call->out));
  int64_t count = operand_count(&call->in[1]);
  if (count > 0)
    threads_run(2 * count, add_slice_rows, (void *)call);
  return MOONLET_OK;
}

const op op_slice = {.name = "slice",
                     .options = slice_options,
                     .settings_size = sizeof(slice_settings),
                     .min_inputs = 1,
                     .max_inputs = 1,
                     .flags = OP_CHEAP,
                     .infer = infer_slice,
                     .view = view_slice,
                     .grad = slice_grad,
                     .simplify = simplify_slice,
                     .mixes_samples = acts_along_batch};

static const op op_open_slice = {.name = "open_slice",
                                 .options = axis_options,
                                 .settings_size = sizeof(axis_settings),
                                 .min_inputs = 3,
                                 .max_inputs = 3,
                                 .shape_only = ~1U,
                                 .infer = infer_open_slice,
                                 .lower = lower_open_slice,
                                 .mixes_samples = acts_along_batch};

const op op_pad = {.name = "pad",
                   .options = pad_options,
                   .settings_size = sizeof(pad_settings),
                   .min_inputs = 1,
                   .max_inputs = 1,
                   .flags = OP_CHEAP,
                   .infer = infer_pad,
                   .run = run_pad,
                   .grad = pad_grad,
                   .simplify = simplify_pad,
                   .mixes_samples = acts_along_batch};

/* Input 0 plus input 1 padded with zeros, in fp32. */
const op op_add_slice = {.name = "add_slice",
                         .settings_size = sizeof(pad_settings),
                         .min_inputs = 2,
                         .max_inputs = 2,
                         .overwrites = 1,
                         .infer = infer_along_axis,
                         .run = run_add_slice};

const op *const slice_ops[] = {&op_slice, &op_open_slice, &op_pad, NULL};

value *emit_slice(builder *b, value *x, int axis, int64_t first, int64_t last) {
  slice_settings s = {axis, first, last};
  return EMIT(b, &op_slice, &s, x);
}

value *emit_slice_open(builder *b, value *x, int axis, value *first, value *last) {
  return EMIT(b, &op_open_slice, &(axis_settings){axis}, x, first, last);
}

value *emit_select(builder *b, value *x, int axis, int64_t position) {
  return emit_regroup(b, emit_slice(b, x, axis, position, position), axis, axis,
                      (moonlet_shape){0});
}

value *emit_pad(builder *b, value *x, int axis, int64_t before, int64_t after, double fill) {
  pad_settings s = {axis, before, after, fill};
  return EMIT(b, &op_pad, &s, x);
}
