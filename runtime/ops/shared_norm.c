/* Batch normalisation over a batch that ranks share. Each measures its own rows and tells the
 * others in a report: two numbers for each channel, then the number of rows. An op that starts an
 * exchange takes the last one's turn and gives its own, so that they keep one order in every plan.
 */
#include "base/ranks.h"
#include "ops/channel_norm.h"

#include <math.h>

enum { STATISTICS_TURN = NORM_X + 1, SUMS_TURN = DY + 1, GRAD_REPORTS = DY + 1 };
enum { REPORTS_OUT = 0, TURN_OUT = 3 };

typedef struct {
  int64_t channels, length, bytes;
  pending *exchange;
  float *own, *all;
} reports;

static reports reports_at(const op_call *call, char *base) {
  int64_t channels = operand_dim(&call->in[NORM_X], -1), used = 0;
  reports r = {channels, 2 * channels + 1};
  r.exchange = scratch_take(base, &used, sizeof(pending));
  r.own = scratch_take(base, &used, r.length * (int64_t)sizeof(float));
  r.all = scratch_take(base, &used, ranks_count() * r.length * (int64_t)sizeof(float));
  r.bytes = round_up(used, CACHE_LINE);
  return r;
}

static void send_report(const op_call *call, const reports *r, int64_t rows) {
  r->own[r->length - 1] = (float)rows;
  if (call->state->stands_in)
    memset(r->own, 0, (size_t)r->length * sizeof(float));
  *r->exchange =
      ranks_transport()->begin_gather(r->own, r->all, (int)(r->length * (int64_t)sizeof(float)));
}

static double reported(const reports *r, int rank, int64_t at) {
  return r->all[rank * r->length + at];
}

static double reported_by_all(const reports *r, int64_t at) {
  double sum = 0;
  for (int rank = 0; rank < ranks_count(); rank++)
    sum += reported(r, rank, at);
  return sum;
}

/* Gives the rows of the whole batch. */
static double await_reports(const reports *r) {
  ranks_await(r->exchange, INFINITY);
  return reported_by_all(r, r->length - 1);
}

static moonlet_status infer_statistics(const op_call *call, moonlet_error *error) {
  (void)error;
  for (int i = 0; i < TURN_OUT; i++)
    call->out[i].shape = MOONLET_SHAPE(operand_dim(&call->in[NORM_X], -1));
  return MOONLET_OK;
}

static size_t statistics_scratch(const op_call *call, int threads, bool lean) {
  return (size_t)reports_at(call, NULL).bytes + norm_scratch(call, threads, lean);
}

/* From each rank's mean and unbiased variance. */
static void pool_channel(const op_call *call, const reports *r, int64_t channel, double rows) {
  const norm_settings *s = call->settings;
  double mean = 0, squares = 0;
  for (int rank = 0; rank < ranks_count(); rank++)
    mean += reported(r, rank, r->length - 1) * reported(r, rank, channel) / rows;
  for (int rank = 0; rank < ranks_count(); rank++) {
    double own_rows = reported(r, rank, r->length - 1), miss = reported(r, rank, channel) - mean;
    squares += own_rows * miss * miss;
    squares += own_rows > 1 ? (own_rows - 1) * reported(r, rank, r->channels + channel) : 0;
  }
  floats_of(&call->out[0])[channel] = (float)mean;
  floats_of(&call->out[1])[channel] = (float)(1 / sqrt(squares / rows + s->eps));
  floats_of(&call->out[2])[channel] = (float)(squares / (rows - s->unbiased));
}

static moonlet_status run_statistics(const op_call *call, moonlet_error *error) {
  (void)error;
  reports r = reports_at(call, call->scratch);
  channel_norm norm = norm_sizes(call);
  norm.mean = r.own;
  norm.inverse_deviation = call->out[1].data; /* to be replaced */
  KERNELS(channel_norm)->measure(&norm, 1, r.own + r.channels, (char *)call->scratch + r.bytes);
  send_report(call, &r, norm.rows);
  double rows = await_reports(&r);
  for (int64_t channel = 0; channel < r.channels; channel++)
    pool_channel(call, &r, channel, rows);
  return MOONLET_OK;
}

static const op op_statistics = {
    .name = "shared_norm_statistics",
    .settings_size = sizeof(norm_settings),
    .min_inputs = 1,
    .max_inputs = STATISTICS_TURN + 1,
    .outputs = TURN_OUT + 1,
    .flags = OP_COLLECTIVE,
    .shape_only = 1 << STATISTICS_TURN,
    .infer = infer_statistics,
    .scratch = statistics_scratch,
    .run = run_statistics,
};

