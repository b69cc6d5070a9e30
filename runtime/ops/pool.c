#include "ops/pool.h"

#include "kernels/pool.h"
#include "ops/elementwise.h"

enum { PADDING_VALID, PADDING_SAME };
enum { MODE_NEAREST, MODE_BILINEAR };
const char *const pool_padding_names[] = {"valid", "same", NULL};
const char *const upsample_mode_names[] = {"nearest", "bilinear", NULL};

static const option_spec options[] = {{POOL_SIZE_OPTION("size")},
                                      POOL_WINDOW_OPTIONS,
                                      {POOL_COUNT_OPTION},
                                      {UPSAMPLE_MODE_OPTION},
                                      {0}};

typedef enum { POOL_MAX, POOL_AVERAGE, POOL_GLOBAL_MAX, POOL_ADAPTIVE, POOL_UPSAMPLE } pool_kind;

static int64_t item_or(const int_list *list, int axis, int64_t otherwise) {
  return list->count ? list->items[list->count > 1 ? axis : 0] : otherwise;
}

static moonlet_status slide_window(const pool_settings *s, int index, pool_axis *axis,
                                   moonlet_error *error) {
  axis->size = item_or(&s->size, index, 1);
  axis->stride = item_or(&s->stride, index, axis->size);
  if (s->padding.count == 0 && s->padding.choice == PADDING_SAME) {
    axis->out = ceil_div(axis->in, axis->stride);
    int64_t padding = max64((axis->out - 1) * axis->stride + axis->size - axis->in, 0);
    axis->before = padding / 2;
    axis->after = padding - axis->before;
    return MOONLET_OK;
  }
  axis->before = axis->after = item_or(&s->padding, index, 0);
  if (axis->before > axis->size / 2)
    return invalid(error, "padding (%lld) must be at most half of size (%lld)",
                   (long long)axis->before, (long long)axis->size);
  int64_t travel = axis->in + 2 * axis->before - axis->size + (s->ceil_mode ? axis->stride - 1 : 0);
  if (travel < 0)
    return invalid(error, "a window of %lld does not fit an axis of length %lld",
                   (long long)axis->size, (long long)axis->in);
  axis->out = min64(travel / axis->stride + 1, ceil_div(axis->in + axis->before, axis->stride));
  return MOONLET_OK;
}

static moonlet_status plan_axis(pool_kind kind, const pool_settings *s, int index, pool_axis *axis,
                                moonlet_error *error) {
  if (axis->in < 1 || axis->in > INT32_MAX)
    return invalid(error, "cannot pool or resize an axis of length %lld", (long long)axis->in);
  if (kind == POOL_MAX || kind == POOL_AVERAGE)
    return slide_window(s, index, axis, error);
  if (kind == POOL_GLOBAL_MAX)
    axis->size = axis->in;
  else
    axis->out = item_or(&s->size, index, 1) * (kind == POOL_UPSAMPLE ? axis->in : 1);
  return MOONLET_OK;
}

static moonlet_status plan_shape(pool_kind kind, const pool_settings *s, const operand *x,
                                 pool_shape *shape, moonlet_error *error) {
  TRY(expect_f32(x, x->shape.rank == 3 ? 3 : 4, "the input", error));
  int axes = x->shape.rank - 2;
  int64_t longest = max64(s->size.count, max64(s->stride.count, s->padding.count));
  if (longest > axes)
    return invalid(error, "an option lists %d numbers; give one, or one for each axis (%d)",
                   (int)longest, axes);
  const pool_axis single = {.in = 1, .out = 1, .size = 1, .stride = 1};
  *shape = (pool_shape){operand_dim(x, 0), operand_dim(x, -1), single, single};
  for (int index = 0; index < axes; index++) {
    pool_axis *axis = index + 1 < axes ? &shape->y : &shape->x;
    axis->in = operand_dim(x, index + 1);
    TRY(plan_axis(kind, s, index, axis, error));
  }
  if (shape->y.size * shape->x.size > INT32_MAX)
    return invalid(error, "the window is too large");
  return MOONLET_OK;
}

static moonlet_shape image_shape(const pool_shape *shape, int rank, bool of_input) {
  int64_t height = of_input ? shape->y.in : shape->y.out;
  int64_t width = of_input ? shape->x.in : shape->x.out;
  return rank == 3 ? MOONLET_SHAPE(shape->samples, width, shape->channels)
                   : MOONLET_SHAPE(shape->samples, height, width, shape->channels);
}

static moonlet_status infer_max_grad(const op_call *call, moonlet_error *error) {
  (void)error;
  call->out->shape =
      image_shape(&((const max_pool *)call->settings)->shape, call->in->shape.rank, true);
  return MOONLET_OK;
}

static moonlet_status run_max_grad(const op_call *call, moonlet_error *error) {
  (void)error;
  KERNELS(max_pool)->backward(call->settings, call->in[0].data, call->in[1].data, call->out->data);
  return MOONLET_OK;
}

static const op op_max_grad = {.name = "max_pool_grad",
                               .settings_size = sizeof(max_pool),
                               .min_inputs = 2,
                               .max_inputs = 2,
                               .flags = OP_CHEAP,
                               .infer = infer_max_grad,
                               .run = run_max_grad};

