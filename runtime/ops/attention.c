/* Attention as models hold it: its checks, and what it becomes in a plan. */
#include "ops/attention.h"

#include "ops/arrange.h"
#include "ops/elementwise.h"
#include "ops/families.h"
#include "ops/product.h"
#include "ops/reduce.h"

#include <inttypes.h>
#include <math.h>

const option_spec attention_options[] = {ATTENTION_OPTIONS, {0}};

moonlet_status check_attention_settings(const void *settings, moonlet_error *error) {
  const attention_settings *s = settings;
  if (s->heads < 1 || s->heads % kv_heads_of(s))
    return invalid(error, "heads (%" PRId64 ") must be a multiple of kv_heads (%" PRId64 ")",
                   s->heads, s->kv_heads);
  if (isinf(s->scale))
    return invalid(error, "scale must be finite");
  return MOONLET_OK;
}

static moonlet_status check_heads(const operand *x, const char *what, int64_t heads,
                                  moonlet_error *error) {
  if (x->shape.rank != 3)
    return invalid(error, "%s must be N x T x F, but it is %s", what, OPERAND_TEXT(x));
  TRY(expect_f32(x, 3, what, error));
  if (operand_dim(x, 2) == 0 || operand_dim(x, 2) % heads)
    return invalid(error, "the width of %s (%s) does not divide into %" PRId64 " heads", what,
                   OPERAND_TEXT(x), heads);
  return MOONLET_OK;
}

static moonlet_shape score_shape(const op_call *call) {
  const attention_settings *s = call->settings;
  return MOONLET_SHAPE(operand_dim(&call->in[QUERY], 0), s->heads, operand_dim(&call->in[QUERY], 1),
                       operand_dim(&call->in[KEY], 1));
}

static moonlet_status check_mask(const op_call *call, moonlet_error *error) {
  const operand *mask = &call->in[MASK], *q = &call->in[QUERY];
  if (holds_lengths(mask) && operand_dim(mask, 0) != operand_dim(q, 0))
    return invalid(error, "the lengths (%s) must have an entry for each sample of the query (%s)",
                   OPERAND_TEXT(mask), OPERAND_TEXT(q));
  if (holds_lengths(mask))
    return MOONLET_OK;
  operand scores = {.shape = score_shape(call),
                    .open = (q->open & 1) | (q->open & 2) << 1 | (call->in[KEY].open & 2) << 2};
  bool fits = mask->shape.rank <= scores.shape.rank;
  for (int axis = -1; fits && axis >= -mask->shape.rank; axis--)
    fits = operand_dim(mask, axis) == 1 || operand_dim(mask, axis) == operand_dim(&scores, axis);
  if (!fits)
    return invalid(error,
                   "the mask (%s) does not broadcast to N x heads x queries x keys (%s); one for "
                   "each sample needs all four axes, such as N x 1 x 1 x keys",
                   OPERAND_TEXT(mask), OPERAND_TEXT(&scores));
  return MOONLET_OK;
}

static moonlet_status infer(const op_call *call, moonlet_error *error) {
  const attention_settings *s = call->settings;
  const operand *q = &call->in[QUERY], *k = &call->in[KEY], *v = &call->in[VALUE];
  TRY(check_attention_settings(s, error));
  int64_t kv_heads = kv_heads_of(s);
  TRY(check_heads(q, "the query", s->heads, error));
  TRY(check_heads(k, "the key", kv_heads, error));
  TRY(check_heads(v, "the value", kv_heads, error));
  if (operand_dim(q, 2) / s->heads != operand_dim(k, 2) / kv_heads)
    return invalid(error, "the query's heads are %" PRId64 " wide, but the key's are %" PRId64,
                   operand_dim(q, 2) / s->heads, operand_dim(k, 2) / kv_heads);
  if (operand_dim(q, 0) != operand_dim(k, 0))
    return invalid(error, "the query (%s) and the key (%s) must have the same batch",
                   OPERAND_TEXT(q), OPERAND_TEXT(k));
  if (operand_dim(v, 0) != operand_dim(k, 0) || operand_dim(v, 1) != operand_dim(k, 1))
    return invalid(error, "the key (%s) and the value (%s) must have the same batch and length",
                   OPERAND_TEXT(k), OPERAND_TEXT(v));
  if (operand_dim(k, 1) == 0)
    return invalid(error, "there are no keys to attend to");
  if (call->in[MASK].present)
    TRY(check_mask(call, error));
  moonlet_shape *out = &call->out[0].shape;
  *out = call->op == &op_attention_weights ? score_shape(call) : q->shape;
  if (call->op == &op_attention)
    out->dims[2] = operand_dim(v, 2) / kv_heads * s->heads;
  return MOONLET_OK;
}