void emit_shared_norm_statistics(builder *b, const norm_settings *settings, value *x,
                                 value *statistics[3]) {
  value *first = EMIT(b, &op_statistics, settings, x, b->turn);
  for (int i = 0; i < TURN_OUT; i++)
    statistics[i] = sibling(first, i);
  b->turn = sibling(first, TURN_OUT);
}

static moonlet_status infer_sums(const op_call *call, moonlet_error *error) {
  TRY(infer_statistics(call, error));
  call->out[REPORTS_OUT].shape =
      MOONLET_SHAPE(reports_at(call, NULL).bytes / (int64_t)sizeof(float));
  return MOONLET_OK;
}

/* Without a reader for the reports, nothing needs the gradient of x. */
static moonlet_status run_sums(const op_call *call, moonlet_error *error) {
  (void)error;
  channel_norm norm = norm_describe(call);
  channel_norm_gradients wanted = norm_gradients(call), d = wanted;
  reports r = reports_at(call, (char *)wanted.dx);
  d.dx = NULL;
  if (r.own) {
    d.d_bias = r.own;
    d.d_weight = r.own + r.channels;
  }
  KERNELS(channel_norm)->backward(&norm, &d, call->scratch);
  if (!r.own)
    return MOONLET_OK;
  if (wanted.d_bias)
    memcpy(wanted.d_bias, d.d_bias, (size_t)r.channels * sizeof(float));
  if (wanted.d_weight)
    memcpy(wanted.d_weight, d.d_weight, (size_t)r.channels * sizeof(float));
  send_report(call, &r, norm.rows);
  return MOONLET_OK;
}

static const op op_sums = {
    .name = "shared_norm_sums",
    .settings_size = sizeof(norm_grad_settings),
    .min_inputs = 1,
    .max_inputs = SUMS_TURN + 1,
    .outputs = TURN_OUT + 1,
    .flags = OP_COLLECTIVE,
    .optional_outputs = 1 << REPORTS_OUT | 1 << NORM_WEIGHT | 1 << NORM_BIAS,
    .shape_only = 1 << SUMS_TURN,
    .infer = infer_sums,
    .scratch = norm_scratch,
    .run = run_sums,
};

static moonlet_status infer_grad(const op_call *call, moonlet_error *error) {
  call->out[NORM_X].shape = call->in[NORM_X].shape;
  return expect_shape(&call->in[DY], &call->in[NORM_X].shape, "the gradient", error);
}

static moonlet_status run_grad(const op_call *call, moonlet_error *error) {
  (void)error;
  reports r = reports_at(call, call->in[GRAD_REPORTS].data);
  channel_norm norm = norm_describe(call);
  double share = (double)norm.rows / await_reports(&r);
  for (int64_t at = 0; at < 2 * r.channels; at++)
    r.own[at] = (float)(reported_by_all(&r, at) * share);
  channel_norm_gradients d = norm_gradients(call);
  d.known_sums = r.own;
  KERNELS(channel_norm)->backward(&norm, &d, call->scratch);
  return MOONLET_OK;
}

static const op op_grad = {
    .name = "shared_norm_grad",
    .settings_size = sizeof(norm_grad_settings),
    .min_inputs = 1,
    .max_inputs = GRAD_REPORTS + 1,
    .outputs = NORM_BIAS + 1,
    .flags = OP_COLLECTIVE,
    .optional_outputs = 1 << NORM_WEIGHT | 1 << NORM_BIAS, /* which nothing reads */
    .overwrites = 1 << DY,
    .infer = infer_grad,
    .scratch = norm_scratch,
    .run = run_grad,
};

void emit_shared_norm_grad(builder *b, const norm_grad_settings *settings, value *const *in,
                           value **dx) {
  value *inputs[DY + 2];
  memcpy(inputs, in, (DY + 1) * sizeof(value *));
  inputs[SUMS_TURN] = b->turn;
  value *sent = inputs[GRAD_REPORTS] = emit(b, &op_sums, settings, inputs, COUNT_OF(inputs));
  b->turn = sibling(sent, TURN_OUT);
  dx[NORM_X] = emit(b, &op_grad, settings, inputs, COUNT_OF(inputs));
  dx[NORM_WEIGHT] = sibling(sent, NORM_WEIGHT);
  dx[NORM_BIAS] = sibling(sent, NORM_BIAS);
}
