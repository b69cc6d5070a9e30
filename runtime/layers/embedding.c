/* Layers that give sequences their tokens and positions. */
#include "layers/families.h"
#include "ops/arrange.h"
#include "ops/elementwise.h"
#include "ops/position.h"

typedef struct {
  int64_t vocab, units, padding_id;
} embedding_settings;

static const option_spec embedding_options[] = {
    {OPTION(INT, embedding_settings, vocab), .required = true, .min = 1,
     .doc = "How many ids there are; they start at 0."},
    {OPTION(INT, embedding_settings, units), .required = true, .min = 1,
     .doc = "The size of each vector."},
    {OPTION(INT, embedding_settings, padding_id), .fallback = "-1", .min = -1,
     .max = SHAPE_MAX_COUNT,
     .doc = "An id whose vector starts as zeros and gets no gradient; -1 for none."},
    {0}};

static moonlet_status check_embedding(const void *settings, moonlet_error *error) {
  const embedding_settings *s = settings;
  if (s->padding_id >= s->vocab)
    return invalid(error, "padding_id %lld is outside 0 to %lld (ids start at 0)",
                   (long long)s->padding_id, (long long)s->vocab - 1);
  return MOONLET_OK;
}

static weight_request table_request(int64_t rows, int64_t width) {
  return (weight_request){"weight", MOONLET_SHAPE(rows, width), .init = {FILL_NORMAL, 1},
                          .use = USE_MATRIX};
}

static value *build_embedding(const layer_call *call) {
  const embedding_settings *s = call->settings;
  weight_request table = table_request(s->vocab, s->units);
  table.init.zero_row = s->padding_id + 1;
  return emit_embedding(call->b, layer_weight(call, &table), call->in[0], s->padding_id);
}

typedef struct {
  bool learned;
  int64_t max_length;
} positional_settings;

static const option_spec positional_options[] = {
    {OPTION(BOOL, positional_settings, learned),
     .doc = "Adds rows of a max_length x F `weight` in place of sinusoids."},
    {OPTION(INT, positional_settings, max_length), .min = 1,
     .doc = "The most steps that a learned encoding can take. Sinusoids have no limit."},
    {0}};

static moonlet_status check_positional(const void *settings, moonlet_error *error) {
  const positional_settings *s = settings;
  if (s->learned && s->max_length == 0)
    return invalid(error, "a learned encoding needs the option 'max_length'");
  return MOONLET_OK;
}

static value *build_positional(const layer_call *call) {
  const positional_settings *s = call->settings;
  value *x = call->in[0], *learned = NULL;
  if (layer_expect_rank(call, x, 3, "N x T x F") && s->learned) {
    weight_request table = table_request(s->max_length, layer_fixed_dim(call, x, -1));
    learned = layer_weight(call, &table);
  }
  return emit_add(call->b, x, emit_positions(call->b, x, learned));
}

static value *build_rotary(const layer_call *call) {
  layer_expect_rank(call, call->in[0], 3, "N x T x F");
  return emit_rotary(call->b, call->in[0], call->settings);
}

const layer_kind embedding_layers[] = {
    {{"embedding", "A learned vector for each id, along a new last axis.", embedding_options, 1, 1},
     sizeof(embedding_settings),
     .check = check_embedding,
     .build = build_embedding},
    {{"positional_encoding",
      "Adds a code for its position to each step of N x T x F sequences: feature 2k gets sin(t / "
      "10000^(2k / F)), and the next its cosine.",
      positional_options, 1, 1},
     sizeof(positional_settings),
     .check = check_positional,
     .build = build_positional},
    {{0}}};

const layer_kind embedding_functions[] = {
    {{"rotary_embedding",
      "Turns pairs of features of N x T x F queries or keys by angles that grow with the step.",
      rotary_options, 1, 1},
     sizeof(rotary_settings),
     .build = build_rotary},
    {{0}}};
