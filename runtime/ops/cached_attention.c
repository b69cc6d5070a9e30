#include "ops/cached_attention.h"

#include "kernels/attention.h"
#include "ops/families.h"

#include <inttypes.h>
#include <math.h>

enum { MOST_QUERIES_OF_A_STEP = 4 };

static moonlet_status check_widths(const op_call *call, moonlet_error *error) {
  const attention_settings *s = call->settings;
  int64_t query = operand_dim(&call->in[QUERY], 2), key = operand_dim(&call->in[KEY], 2);
  int64_t value = operand_dim(&call->in[VALUE], 2), kv_heads = kv_heads_of(s);
  TRY(check_attention_settings(s, error));
  if (!query || !value || query % s->heads || key != query / s->heads * kv_heads ||
      value % kv_heads)
    return invalid(error,
                   "widths of %" PRId64 ", %" PRId64 " and %" PRId64 " do not fit %" PRId64
                   " heads with %" PRId64 " for keys and values",
                   query, key, value, s->heads, kv_heads);
  return MOONLET_OK;
}

static moonlet_status infer(const op_call *call, moonlet_error *error) {
  static const char *const names[] = {"the query", "the key", "the value"};
  const attention_settings *s = call->settings;
  const operand *in = call->in;
  for (int i = QUERY; i <= VALUE; i++)
    TRY(expect_f32(&in[i], 3, names[i], error));
  TRY(check_widths(call, error));
  int64_t samples = operand_dim(&in[QUERY], 0), steps = operand_dim(&in[QUERY], 1);
  if (samples != 1 && !(in[QUERY].open & 1))
    return invalid(error, "it takes one sequence at a time, got %" PRId64, samples);
  TRY(expect_ids(&in[PAST], "the number of past steps", error));
  TRY(expect_shape(&in[PAST], &MOONLET_SHAPE(samples, 1), "the number of past steps", error));
  for (int i = KEY; i <= VALUE; i++) {
    const operand *cache = &in[KEY_CACHE + i - KEY];
    int64_t width = operand_dim(&in[i], 2);
    TRY(expect_shape(&in[i], &MOONLET_SHAPE(samples, steps, width), names[i], error));
    TRY(expect_f32(cache, 2, "the cache", error));
    TRY(expect_shape(cache, &MOONLET_SHAPE(operand_dim(&in[KEY_CACHE], 0), width), "the cache",
                     error));
  }
  call->out->shape =
      MOONLET_SHAPE(samples, steps, operand_dim(&in[VALUE], 2) / kv_heads_of(s) * s->heads);
  return MOONLET_OK;
}

static token_rows rows_of(const operand *x) {
  return (token_rows){x->data, operand_dim(x, -1)};
}

static attention describe(const op_call *call, int64_t past) {
  const attention_settings *s = call->settings;
  const operand *in = call->in;
  int64_t steps = operand_dim(&in[QUERY], 1), key_width = operand_dim(&in[QUERY], 2) / s->heads;
  return (attention){.samples = 1,
                     .queries = steps,
                     .keys = past + steps,
                     .past = past,
                     .heads = s->heads,
                     .kv_heads = kv_heads_of(s),
                     .key_width = key_width,
                     .value_width = operand_dim(call->out, 2) / s->heads,
                     .q = rows_of(&in[QUERY]),
                     .k = rows_of(&in[KEY_CACHE]),
                     .v = rows_of(&in[VALUE_CACHE]),
                     .out = rows_of(call->out),
                     .scale = (float)(isnan(s->scale) ? 1 / sqrt((double)key_width) : s->scale),
                     .causal = true};
}

static size_t summary_bytes(const attention *a) {
  return (size_t)round_up(a->heads * a->queries * (int64_t)sizeof(query_summary), CACHE_LINE);
}

static int64_t most_past(const op_call *call) {
  return operand_dim(&call->in[KEY_CACHE], 0) - operand_dim(&call->in[QUERY], 1);
}

static size_t scratch(const op_call *call, int threads, bool lean) {
  (void)lean;
  attention a = describe(call, max64(most_past(call), 0));
  if (a.queries <= MOST_QUERIES_OF_A_STEP)
    return KERNELS(attention)->step_scratch(&a, threads);
  return summary_bytes(&a) + KERNELS(attention)->forward_scratch(&a, threads);
}

static moonlet_status run(const op_call *call, moonlet_error *error) {
  const operand *in = call->in;
  int64_t past = element_id(in[PAST].dtype, in[PAST].data, 0);
  if (past < 0 || past > most_past(call))
    return invalid(error, "%" PRId64 " steps after %" PRId64 " do not fit a cache of %" PRId64,
                   operand_dim(&in[QUERY], 1), past, operand_dim(&in[KEY_CACHE], 0));
  attention a = describe(call, past);
  memcpy(a.k.data + past * a.k.stride, in[KEY].data, (size_t)operand_bytes(&in[KEY]));
  memcpy(a.v.data + past * a.v.stride, in[VALUE].data, (size_t)operand_bytes(&in[VALUE]));
  if (a.queries <= MOST_QUERIES_OF_A_STEP) {
    KERNELS(attention)->step(&a, call->scratch);
  } else {
    a.summaries = call->scratch;
    KERNELS(attention)->forward(&a, (char *)call->scratch + summary_bytes(&a));
  }
  return MOONLET_OK;
}

static const op op_write_and_attend = {
    .name = "cached_attention",
    .settings_size = sizeof(attention_settings),
    .min_inputs = CACHED_INPUTS,
    .max_inputs = CACHED_INPUTS,
    .mutates = 1 << KEY_CACHE | 1 << VALUE_CACHE,
    .infer = infer,
    .scratch = scratch,
    .run = run,
};

static void lower(builder *b, const void *settings, value *const *in, value **out) {
  if (b->training)
    builder_fail(b, "a cache is for inference; train with `attention`");
  for (int i = KEY_CACHE; i <= VALUE_CACHE; i++)
    if (!in[i]->node->parameter || in[i]->node->parameter->role != PARAMETER_STATE)
      builder_fail(b, "its cache is not a state");
  *out = emit(b, &op_write_and_attend, settings, in, CACHED_INPUTS);
}

const op op_cached_attention = {
    .name = "cached_attention",
    .options = attention_options,
    .settings_size = sizeof(attention_settings),
    .min_inputs = CACHED_INPUTS,
    .max_inputs = CACHED_INPUTS,
    .infer = infer,
    .lower = lower,
};

const op *const cached_attention_ops[] = {&op_cached_attention, NULL};
