/* Batch and group normalisation. Each lowers to an op that measures and one that applies, so that
 * a plan can drop the output and make it again cheaply. */
#include "kernels/channel_norm.h"

#include "base/ranks.h"
#include "ops/elementwise.h"
#include "ops/normalize.h"

#include <inttypes.h>
#include <math.h>

enum { RUNNING_MEAN = NORM_BIAS + 1, RUNNING_VARIANCE };
enum { MEAN = NORM_BIAS + 1, INVERSE_DEVIATION, DY };

/* The `groups` of the lowered ops when they take each channel over the whole batch. */
enum { OVER_THE_BATCH = 0 };

typedef struct {
  norm_settings norm;
  bool clamped;
  clamp_settings clamp;
} grad_settings;

static bool is_over_the_batch(const op_call *call) {
  return ((const norm_settings *)call->settings)->groups == OVER_THE_BATCH;
}

static channel_norm sizes_of(const op_call *call) {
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

static channel_norm describe(const op_call *call) {
  channel_norm norm = sizes_of(call);
  norm.weight = floats_of(&call->in[NORM_WEIGHT]);
  norm.bias = floats_of(&call->in[NORM_BIAS]);
  norm.mean = call->in[MEAN].data;
  norm.inverse_deviation = call->in[INVERSE_DEVIATION].data;
  return norm;
}

static size_t scratch(const op_call *call, int threads, bool lean) {
  (void)lean;
  channel_norm norm = sizes_of(call);
  return KERNELS(channel_norm)->scratch(&norm, threads);
}

static moonlet_status infer_statistics(const op_call *call, moonlet_error *error) {
  (void)error;
  channel_norm norm = sizes_of(call);
  for (int i = 0; i < call->op->outputs; i++)
    call->out[i].shape = is_over_the_batch(call) ? MOONLET_SHAPE(norm.channels)
                                                 : MOONLET_SHAPE(norm.sets, norm.channels);
  return MOONLET_OK;
}

static moonlet_status run_statistics(const op_call *call, moonlet_error *error) {
  (void)error;
  const norm_settings *settings = call->settings;
  channel_norm norm = sizes_of(call);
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
    .scratch = scratch,
    .run = run_statistics,
    .mixes_samples = is_over_the_batch,
    .flops = statistics_flops,
};

static channel_norm_gradients gradients_of(const op_call *call) {
  const grad_settings *settings = call->settings;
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
  channel_norm norm = describe(call);
  channel_norm_gradients d = gradients_of(call);
  KERNELS(channel_norm)->backward(&norm, &d, call->scratch);
  return MOONLET_OK;
}

static const op op_norm_grad = {
    .name = "norm_grad",
    .settings_size = sizeof(grad_settings),
    .min_inputs = 1,
    .max_inputs = DY + 1,
    .outputs = 3,
    .optional_outputs = 1 << NORM_X | 1 << NORM_WEIGHT | 1 << NORM_BIAS,
    .overwrites = 1 << DY,
    .infer = infer_norm_grad,
    .scratch = scratch,
    .run = run_grad,
};

/* Over a batch that ranks share, each measures its own rows and tells the others. Its report is two
 * numbers for each channel, then the number of rows. The ops' last input and output are turns. */
enum { TURN_OUT = 3, STATISTICS_TURN = 1, GRAD_TURN = DY + 1 };

typedef struct {
  int64_t channels, length, bytes;
  float *own, *all;
  void *scratch; /* the kernel's */
} reports;

static reports reports_in(const op_call *call, char *base) {
  int64_t channels = operand_dim(&call->in[NORM_X], -1), used = 0;
  reports r = {channels, 2 * channels + 1};
  r.own = scratch_take(base, &used, r.length * (int64_t)sizeof(float));
  r.all = scratch_take(base, &used, ranks_count() * r.length * (int64_t)sizeof(float));
  r.bytes = round_up(used, CACHE_LINE);
  r.scratch = base ? base + r.bytes : NULL;
  return r;
}

static size_t shared_scratch(const op_call *call, int threads, bool lean) {
  return (size_t)reports_in(call, NULL).bytes + scratch(call, threads, lean);
}

static double reported(const reports *r, int rank, int64_t at) {
  return r->all[rank * r->length + at];
}

static double reported_rows(const reports *r, int rank) {
  return reported(r, rank, r->length - 1);
}

/* Gives the rows of the whole batch. */
static double exchange(const op_call *call, const reports *r, int64_t rows) {
  r->own[r->length - 1] = (float)rows;
  if (call->state->stands_in)
    memset(r->own, 0, (size_t)r->length * sizeof(float));
  ranks_gather(r->own, r->all, (int)(r->length * (int64_t)sizeof(float)));
  double total = 0;
  for (int rank = 0; rank < ranks_count(); rank++)
    total += reported_rows(r, rank);
  return total;
}

static void pool_channel(const op_call *call, const reports *r, int64_t channel, double rows) {
  double mean = 0, squares = 0, eps = ((const norm_settings *)call->settings)->eps;
  for (int rank = 0; rank < ranks_count(); rank++)
    mean += reported_rows(r, rank) * reported(r, rank, channel) / rows;
  for (int rank = 0; rank < ranks_count(); rank++) {
    double own_rows = reported_rows(r, rank), miss = reported(r, rank, channel) - mean;
    squares += own_rows * miss * miss;
    squares += own_rows > 1 ? (own_rows - 1) * reported(r, rank, r->channels + channel) : 0;
  }
  floats_of(&call->out[0])[channel] = (float)mean;
  floats_of(&call->out[1])[channel] = (float)(1 / sqrt(squares / rows + eps));
  floats_of(&call->out[2])[channel] = (float)(squares / (rows - 1));
}

static moonlet_status run_shared_statistics(const op_call *call, moonlet_error *error) {
  (void)error;
  reports r = reports_in(call, call->scratch);
  channel_norm norm = sizes_of(call);
  norm.mean = r.own;
  norm.inverse_deviation = call->out[1].data;
  KERNELS(channel_norm)->measure(&norm, 1, r.own + r.channels, r.scratch);
  double rows = exchange(call, &r, norm.rows);
  for (int64_t channel = 0; channel < r.channels; channel++)
    pool_channel(call, &r, channel, rows);
  return MOONLET_OK;
}

static const op op_shared_statistics = {
    .name = "shared_norm_statistics",
    .settings_size = sizeof(norm_settings),
    .min_inputs = 1,
    .max_inputs = STATISTICS_TURN + 1,
    .outputs = TURN_OUT + 1,
    .flags = OP_COLLECTIVE,
    .exact_outputs = ~0U,
    .shape_only = 1 << STATISTICS_TURN,
    .infer = infer_statistics,
    .scratch = shared_scratch,
    .run = run_shared_statistics,
    .flops = statistics_flops,
};

/* The weights' gradients stay this rank's part, to be summed with all the others. */
static moonlet_status run_shared_grad(const op_call *call, moonlet_error *error) {
  (void)error;
  reports r = reports_in(call, call->scratch);
  channel_norm norm = describe(call);
  channel_norm_gradients d = gradients_of(call), sums = d;
  sums.dx = NULL;
  sums.d_bias = r.own;
  sums.d_weight = r.own + r.channels;
  KERNELS(channel_norm)->backward(&norm, &sums, r.scratch);
  if (d.d_bias)
    memcpy(d.d_bias, sums.d_bias, (size_t)r.channels * sizeof(float));
  if (d.d_weight)
    memcpy(d.d_weight, sums.d_weight, (size_t)r.channels * sizeof(float));
  if (!d.dx)
    return MOONLET_OK;
  double share = (double)norm.rows / exchange(call, &r, norm.rows);
  for (int64_t at = 0; at < 2 * r.channels; at++) {
    double sum = 0;
    for (int rank = 0; rank < ranks_count(); rank++)
      sum += reported(&r, rank, at);
    r.own[at] = (float)(sum * share);
  }
  d.d_bias = d.d_weight = NULL;
  d.known_sums = r.own;
  KERNELS(channel_norm)->backward(&norm, &d, r.scratch);
  return MOONLET_OK;
}

static moonlet_status infer_shared_grad(const op_call *call, moonlet_error *error) {
  op_call without_turn = *call;
  without_turn.op = &op_norm_grad;
  return infer_norm_grad(&without_turn, error);
}

static const op op_shared_grad = {
    .name = "shared_norm_grad",
    .settings_size = sizeof(grad_settings),
    .min_inputs = 1,
    .max_inputs = GRAD_TURN + 1,
    .outputs = TURN_OUT + 1,
    .flags = OP_COLLECTIVE,
    .optional_outputs = 1 << NORM_X | 1 << NORM_WEIGHT | 1 << NORM_BIAS,
    .overwrites = 1 << DY,
    .shape_only = 1 << GRAD_TURN,
    .infer = infer_shared_grad,
    .scratch = shared_scratch,
    .run = run_shared_grad,
};

/* Emits `alone`, or else `shared` in its turn. `in` has room for the turn. */
static void emit_over_batch(builder *b, const op *alone, const op *shared, const void *settings,
                            value **in, value *out[OP_MAX_OUTPUTS]) {
  bool shares = b->shares_batch && ((const norm_settings *)settings)->groups == OVER_THE_BATCH &&
                !made_by(in[NORM_X], &op_constant);
  in[alone->max_inputs] = b->turn;
  emit_all(b, shares ? shared : alone, settings, in, alone->max_inputs + shares, out);
  b->turn = shares ? out[TURN_OUT] : b->turn;
}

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
  grad_settings settings = {*(const norm_settings *)n->settings, passes_clamp_of(dy[0], n)};
  if (settings.clamped)
    settings.clamp = *(const clamp_settings *)dy[0]->node->settings;
  value *in[GRAD_TURN + 1] = {
      n->in[NORM_X], n->in[NORM_WEIGHT],       n->in[NORM_BIAS],
      n->in[MEAN],   n->in[INVERSE_DEVIATION], settings.clamped ? dy[0]->node->in[0] : dy[0]};
  value *out[OP_MAX_OUTPUTS];
  emit_over_batch(b, &op_norm_grad, &op_shared_grad, &settings, in, out);
  pass_norm_gradients(b, n, out[0], dx);
}

static moonlet_status infer_apply(const op_call *call, moonlet_error *error) {
  (void)error;
  call->out[0].shape = call->in[NORM_X].shape;
  return MOONLET_OK;
}

static moonlet_status run_apply(const op_call *call, moonlet_error *error) {
  (void)error;
  channel_norm norm = describe(call);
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
    .scratch = scratch,
    .run = run_apply,
    .grad = grad,
};

static value *emit_normalized(builder *b, const norm_settings *settings, value *const *in,
                              value *statistics[OP_MAX_OUTPUTS]) {
  value *measured[STATISTICS_TURN + 1] = {in[NORM_X]};
  emit_over_batch(b, &op_norm_statistics, &op_shared_statistics, settings, measured, statistics);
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
  value *statistics[OP_MAX_OUTPUTS];
  out[0] = emit_normalized(b, &settings, in, statistics);
  emit_blend(b, in[RUNNING_MEAN], statistics[0], settings.momentum);
  double share = (double)value_dim(in[NORM_X], -1) / (double)operand_count(&in[NORM_X]->type);
  value *variance = settings.unbiased ? statistics[2] : emit_scale(b, statistics[2], 1 - share);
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
  value *statistics[OP_MAX_OUTPUTS];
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
