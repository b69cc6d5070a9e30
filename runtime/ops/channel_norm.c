/* Batch and group normalisation. Each lowers to an op that measures and one that applies, so that
 * a plan can drop the output and make it again cheaply. */
#include "ops/channel_norm.h"

#include <inttypes.h>

enum { RUNNING_MEAN = NORM_BIAS + 1, RUNNING_VARIANCE };

/* The `groups` of the lowered ops when they take each channel over the whole batch. */
enum { OVER_THE_BATCH = 0 };

static bool is_over_the_batch(const op_call *call) {
  return ((const norm_settings *)call->settings)->groups == OVER_THE_BATCH;
}

channel_norm norm_sizes(const op_call *call) {
  const norm_settings *settings = call->settings;
  const operand *x = &call->in[NORM_X];
  bool whole = is_over_the_batch(call);
  int64_t channels = operand_dim(x, -1), sets = whole ? 1 : operand_dim(x, 0);
  return (channel_norm){.sets = sets,
                        .rows = operand_count(x) / channels / max64(sets, 1),
                        .channels = channels,
                        .group_size = whole ? 1 : channels / settings->groups,
                        .x = x->data};
}

channel_norm norm_describe(const op_call *call) {
  channel_norm norm = norm_sizes(call);
  norm.weight = floats_of(&call->in[NORM_WEIGHT]);
  norm.bias = floats_of(&call->in[NORM_BIAS]);
  norm.mean = call->in[MEAN].data;
  norm.inverse_deviation = call->in[INVERSE_DEVIATION].data;
  return norm;
}

size_t norm_scratch(const op_call *call, int threads, bool lean) {
  (void)lean;
  channel_norm norm = norm_sizes(call);
  return KERNELS(channel_norm)->scratch(&norm, threads);
}

static moonlet_status infer_statistics(const op_call *call, moonlet_error *error) {
  (void)error;
  channel_norm norm = norm_sizes(call);
  for (int i = 0; i < call->op->outputs; i++)
    call->out[i].shape = is_over_the_batch(call) ? MOONLET_SHAPE(norm.channels)
                                                 : MOONLET_SHAPE(norm.sets, norm.channels);
  return MOONLET_OK;
}

static moonlet_status run_statistics(const op_call *call, moonlet_error *error) {
  (void)error;
  const norm_settings *settings = call->settings;
  channel_norm norm = norm_sizes(call);
  norm.mean = call->out[0].data;
  norm.inverse_deviation = call->out[1].data;
  const channel_norm_kernels *kernels = KERNELS(channel_norm);
  kernels->measure(&norm, (float)settings->eps, floats_of(&call->out[2]), call->scratch);
  return MOONLET_OK;
}

static double statistics_flops(const op_call *call) {
  return 4 * (double)operand_count(&call->in[NORM_X]);
}

/* Gives the mean, the inverse deviation and the unbiased variance. */
static const op op_norm_statistics = {
    .name = "norm_statistics",
    .settings_size = sizeof(norm_settings),
    .min_inputs = 1,
    .max_inputs = 1,
    .outputs = 3,
    .optional_outputs = 1 << 2,
    .exact_outputs = ~0U,
    .infer = infer_statistics,
    .scratch = norm_scratch,
    .run = run_statistics,
    .mixes_samples = is_over_the_batch,
    .flops = statistics_flops,
};

channel_norm_gradients norm_gradients(const op_call *call) {
  const norm_grad_settings *settings = call->settings;
  return (channel_norm_gradients){.dy = call->in[DY].data,
                                  .clamped = settings->clamped,
                                  .low = (float)settings->clamp.low,
                                  .high = (float)settings->clamp.high,
                                  .dx = floats_of(&call->out[NORM_X]),
                                  .d_weight = floats_of(&call->out[NORM_WEIGHT]),
                                  .d_bias = floats_of(&call->out[NORM_BIAS])};
}

static moonlet_status run_grad(const op_call *call, moonlet_error *error) {
  (void)error;
  channel_norm norm = norm_describe(call);
  channel_norm_gradients d = norm_gradients(call);
  KERNELS(channel_norm)->backward(&norm, &d, call->scratch);
  return MOONLET_OK;
}

static const op op_norm_grad = {
    .name = "norm_grad",
    .settings_size = sizeof(norm_grad_settings),
    .min_inputs = 1,
    .max_inputs = DY + 1,
    .outputs = 3,
    .optional_outputs = 1 << NORM_X | 1 << NORM_WEIGHT | 1 << NORM_BIAS,
    .overwrites = 1 << DY,
    .infer = infer_norm_grad,
    .scratch = norm_scratch,
    .run = run_grad,
};

static bool passes_clamp_of(const value *dy, const node *n) {
  if (!made_by(dy, &op_clamp_grad))
    return false;
  const value *clamped = dy->node->in[1];
  bool broadcasts = !moonlet_shape_equal(&dy->node->in[0]->type.shape, &dy->type.shape);
  return !broadcasts && made_by(clamped, &op_clamp) && clamped->node->in[0] == output_of(n, 0);
}

/* The whole gradient, through the statistics too. The mask of a clamp that follows is made again
 * from x, which saves a pass over memory. */
