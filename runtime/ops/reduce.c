/* Sums, means and extremes over any set of axes. */
#include "ops/reduce.h"

#include "kernels/reduce.h"
#include "kernels/running_sum.h"
#include "ops/elementwise.h"
#include "ops/families.h"
#include "ops/permuted.h"

typedef struct {
  int64_t axes, correction;
  bool keep;
} reduce_settings;

static const option_spec options[] = {
    {OPTION(INT, reduce_settings, axes), .max = (1 << MOONLET_MAX_RANK) - 1},
    {OPTION(INT, reduce_settings, correction), .max = INT32_MAX},
    {OPTION(BOOL, reduce_settings, keep)},
    {0},
};

typedef struct {
  fold_kind how;
  bool averages;
} reduction;

static bool is_extreme(const reduction *r) {
  return r->how == FOLD_MAX || r->how == FOLD_MIN;
}

static bool takes_integers(const reduction *r) {
  return r->how != FOLD_SQUARES && !r->averages;
}

static moonlet_shape reduced_shape(const moonlet_shape *shape, int64_t axes, bool keep) {
  moonlet_shape result = {0};
  for (int axis = 0; axis < shape->rank; axis++)
    if (keep || !(axes >> axis & 1))
      result.dims[result.rank++] = axes >> axis & 1 ? 1 : shape->dims[axis];
  return result;
}

static int64_t reduced_count(const moonlet_shape *shape, int64_t axes) {
  int64_t count = 1;
  for (int axis = 0; axis < shape->rank; axis++)
    count *= axes >> axis & 1 ? shape->dims[axis] : 1;
  return count;
}

static double scale_of(const reduction *r, const reduce_settings *s, const moonlet_shape *shape) {
  return r->averages ? 1 / (double)max64(reduced_count(shape, s->axes) - s->correction, 0) : 1;
}

static moonlet_status infer(const op_call *call, moonlet_error *error) {
  const reduction *r = call->op->variant;
  const reduce_settings *s = call->settings;
  const operand *x = call->in;
  if (s->axes >> x->shape.rank)
    return invalid(error, "it reduces an axis that %s lacks", OPERAND_TEXT(x));
  if (moonlet_dtype_is_float(x->dtype) || !takes_integers(r))
    TRY(expect_f32(x, ANY_RANK, "the input", error));
  if (is_extreme(r) && reduced_count(&x->shape, s->axes) == 0)
    return invalid(error, "an empty axis of %s has no %s", OPERAND_TEXT(x), call->op->name);
  call->out->shape = reduced_shape(&x->shape, s->axes, s->keep);
  call->out->dtype = x->dtype == MOONLET_F32 || is_extreme(r) ? x->dtype : MOONLET_I64;
  return MOONLET_OK;
}

enum { MOST_PASSES = (MOONLET_MAX_RANK + 1) / 2 };

/* Each run of adjacent axes is one pass, from the last. Returns their number, at least 1. */
static int plan_passes(const op_call *call, lines passes[MOST_PASSES]) {
  int64_t axes = ((const reduce_settings *)call->settings)->axes, inner = 1;
  const moonlet_shape *shape = &call->in->shape;
  int count = 0;
  for (int axis = shape->rank - 1; axis >= 0;) {
    lines pass = {1, 1, inner};
    for (; axis >= 0 && (axes >> axis & 1 || shape->dims[axis] == 1); axis--)
      pass.length *= shape->dims[axis];
    for (int before = 0; before <= axis; before++)
      pass.outer *= shape->dims[before];
    if (pass.length != 1)
      passes[count++] = pass;
    if (axis >= 0)
      inner *= shape->dims[axis--];
  }
  if (count == 0)
    passes[count++] = (lines){1, 1, inner};
  return count;
}

static size_t result_bytes(const op_call *call, lines pass) {
  int64_t size = (int64_t)moonlet_dtype_size(call->out->dtype);
  return (size_t)round_up(pass.outer * pass.inner * size, CACHE_LINE);
}

/* The results of all passes but the last, then the room that a kernel needs. */
static size_t scratch(const op_call *call, int threads, bool lean) {
  (void)lean;
  lines passes[MOST_PASSES];
  size_t results = 0, room = 0;
  for (int count = plan_passes(call, passes), i = 0; i < count; i++) {
    results += i < count - 1 ? result_bytes(call, passes[i]) : 0;
    room = (size_t)max64((int64_t)room, (int64_t)fold_scratch(passes[i], threads));
  }
  return results + room;
}

static moonlet_status run(const op_call *call, moonlet_error *error) {
  (void)error;
  const reduction *r = call->op->variant;
  lines passes[MOST_PASSES];
  const void *x = call->in->data;
  char *spare = call->scratch;
  for (int count = plan_passes(call, passes), i = 0; i < count; i++) {
    bool last = i == count - 1;
    void *y = last ? call->out->data : spare;
    if (!last)
      spare += result_bytes(call, passes[i]);
    element type = (element)(i ? call->out->dtype : call->in->dtype);
    float scale = last ? (float)scale_of(r, call->settings, &call->in->shape) : 1;
    if (type == ELEMENT_F32)
      KERNELS(fold)->fold(i && !is_extreme(r) ? FOLD_SUM : r->how, passes[i], x, scale, y, spare);
    else if (is_extreme(r))
      KERNELS(rank)->run(&(ranking){passes[i], x, type, 1, r->how == FOLD_MAX, .values = y}, NULL);
    else
      integer_sums(passes[i], x, type, y);
    x = y;
  }
  return MOONLET_OK;
}