static double scale_of(const attention_settings *s, const value *q) {
  int64_t width = value_dim(q, 2) / s->heads;
  return isnan(s->scale) ? 1 / sqrt((double)width) : s->scale;
}

static value *emit_additive(builder *b, value *mask) {
  if (moonlet_dtype_is_float(mask->type.dtype))
    return emit_cast(b, mask, MOONLET_F32);
  return emit_where(b, mask, emit_number(b, 0), emit_number(b, -INFINITY));
}

static void lower(builder *b, const void *given, value *const *in, value **out) {
  attention_settings s = *(const attention_settings *)given;
  s.kv_heads = kv_heads_of(&s);
  s.scale = scale_of(&s, in[QUERY]);
  s.dropout = b->training ? s.dropout : 0;
  value *mask = in[MASK];
  if (mask)
    mask = holds_lengths(&mask->type) ? emit_cast(b, mask, MOONLET_I64) : emit_additive(b, mask);
  out[0] = emit_tiled_attention(b, &s, (value *[]){in[QUERY], in[KEY], in[VALUE], mask});
}

/* N x T x F as N x kv_heads x (heads for each) x T x width. */
static value *emit_heads(builder *b, value *x, int64_t kv_heads, int64_t heads) {
  moonlet_shape split = MOONLET_SHAPE(kv_heads, heads / kv_heads, value_dim(x, 2) / heads);
  return emit_move_axis(b, emit_regroup(b, x, 2, 2, split), 1, 3);
}

static value *emit_masked(builder *b, const attention_settings *s, value *scores, value *mask) {
  value *keys = emit_arange(b, emit_size(b, scores, 3));
  if (mask && holds_lengths(&mask->type))
    mask = emit_binary(b, "lt", keys, emit_regroup(b, mask, 1, 0, MOONLET_SHAPE(1, 1, 1)));
  if (mask)
    scores = emit_add(b, scores, emit_additive(b, mask));
  if (!s->causal)
    return scores;
  value *queries = emit_regroup(b, emit_arange(b, emit_size(b, scores, 2)), 1, 0, MOONLET_SHAPE(1));
  return emit_where(b, emit_binary(b, "gt", keys, queries), emit_number(b, -INFINITY), scores);
}

static void lower_weights(builder *b, const void *settings, value *const *in, value **out) {
  const attention_settings *s = settings;
  int64_t kv_heads = kv_heads_of(s);
  value *q = emit_heads(b, emit_scale(b, in[QUERY], scale_of(s, in[QUERY])), kv_heads, s->heads);
  value *k = emit_move_axis(b, emit_heads(b, in[KEY], kv_heads, kv_heads), 3, 4);
  value *scores = emit_regroup(b, emit_matmul(b, q, k), 1, 2, MOONLET_SHAPE(s->heads));
  scores = emit_masked(b, s, scores, in[MASK]);
  value *largest = emit_max(b, emit_detach(b, scores), 1 << 3, true), *zero = emit_number(b, 0);
  value *blind = emit_binary(b, "eq", largest, emit_number(b, -INFINITY));
  out[0] = emit_where(b, blind, zero, emit_softmax(b, emit_where(b, blind, zero, scores), -1));
}

#define ATTENTION_OP(op_name, lowering)                                                            \
  {                                                                                                \
    .name = op_name, .options = attention_options, .settings_size = sizeof(attention_settings),    \
    .min_inputs = 3, .max_inputs = 4, .infer = infer, .lower = lowering                            \
  }

const op op_attention = ATTENTION_OP("attention", lower);
const op op_attention_weights = ATTENTION_OP("attention_weights", lower_weights);

const op *const attention_ops[] = {&op_attention, &op_attention_weights, NULL};
