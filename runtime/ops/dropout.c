/* Dropout and added noise. Nothing drawn is stored: the gradient draws it again. */
#include "ops/dropout.h"

#include "kernels/counter_random.h"
#include "kernels/noise.h"
#include "ops/elementwise.h"
#include "ops/families.h"
#include "ops/permuted.h"

typedef struct {
  double amount;
  bool shared; /* by all samples, as a weight is: every piece of a batch draws the same */
  int64_t stream;
} noise_settings;

static const option_spec dropout_options[] = {
    {"rate", MOONLET_OPTION_NUMBER, offsetof(noise_settings, amount), .max = 1},
    {OPTION(BOOL, noise_settings, shared)},
    {0},
};

static const option_spec gaussian_options[] = {
    {"deviation", MOONLET_OPTION_NUMBER, offsetof(noise_settings, amount), .max = -1},
    {OPTION(BOOL, noise_settings, shared)},
    {0},
};

static moonlet_status infer(const op_call *call, moonlet_error *error) {
  call->out->shape = call->in->shape;
  return expect_f32(call->in, ANY_RANK, "the input", error);
}

static const op op_drop, op_add_normal;

static moonlet_status run(const op_call *call, moonlet_error *error) {
  (void)error;
  const noise_settings *s = call->settings;
  const run_state *state = call->state;
  int64_t count = operand_count(call->in);
  int64_t first = s->shared ? 0 : state->first_sample * (count / max64(state->samples, 1));
  noise job = {random_at(state->random_key, (uint64_t)s->stream),
               first,
               count,
               s->amount,
               call->in->data,
               call->out->data};
  (call->op == &op_drop ? KERNELS(noise)->drop : KERNELS(noise)->add_normal)(&job);
  return MOONLET_OK;
}

static void grad(builder *b, const node *n, value *const *dy, value **dx) {
  *dx = n->op == &op_drop ? EMIT(b, &op_drop, n->settings, *dy) : *dy;
}

/* Permutes sink here and never later, when one under the gradient would move its draws. */
static void lower(builder *b, const op *drawing, const void *settings, value *x, value **out) {
  noise_settings s = *(const noise_settings *)settings;
  if (!b->training || s.amount == 0) {
    *out = x;
    return;
  }
  s.stream = builder_random_stream(b);
  int axes[MOONLET_MAX_RANK];
  value *source = permuted_source(x, axes);
  *out = source && axes[0] == 0 ? emit_permute(b, EMIT(b, drawing, &s, source), axes)
                                : EMIT(b, drawing, &s, x);
}

static void lower_dropout(builder *b, const void *settings, value *const *in, value **out) {
  lower(b, &op_drop, settings, *in, out);
}

static void lower_gaussian(builder *b, const void *settings, value *const *in, value **out) {
  lower(b, &op_add_normal, settings, *in, out);
}

#define NOISE_OP(label)                                                                            \
  .name = label, .settings_size = sizeof(noise_settings), .min_inputs = 1, .max_inputs = 1,        \
  .infer = infer

static const op op_drop = {NOISE_OP("drop"), .flags = OP_CHEAP, .overwrites = 1, .run = run,
                           .grad = grad};
static const op op_add_normal = {NOISE_OP("add_normal"), .overwrites = 1, .run = run, .grad = grad};
static const op op_dropout = {NOISE_OP("dropout"), .options = dropout_options,
                              .lower = lower_dropout};
static const op op_gaussian_noise = {NOISE_OP("gaussian_noise"), .options = gaussian_options,
                                     .lower = lower_gaussian};

const op *const dropout_ops[] = {&op_dropout, &op_gaussian_noise, NULL};

static value *emit_noise(builder *b, const op *which, value *x, double amount) {
  noise_settings s = {amount, .shared = !b->planning && !x->type.open};
  return emit_narrowed(b, EMIT(b, which, &s, emit_cast(b, x, MOONLET_F32)), x->type.dtype);
}

value *emit_dropout(builder *b, value *x, double rate) {
  return emit_noise(b, &op_dropout, x, rate);
}

value *emit_gaussian_noise(builder *b, value *x, double deviation) {
  return emit_noise(b, &op_gaussian_noise, x, deviation);
}