static void grad(builder *b, const node *n, value *const *dy, value **dx) {
  const reduction *r = n->op->variant;
  const reduce_settings *s = n->settings;
  value *x = n->in[0];
  moonlet_shape kept = reduced_shape(&x->type.shape, s->axes, true);
  value *spread = emit_reshape(b, dy[0], kept);
  double scale = scale_of(r, s, &x->type.shape);
  if (is_extreme(r)) { /* ties share it */
    value *wins = emit_binary(b, "eq", x, emit_reshape(b, output_of(n, 0), kept));
    wins = emit_cast(b, wins, MOONLET_F32);
    *dx = emit_mul(b, wins, emit_div(b, spread, emit_sum(b, wins, (unsigned)s->axes, true)));
  } else if (r->how == FOLD_SQUARES) {
    *dx = emit_mul(b, x, emit_scale(b, spread, 2 * scale));
  } else {
    *dx = emit_expand(b, emit_scale(b, spread, scale), x->type.shape);
  }
}

/* Reduces the permute's source, and puts what is left of its axes in order. */
static value *reduce_source(builder *b, const node *n, value *source, const int *axes) {
  const reduce_settings *s = n->settings;
  reduce_settings moved = {0, s->correction, s->keep};
  int rank = value_rank(source), order[MOONLET_MAX_RANK], left = 0;
  for (int axis = 0; axis < rank; axis++)
    moved.axes |= (s->axes >> axis & 1) << axes[axis];
  unsigned dropped = s->keep ? 0 : (unsigned)moved.axes;
  for (int axis = 0; axis < rank; axis++)
    if (!(dropped >> axes[axis] & 1))
      order[left++] = axes[axis] - __builtin_popcount(dropped & ((1U << axes[axis]) - 1));
  value *y = EMIT(b, n->op, &moved, source);
  return left > 1 ? emit_permute(b, y, order) : y;
}

static bool simplify(builder *b, const node *n, value **out) {
  const reduction *r = n->op->variant;
  value *x = n->in[0], *source;
  int axes[MOONLET_MAX_RANK];
  if (r->how != FOLD_SQUARES && x->type.dtype == n->out->type.dtype &&
      reduced_count(&x->type.shape, ((const reduce_settings *)n->settings)->axes) == 1 &&
      scale_of(r, n->settings, &x->type.shape) == 1)
    *out = emit_reshape(b, x, n->out->type.shape);
  else if ((source = permuted_source(x, axes)))
    *out = reduce_source(b, n, source, axes);
  else
    return false;
  return true;
}

static bool mixes_samples(const op_call *call) {
  return ((const reduce_settings *)call->settings)->axes & 1;
}

static double flops(const op_call *call) {
  return (double)operand_count(call->in);
}

#define REDUCTION(label, ...)                                                                      \
  static const op op_##label = {.name = #label,                                                    \
                                .options = options,                                                \
                                .settings_size = sizeof(reduce_settings),                          \
                                .min_inputs = 1,                                                   \
                                .max_inputs = 1,                                                   \
                                .variant = &(const reduction){__VA_ARGS__},                        \
                                .infer = infer,                                                    \
                                .scratch = scratch,                                                \
                                .run = run,                                                        \
                                .grad = grad,                                                      \
                                .simplify = simplify,                                              \
                                .mixes_samples = mixes_samples,                                    \
                                .flops = flops}
REDUCTION(sum, FOLD_SUM);
REDUCTION(mean, FOLD_SUM, .averages = true);
REDUCTION(sum_of_squares, FOLD_SQUARES);
REDUCTION(mean_square, FOLD_SQUARES, .averages = true);
REDUCTION(max, FOLD_MAX);
REDUCTION(min, FOLD_MIN);

const op *const reduce_ops[] = {&op_sum, &op_mean, &op_sum_of_squares, &op_mean_square, &op_max,
                                &op_min, NULL};

static value *emit_reduction(builder *b, const op *which, value *x, reduce_settings settings) {
  moonlet_dtype dtype = x->type.dtype;
  if (!moonlet_dtype_is_float(dtype) && takes_integers(which->variant))
    return EMIT(b, which, &settings, x);
  return emit_narrowed(b, EMIT(b, which, &settings, emit_cast(b, x, MOONLET_F32)), dtype);
}

value *emit_sum(builder *b, value *x, unsigned axes, bool keep) {
  return emit_reduction(b, &op_sum, x, (reduce_settings){axes, 0, keep});
}

value *emit_mean(builder *b, value *x, unsigned axes, bool keep) {
  return emit_reduction(b, &op_mean, x, (reduce_settings){axes, 0, keep});
}

value *emit_max(builder *b, value *x, unsigned axes, bool keep) {
  return emit_reduction(b, &op_max, x, (reduce_settings){axes, 0, keep});
}

value *emit_min(builder *b, value *x, unsigned axes, bool keep) {
  return emit_reduction(b, &op_min, x, (reduce_settings){axes, 0, keep});
}

value *emit_sum_of_squares(builder *b, value *x, unsigned axes, bool keep) {
  return emit_reduction(b, &op_sum_of_squares, x, (reduce_settings){axes, 0, keep});
}

value *emit_mean_square(builder *b, value *x, unsigned axes, bool keep, int64_t correction) {
  return emit_reduction(b, &op_mean_square, x, (reduce_settings){axes, correction, keep});
}

value *emit_sum_to(builder *b, value *x, moonlet_shape shape) {
  int lead = value_rank(x) - shape.rank;
  unsigned axes = 0, leading = lead > 0 ? (1U << lead) - 1 : 0;
  for (int axis = 0; axis < value_rank(x); axis++)
    axes |= (unsigned)(axis < lead || shape.dims[axis - lead] != value_dim(x, axis)) << axis;
  value *sum = axes ? emit_sum(b, x, axes, axes != leading) : x;
  return moonlet_shape_equal(&sum->type.shape, &shape) ? sum : emit_reshape(b, sum, shape);
}