static moonlet_status infer_max(const op_call *call, moonlet_error *error) {
  (void)error;
  const pool_shape *shape = &((const max_pool *)call->settings)->shape;
  call->out[0].shape = call->out[1].shape = image_shape(shape, call->in->shape.rank, false);
  call->out[1].dtype = places_fit_bytes(shape) ? MOONLET_U8 : MOONLET_I32;
  return MOONLET_OK;
}

static moonlet_status run_max(const op_call *call, moonlet_error *error) {
  (void)error;
  KERNELS(max_pool)->forward(call->settings, call->in->data, call->out[0].data,
                             call->out[1].present ? call->out[1].data : NULL);
  return MOONLET_OK;
}

static void max_grad(builder *b, const node *n, value *const *dy, value **dx) {
  if (dy[0])
    dx[0] = EMIT(b, &op_max_grad, n->settings, dy[0], output_of(n, 1));
}

/* Gives the maxima and their places, so that the gradient does not keep the input alive. */
static const op op_max = {.name = "max_pool",
                          .settings_size = sizeof(max_pool),
                          .min_inputs = 1,
                          .max_inputs = 1,
                          .outputs = 2,
                          .optional_outputs = 1 << 1,
                          .infer = infer_max,
                          .run = run_max,
                          .grad = max_grad};

/* A clamp commutes with a maximum. Done after it, its gradient needs no pass and no saved input;
 * in inference it is better left where it is, as an epilogue. */
static value *emit_max_pool(builder *b, value *x, const pool_shape *shape) {
  max_pool pool = {.shape = *shape};
  if (b->training && made_by(x, &op_clamp) && x->node->in[0]->type.dtype == MOONLET_F32) {
    const clamp_settings *clamp = x->node->settings;
    pool = (max_pool){*shape, true, (float)clamp->low, (float)clamp->high};
    x = x->node->in[0];
  }
  return EMIT(b, &op_max, &pool, x);
}

static moonlet_status infer_resample(const op_call *call, moonlet_error *error) {
  (void)error;
  const resampling *job = call->settings;
  call->out->shape = image_shape(&job->shape, call->in->shape.rank, job->backward);
  return MOONLET_OK;
}

static size_t scratch_resample(const op_call *call, int threads, bool lean) {
  (void)threads, (void)lean;
  return resample_scratch(call->settings);
}

static moonlet_status run_resample(const op_call *call, moonlet_error *error) {
  (void)error;
  KERNELS(resample)->run(call->settings, call->in->data, call->out->data, call->scratch);
  return MOONLET_OK;
}

static void resample_grad(builder *b, const node *n, value *const *dy, value **dx) {
  resampling job = *(const resampling *)n->settings;
  job.backward = !job.backward;
  dx[0] = EMIT(b, n->op, &job, dy[0]);
}

static const op op_resample = {.name = "resample",
                               .settings_size = sizeof(resampling),
                               .min_inputs = 1,
                               .max_inputs = 1,
                               .flags = OP_CHEAP,
                               .infer = infer_resample,
                               .scratch = scratch_resample,
                               .run = run_resample,
                               .grad = resample_grad};

static resample_method method_of(pool_kind kind, const pool_settings *s) {
  if (kind == POOL_AVERAGE)
    return s->count_include_pad ? RESAMPLE_PADDED_AVERAGE : RESAMPLE_AVERAGE;
  if (kind == POOL_UPSAMPLE)
    return s->mode == MODE_NEAREST ? RESAMPLE_NEAREST : RESAMPLE_LINEAR;
  return RESAMPLE_ADAPTIVE_AVERAGE;
}

static moonlet_status infer(const op_call *call, moonlet_error *error) {
  pool_shape shape;
  TRY(plan_shape(*(const pool_kind *)call->op->variant, call->settings, call->in, &shape, error));
  call->out->shape = image_shape(&shape, call->in->shape.rank, false);
  return MOONLET_OK;
}

static value *emit_planned(builder *b, pool_kind kind, const pool_settings *s, value *x) {
  pool_shape shape;
  if (b->failed || !builder_check(b, plan_shape(kind, s, &x->type, &shape, b->error)))
    return x;
  if (kind == POOL_MAX || kind == POOL_GLOBAL_MAX)
    return emit_max_pool(b, x, &shape);
  resampling job = {shape, method_of(kind, s)};
  return EMIT(b, &op_resample, &job, x);
}

#define POOL_OP(label, kind)                                                                       \
  static void lower_##label(builder *b, const void *settings, value *const *in, value **out) {     \
    *out = emit_planned(b, kind, settings, in[0]);                                                 \
  }                                                                                                \
  const op op_##label = {.name = #label,                                                           \
                         .options = options,                                                       \
                         .settings_size = sizeof(pool_settings),                                   \
                         .min_inputs = 1,                                                          \
                         .max_inputs = 1,                                                          \
                         .variant = &(const pool_kind){kind},                                      \
                         .infer = infer,                                                           \
                         .lower = lower_##label}

POOL_OP(max_pool, POOL_MAX);
POOL_OP(avg_pool, POOL_AVERAGE);
POOL_OP(global_max_pool, POOL_GLOBAL_MAX);
POOL_OP(adaptive_avg_pool, POOL_ADAPTIVE);
POOL_OP(upsample, POOL_UPSAMPLE);

const op *const pool_ops[] = {&op_max_pool,          &op_avg_pool, &op_global_max_pool,
                              &op_adaptive_avg_pool, &op_upsample, NULL};
