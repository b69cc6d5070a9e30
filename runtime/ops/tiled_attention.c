/* The ops that run attention's kernels. */
#include "kernels/attention.h"
#include "kernels/counter_random.h"
#include "ops/arrange.h"
#include "ops/attention.h"

#include <inttypes.h>

enum { OUT = MASK + 1, SUMMARIES, D_OUT };

typedef struct {
  attention_settings given;
  int64_t key_width, value_width;
  bool joined; /* q, k and v lie side by side in the first input, as do their gradients */
  int64_t stream;
} tiled_settings;

static int64_t width_of(const tiled_settings *s, int part) {
  return (part == QUERY ? s->given.heads : s->given.kv_heads) *
         (part == VALUE ? s->value_width : s->key_width);
}

static int64_t joined_start(const tiled_settings *s, int part) {
  return (part > QUERY ? width_of(s, QUERY) : 0) + (part > KEY ? width_of(s, KEY) : 0);
}

static token_rows rows_of(const operand *x) {
  return (token_rows){x->data, operand_dim(x, -1)};
}

/* `parts` are q, k and v, or their gradients. */
static token_rows part_of(const tiled_settings *s, const operand *parts, int part) {
  token_rows rows = rows_of(&parts[s->joined ? QUERY : part]);
  if (s->joined)
    rows.data += joined_start(s, part);
  return rows;
}

static attention sizes_of(const op_call *call) {
  const tiled_settings *s = call->settings;
  return (attention){.samples = operand_dim(&call->in[QUERY], 0),
                     .queries = operand_dim(&call->in[QUERY], 1),
                     .keys = operand_dim(&call->in[s->joined ? QUERY : KEY], 1),
                     .heads = s->given.heads,
                     .kv_heads = s->given.kv_heads,
                     .key_width = s->key_width,
                     .value_width = s->value_width,
                     .scale = (float)s->given.scale,
                     .causal = s->given.causal,
                     .dropout = (float)s->given.dropout};
}

static moonlet_status take_mask(const op_call *call, attention *a, moonlet_error *error) {
  const operand *mask = &call->in[MASK];
  if (!holds_lengths(mask)) {
    layout where = layout_contiguous(&mask->shape);
    for (int axis = 0; axis < mask->shape.rank; axis++)
      if (mask->shape.dims[axis] > 1)
        a->mask_strides[SCORE_AXES - mask->shape.rank + axis] = where.strides[axis];
    a->mask = mask->data;
    return MOONLET_OK;
  }
  a->lengths = mask->data;
  for (int64_t i = 0; i < a->samples; i++)
    if (a->lengths[i] < 0 || a->lengths[i] > a->keys)
      return invalid(error, "sample %" PRId64 " has the length %" PRId64 ", outside 0 to %" PRId64,
                     sample_number(call, mask, i), a->lengths[i], a->keys);
  return MOONLET_OK;
}

/* `results` are the output and the summaries. */
static moonlet_status describe(const op_call *call, const operand *results, attention *a,
                               moonlet_error *error) {
  const tiled_settings *s = call->settings;
  *a = sizes_of(call);
  a->q = part_of(s, call->in, QUERY);
  a->k = part_of(s, call->in, KEY);
  a->v = part_of(s, call->in, VALUE);
  a->out = rows_of(&results[0]);
  a->summaries = results[1].data;
  if (a->dropout > 0) {
    a->random_key = random_at(call->state->random_key, (uint64_t)s->stream);
    a->first_sample = call->state->first_sample;
  }
  return call->in[MASK].present ? take_mask(call, a, error) : MOONLET_OK;
}

/* Of the products that have the key's width, and of those that have the value's. */
static double product_flops(const op_call *call, int by_key, int by_value) {
  attention a = sizes_of(call);
  double unseen = a.causal ? (double)min64(a.queries, a.keys) / 2 / (double)max64(a.queries, 1) : 0;
  double keys = (double)(a.causal ? min64(a.queries, a.keys) : a.keys) * (1 - unseen);
  return 2 * (double)(a.samples * a.heads * a.queries) * keys *
         (double)(by_key * a.key_width + by_value * a.value_width);
}

static moonlet_status infer_grad(const op_call *call, moonlet_error *error) {
  (void)error;
  for (int i = QUERY; i <= MASK; i++)
    if (call->in[i].present)
      call->out[i].shape = call->in[i].shape;
  return MOONLET_OK;
}

static size_t grad_scratch(const op_call *call, int threads, bool lean) {
  (void)lean;
  attention a = sizes_of(call);
  return KERNELS(attention)->backward_scratch(&a, threads);
}

