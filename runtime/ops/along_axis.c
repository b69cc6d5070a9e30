/* Ops that map each line along one axis to another: softmaxes, running sums and rankings. */
#include "kernels/reduce.h"
#include "kernels/running_sum.h"
#include "ops/arrange_parts.h"
#include "ops/elementwise.h"
#include "ops/families.h"
#include "ops/reduce.h"

typedef struct {
  int64_t axis;
  int64_t k;     /* of a ranking; for its gradient, the length that was ranked */
  bool flipped;  /* a running sum starts from the end, and a ranking from the smallest */
  bool nan_wins; /* in a ranking */
} line_settings;

static const option_spec rank_options[] = {
    {OPTION(POSITION, line_settings, axis)},
    {OPTION(INT, line_settings, k), .required = true, .min = 1},
    {"smallest", MOONLET_OPTION_BOOL, offsetof(line_settings, flipped)},
    {OPTION(BOOL, line_settings, nan_wins)},
    {0},
};

static lines lines_of(const op_call *call) {
  const moonlet_shape *shape = &call->in->shape;
  int axis = call_axis(call);
  lines along = {1, shape->dims[axis], 1};
  for (int other = 0; other < shape->rank; other++)
    *(other < axis ? &along.outer : &along.inner) *= other == axis ? 1 : shape->dims[other];
  return along;
}

static moonlet_status infer_like_input(const op_call *call, bool takes_integers,
                                       moonlet_error *error) {
  if (moonlet_dtype_is_float(call->in->dtype) || !takes_integers)
    TRY(expect_f32(call->in, ANY_RANK, "the input", error));
  return infer_along_axis(call, error);
}

static bool simplify(builder *b, const node *n, value **out) {
  line_settings moved = *(const line_settings *)n->settings;
  return sink_permute(b, n, &moved, out);
}

#define ALONG_AXIS(label, inputs)                                                                  \
  .name = label, .settings_size = sizeof(line_settings), .min_inputs = inputs,                     \
  .max_inputs = inputs, .mixes_samples = acts_along_batch

static moonlet_status infer_softmax(const op_call *call, moonlet_error *error) {
  return infer_like_input(call, false, error);
}

static moonlet_status run_softmax(const op_call *call, moonlet_error *error) {
  (void)error;
  const float *y = call->input_count > 1 ? call->in[1].data : NULL;
  softmax_kind which = *(const softmax_kind *)call->op->variant;
  KERNELS(softmax)->run(which, lines_of(call), call->in->data, y, call->out->data);
  return MOONLET_OK;
}

#define SOFTMAX_OP(label, which, inputs)                                                           \
  ALONG_AXIS(label, inputs), .variant = &(const softmax_kind){which}, .flags = OP_CHEAP,           \
                             .overwrites = which != LOG_SOFTMAX, .infer = infer_softmax,           \
                             .run = run_softmax

static const op op_softmax_grad = {SOFTMAX_OP("softmax_grad", SOFTMAX_GRAD, 2)};
static const op op_log_softmax_grad = {SOFTMAX_OP("log_softmax_grad", LOG_SOFTMAX_GRAD, 2)};

static void grad_softmax(builder *b, const node *n, value *const *dy, value **dx) {
  bool plain = *(const softmax_kind *)n->op->variant == SOFTMAX;
  *dx = EMIT(b, plain ? &op_softmax_grad : &op_log_softmax_grad, n->settings, *dy, output_of(n, 0));
}

static const op op_softmax = {SOFTMAX_OP("softmax", SOFTMAX, 1), .options = axis_options,
                              .grad = grad_softmax, .simplify = simplify};
static const op op_log_softmax = {SOFTMAX_OP("log_softmax", LOG_SOFTMAX, 1),
                                  .options = axis_options, .grad = grad_softmax,
                                  .simplify = simplify};

static moonlet_status infer_cumsum(const op_call *call, moonlet_error *error) {
  TRY(infer_like_input(call, true, error));
  call->out->dtype = call->in->dtype == MOONLET_F32 ? MOONLET_F32 : MOONLET_I64;
  return MOONLET_OK;
}

static moonlet_status run_cumsum(const op_call *call, moonlet_error *error) {
  (void)error;
  running_sums(lines_of(call), call->in->data, (element)call->in->dtype,
               ((const line_settings *)call->settings)->flipped, call->out->data);
  return MOONLET_OK;
}

static void grad_cumsum(builder *b, const node *n, value *const *dy, value **dx) {
  line_settings reversed = *(const line_settings *)n->settings;
  reversed.flipped = !reversed.flipped;
  *dx = EMIT(b, n->op, &reversed, *dy);
}

static const op op_cumsum = {ALONG_AXIS("cumsum", 1), .options = axis_options, .overwrites = 1,
                             .infer = infer_cumsum,   .run = run_cumsum,       .grad = grad_cumsum,
                             .simplify = simplify};