static void grad(builder *b, const node *n, value *const *dy, value **dx) {
  norm_grad_settings settings = {*(const norm_settings *)n->settings, passes_clamp_of(dy[0], n)};
  if (settings.clamped)
    settings.clamp = *(const clamp_settings *)dy[0]->node->settings;
  value *in[] = {
      n->in[NORM_X], n->in[NORM_WEIGHT],       n->in[NORM_BIAS],
      n->in[MEAN],   n->in[INVERSE_DEVIATION], settings.clamped ? dy[0]->node->in[0] : dy[0]};
  if (n->in[MEAN]->node->op->flags & OP_COLLECTIVE)
    emit_shared_norm_grad(b, &settings, in, dx);
  else
    pass_norm_gradients(b, n, emit(b, &op_norm_grad, &settings, in, COUNT_OF(in)), dx);
}

static moonlet_status infer_apply(const op_call *call, moonlet_error *error) {
  (void)error;
  call->out[0].shape = call->in[NORM_X].shape;
  return MOONLET_OK;
}

static moonlet_status run_apply(const op_call *call, moonlet_error *error) {
  (void)error;
  channel_norm norm = norm_describe(call);
  KERNELS(channel_norm)->apply(&norm, &call->finish, call->out[0].data, call->scratch);
  return MOONLET_OK;
}

static const op op_norm_apply = {
    .name = "norm_apply",
    .settings_size = sizeof(norm_settings),
    .min_inputs = 1,
    .max_inputs = INVERSE_DEVIATION + 1,
    .flags = OP_CHEAP | OP_EPILOGUE,
    .overwrites = 1 << NORM_X,
    .infer = infer_apply,
    .scratch = norm_scratch,
    .run = run_apply,
    .grad = grad,
};

static value *emit_normalized(builder *b, const norm_settings *settings, value *const *in,
                              value *statistics[3]) {
  if (b->shares_batch && settings->groups == OVER_THE_BATCH && !made_by(in[NORM_X], &op_constant))
    emit_shared_norm_statistics(b, settings, in[NORM_X], statistics);
  else
    emit_all(b, &op_norm_statistics, settings, in, 1, statistics);
  return EMIT(b, &op_norm_apply, settings, in[NORM_X], in[NORM_WEIGHT], in[NORM_BIAS],
              statistics[0], statistics[1]);
}

/* A plain product and sum, which can become the epilogue of the op before. */
static value *emit_with_stored_statistics(builder *b, double eps, value *const *in) {
  value *deviation = emit_unary(b, "sqrt", emit_add(b, in[RUNNING_VARIANCE], emit_number(b, eps)));
  value *gain = emit_div(b, in[NORM_WEIGHT] ? in[NORM_WEIGHT] : emit_number(b, 1), deviation);
  value *bias = in[NORM_BIAS] ? in[NORM_BIAS] : emit_number(b, 0);
  value *offset = emit_sub(b, bias, emit_mul(b, in[RUNNING_MEAN], gain));
  return emit_add(b, emit_mul(b, in[NORM_X], gain), offset);
}

static void lower_batch_norm(builder *b, const void *given, value *const *in, value **out) {
  norm_settings settings = *(const norm_settings *)given;
  settings.groups = OVER_THE_BATCH;
  const parameter *stored = value_parameter(in[RUNNING_MEAN]);
  /* An epoch's last batch may hold a single value for each channel, which has no variance. */
  bool has_variance =
      b->shares_batch || operand_count(&in[NORM_X]->type) > value_dim(in[NORM_X], -1);
  if (!b->training || !stored || stored->frozen || !has_variance) {
    out[0] = emit_with_stored_statistics(b, settings.eps, in);
    return;
  }
  value *statistics[3];
  out[0] = emit_normalized(b, &settings, in, statistics);
  emit_blend(b, in[RUNNING_MEAN], statistics[0], settings.momentum);
  double share = (double)value_dim(in[NORM_X], -1) / (double)operand_count(&in[NORM_X]->type);
  bool as_recorded =
      settings.unbiased || (!b->failed && statistics[2]->node->op->flags & OP_COLLECTIVE);
  value *variance = as_recorded ? statistics[2] : emit_scale(b, statistics[2], 1 - share);
  emit_blend(b, in[RUNNING_VARIANCE], variance, settings.momentum);
}

const op op_batch_norm = {
    .name = "batch_norm",
    .options =
        (const option_spec[]){{EPS_OPTION("1e-5")}, {MOMENTUM_OPTION}, {UNBIASED_OPTION}, {0}},
    .settings_size = sizeof(norm_settings),
    .min_inputs = 1,
    .max_inputs = RUNNING_VARIANCE + 1,
    .infer = infer_norm,
    .lower = lower_batch_norm,
};

static moonlet_status infer_group_norm(const op_call *call, moonlet_error *error) {
  const norm_settings *settings = call->settings;
  TRY(infer_norm(call, error));
  int64_t channels = operand_dim(&call->in[NORM_X], -1);
  if (settings->groups < 1 || channels % settings->groups)
    return invalid(error, "%" PRId64 " channels do not divide into %" PRId64 " groups", channels,
                   settings->groups);
  return MOONLET_OK;
}

static void lower_group_norm(builder *b, const void *settings, value *const *in, value **out) {
  value *statistics[3];
  bool empty = operand_count(&in[NORM_X]->type) == 0;
  out[0] = empty ? in[NORM_X] : emit_normalized(b, settings, in, statistics);
}

const op op_group_norm = {
    .name = "group_norm",
    .options = (const option_spec[]){{GROUPS_OPTION}, {EPS_OPTION("1e-5")}, {0}},
    .settings_size = sizeof(norm_settings),
    .min_inputs = 1,
    .max_inputs = 3,
    .infer = infer_group_norm,
    .lower = lower_group_norm,
};