static moonlet_status run_grad(const op_call *call, moonlet_error *error) {
  const tiled_settings *s = call->settings;
  attention a;
  TRY(describe(call, &call->in[OUT], &a, error));
  attention_gradients d = {rows_of(&call->in[D_OUT]), part_of(s, call->out, QUERY),
                           part_of(s, call->out, KEY), part_of(s, call->out, VALUE)};
  if (a.mask && call->out[MASK].present)
    d.mask = memset(call->out[MASK].data, 0, (size_t)operand_bytes(&call->out[MASK]));
  KERNELS(attention)->backward(&a, &d, call->scratch);
  return MOONLET_OK;
}

static double grad_flops(const op_call *call) {
  return product_flops(call, 3, 2);
}

static const op op_attention_grad = {
    .name = "attention_grad",
    .settings_size = sizeof(tiled_settings),
    .min_inputs = 1,
    .max_inputs = D_OUT + 1,
    .outputs = MASK + 1,
    .optional_outputs = 1 << MASK,
    .infer = infer_grad,
    .scratch = grad_scratch,
    .run = run_grad,
    .flops = grad_flops,
};

static void grad(builder *b, const node *n, value *const *dy, value **dx) {
  value *first = EMIT(b, &op_attention_grad, n->settings, n->in[QUERY], n->in[KEY], n->in[VALUE],
                      n->in[MASK], output_of(n, 0), output_of(n, 1), dy[0]);
  for (int i = QUERY; i <= MASK && !b->failed; i++)
    if (n->in[i] && n->in[i]->type.dtype == MOONLET_F32)
      dx[i] = sibling(first, i);
}

static moonlet_status infer(const op_call *call, moonlet_error *error) {
  (void)error;
  attention a = sizes_of(call);
  call->out[0].shape = MOONLET_SHAPE(a.samples, a.queries, a.heads * a.value_width);
  call->out[1].shape =
      MOONLET_SHAPE(a.samples, a.heads, a.queries, sizeof(query_summary) / sizeof(float));
  return MOONLET_OK;
}

static size_t scratch(const op_call *call, int threads, bool lean) {
  (void)lean;
  attention a = sizes_of(call);
  return KERNELS(attention)->forward_scratch(&a, threads);
}

static moonlet_status run(const op_call *call, moonlet_error *error) {
  attention a;
  TRY(describe(call, call->out, &a, error));
  KERNELS(attention)->forward(&a, call->scratch);
  return MOONLET_OK;
}

static double flops(const op_call *call) {
  return product_flops(call, 1, 1);
}

static const op op_tiled_attention = {
    .name = "tiled_attention",
    .settings_size = sizeof(tiled_settings),
    .min_inputs = 1,
    .max_inputs = MASK + 1,
    .outputs = 2,
    .exact_outputs = 1 << 1,
    .infer = infer,
    .scratch = scratch,
    .run = run,
    .grad = grad,
    .flops = flops,
};

/* Whether x is every row of `whole`, from the column `start`. */
static bool is_columns_of(const value *x, const value *whole, int64_t start) {
  if (!made_by(x, &op_slice) || x->node->in[0] != whole)
    return false;
  call_frame frame;
  layout where = layout_contiguous(&whole->type.shape);
  return op_slice.view(node_call(x->node, &frame), &where) && where.offset == start &&
         value_dim(x, 0) == value_dim(whole, 0) && value_dim(x, 1) == value_dim(whole, 1);
}

/* The value that q, k and v are cut from, if they are the whole of one, in that order. */
static value *joined_source(const tiled_settings *s, value *const *in) {
  value *whole = made_by(in[QUERY], &op_slice) ? in[QUERY]->node->in[0] : NULL;
  for (int part = QUERY; part <= VALUE; part++)
    if (!whole || !is_columns_of(in[part], whole, joined_start(s, part)))
      return NULL;
  return value_dim(whole, 2) == joined_start(s, VALUE) + width_of(s, VALUE) ? whole : NULL;
}

value *emit_tiled_attention(builder *b, const attention_settings *settings, value *const *in) {
  tiled_settings s = {.given = *settings,
                      .key_width = value_dim(in[KEY], 2) / settings->kv_heads,
                      .value_width = value_dim(in[VALUE], 2) / settings->kv_heads,
                      .stream = settings->dropout > 0 ? builder_random_stream(b) : 0};
  value *whole = joined_source(&s, in);
  s.joined = whole != NULL;
  return s.joined ? EMIT(b, &op_tiled_attention, &s, whole, NULL, NULL, in[MASK])
                  : emit(b, &op_tiled_attention, &s, in, MASK + 1);
}