/* Gives the input's shape with `k` entries along the axis. */
static moonlet_status infer_resized(const op_call *call, moonlet_error *error) {
  const line_settings *s = call->settings;
  TRY(infer_like_input(call, true, error));
  call->out->shape.dims[call_axis(call)] = s->k;
  return MOONLET_OK;
}

static moonlet_status infer_rank(const op_call *call, moonlet_error *error) {
  const line_settings *s = call->settings;
  TRY(infer_resized(call, error));
  int axis = call_axis(call);
  if (s->k > call->in->shape.dims[axis] && !(call->in->open >> axis & 1))
    return invalid(error, "cannot pick %lld along axis %d of %s", (long long)s->k, axis + 1,
                   OPERAND_TEXT(call->in));
  call->out[1].shape = call->out->shape;
  call->out[1].dtype = MOONLET_I64;
  return MOONLET_OK;
}

static size_t scratch_rank(const op_call *call, int threads, bool lean) {
  (void)lean;
  return rank_scratch(((const line_settings *)call->settings)->k, threads);
}

static moonlet_status run_rank(const op_call *call, moonlet_error *error) {
  (void)error;
  const line_settings *s = call->settings;
  const operand *x = call->in, *out = call->out;
  ranking job = {lines_of(call), x->data, (element)x->dtype, s->k, !s->flipped, s->nan_wins};
  job.values = out[0].present ? out[0].data : NULL;
  job.ids = out[1].present ? out[1].data : NULL;
  KERNELS(rank)->run(&job, call->scratch);
  return MOONLET_OK;
}

static moonlet_status run_rank_grad(const op_call *call, moonlet_error *error) {
  (void)error;
  lines picked = lines_of(call), all = picked;
  all.length = ((const line_settings *)call->settings)->k;
  const float *dy = call->in[0].data;
  const int64_t *ids = call->in[1].data;
  float *dx = memset(call->out->data, 0, (size_t)operand_bytes(call->out));
  for (int64_t line = 0; line < all.outer * all.inner; line++)
    for (int64_t i = 0, at = line_offset(picked, line); i < picked.length; i++, at += all.inner)
      dx[line_offset(all, line) + ids[at] * all.inner] = dy[at];
  return MOONLET_OK;
}

static const op op_rank_grad = {ALONG_AXIS("topk_grad", 2), .infer = infer_resized,
                                .run = run_rank_grad};

static void grad_rank(builder *b, const node *n, value *const *dy, value **dx) {
  int64_t axis = ((const line_settings *)n->settings)->axis;
  line_settings whole = {axis, value_dim(n->in[0], (int)axis)};
  if (dy[0])
    *dx = EMIT(b, &op_rank_grad, &whole, dy[0], output_of(n, 1));
}

static const op op_rank = {ALONG_AXIS("topk", 1),   .options = rank_options, .outputs = 2,
                           .optional_outputs = 3,   .infer = infer_rank,     .run = run_rank,
                           .scratch = scratch_rank, .grad = grad_rank};

const op *const along_axis_ops[] = {&op_softmax, &op_log_softmax, &op_cumsum, &op_rank, NULL};

static value *emit_on_floats(builder *b, const op *which, value *x, int axis) {
  value *y = EMIT(b, which, &(line_settings){axis}, emit_cast(b, x, MOONLET_F32));
  return emit_narrowed(b, y, x->type.dtype);
}

value *emit_softmax(builder *b, value *x, int axis) {
  return emit_on_floats(b, &op_softmax, x, axis);
}

bool is_softmax(const value *y, int axis) {
  return made_by(y, &op_softmax) &&
         axis_from(((const line_settings *)y->node->settings)->axis, value_rank(y)) == axis;
}

value *emit_log_softmax(builder *b, value *x, int axis) {
  return emit_on_floats(b, &op_log_softmax, x, axis);
}

value *emit_cumsum(builder *b, value *x, int axis) {
  return moonlet_dtype_is_float(x->type.dtype) ? emit_on_floats(b, &op_cumsum, x, axis)
                                               : EMIT(b, &op_cumsum, &(line_settings){axis}, x);
}

static value *emit_rank(builder *b, value *x, line_settings settings, value **ids) {
  value *wide = moonlet_dtype_is_float(x->type.dtype) ? emit_cast(b, x, MOONLET_F32) : x, *out[2];
  emit_all(b, &op_rank, &settings, &wide, 1, out);
  *ids = out[1];
  return out[0];
}

value *emit_topk(builder *b, value *x, int64_t k, int axis, bool largest, value **ids) {
  value *best = emit_rank(b, x, (line_settings){axis, k, !largest, largest}, ids);
  return emit_cast(b, best, x->type.dtype);
}

value *emit_arg_extreme(builder *b, value *x, int axis, bool largest) {
  value *ids;
  emit_rank(b, x, (line_settings){axis, 1, !largest, true}, &ids);
  return ids;
}
