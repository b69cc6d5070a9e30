/* What language models need beside the usual layers. */
#include "layers/families.h"
#include "ops/cached_attention.h"
#include "ops/expert.h"
#include "ops/position.h"

typedef struct {
  attention_settings attention;
  int64_t capacity;
} cache_settings;

static const option_spec cache_options[] = {
    {OPTION(INT, cache_settings, capacity), .required = true, .min = 1, .max = 1 << 24,
     .doc = "The most steps that the cache holds."},
    ATTENTION_HEAD_OPTIONS,
    {0},
};

static value *cache_for(const layer_call *call, const char *name, int input) {
  const cache_settings *s = call->settings;
  moonlet_shape shape = MOONLET_SHAPE(s->capacity, layer_fixed_dim(call, call->in[input], -1));
  return layer_weight(call,
                      &(weight_request){name, shape, .use = USE_OTHER, .role = PARAMETER_STATE});
}

static value *build_cached_attention(const layer_call *call) {
  value *const *in = call->in;
  value *keys = cache_for(call, "keys", KEY), *values = cache_for(call, "values", VALUE);
  return EMIT(call->b, &op_cached_attention, call->settings, in[QUERY], in[KEY], in[VALUE],
              in[PAST], keys, values);
}

const layer_kind decoder_layers[] = {
    {{"cached_attention",
      "Causal attention for one sequence that arrives in parts, for inference. It takes a query, a "
      "key and a value (1 x T x F) and the number of steps before them (1 x 1), and keeps the keys "
      "and values from call to call.",
      cache_options, PAST + 1, PAST + 1},
     sizeof(cache_settings),
     .check = check_attention_settings,
     .build = build_cached_attention},
    {{0}},
};

static value *build_rotate(const layer_call *call) {
  return EMIT(call->b, &op_rotate_by, call->settings, call->in[0], call->in[1]);
}

static value *build_expert(const layer_call *call) {
  return emit(call->b, &op_expert, call->settings, call->in, EXPERT_INPUTS);
}

const layer_kind decoder_functions[] = {
    {{"expert",
      "One expert of a mixture, for inference. It takes a running sum and an input (N x T x F), "
      "the "
      "ids and shares of the chosen experts (N x T x K), and gate, up and down weights: its own, "
      "or "
      "stacks of all experts'. It reads them only if it was chosen.",
      expert_options, EXPERT_INPUTS, EXPERT_INPUTS},
     sizeof(expert_settings),
     .build = build_expert},
    {{"rotate",
      "Like `rotary_embedding`, with the turns as a second input, which gets no gradient: T x a "
      "head's size, with each pair's cosine and sine in the pair's own places.",
      rotate_by_options, 2, 2},
     sizeof(rotary_settings),
     .build = build_rotate},
    {{0}},
};
