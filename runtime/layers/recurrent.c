/* Recurrent layers over whole sequences, and their single steps. */
#include "ops/recurrent.h"

#include "layers/families.h"
#include "ops/arrange.h"
#include "ops/dropout.h"
#include "ops/elementwise.h"
#include "ops/product.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct {
  int64_t units, layers;
  bool bias, state_bias, sequences, bidirectional, stateful;
  int activation; /* CELL_TANH or CELL_RELU */
  double dropout, hidden_zoneout, cell_zoneout;
} settings;

static const cell_kind rnn = CELL_TANH, lstm = CELL_LSTM, gru = CELL_GRU;

static cell_kind cell_of(const layer_call *call) {
  cell_kind cell = *(const cell_kind *)call->kind->variant;
  return cell == rnn ? (cell_kind)((const settings *)call->settings)->activation : cell;
}

enum { SUFFIX_SIZE = 32 };

static value *named_weight(const layer_call *call, const char *stem, const char *suffix,
                           weight_request request) {
  char name[2 * SUFFIX_SIZE];
  snprintf(name, sizeof name, "%s%s", stem, suffix);
  request.name = name;
  return layer_weight(call, &request);
}

typedef struct {
  value *weight_ih, *weight_hh, *bias_ih, *bias_hh;
} cell_weights;

static cell_weights weights_of(const layer_call *call, const value *x, const char *suffix) {
  const settings *s = call->settings;
  int64_t width = cell_gates(cell_of(call)) * s->units;
  weight_request request = {.shape = MOONLET_SHAPE(width, layer_fixed_dim(call, x, -1)),
                            .init = uniform_by_fan(s->units)};
  cell_weights w = {named_weight(call, "weight_ih", suffix, request)};
  request.shape = MOONLET_SHAPE(width, s->units);
  w.weight_hh = named_weight(call, "weight_hh", suffix, request);
  if (s->bias) {
    request.shape = MOONLET_SHAPE(width);
    request.use = USE_BIAS;
    w.bias_ih = named_weight(call, "bias_ih", suffix, request);
    w.bias_hh = s->state_bias ? named_weight(call, "bias_hh", suffix, request) : NULL;
  }
  return w;
}

static recurrent_outputs run_direction(const layer_call *call, value *x, int64_t level,
                                       bool reverse) {
  const settings *s = call->settings;
  cell_kind cell = cell_of(call);
  char suffix[SUFFIX_SIZE];
  snprintf(suffix, sizeof suffix, "_l%" PRId64 "%s", level, reverse ? "_reverse" : "");
  cell_weights w = weights_of(call, x, suffix);
  /* Only a GRU needs its two biases apart. */
  bool merges = w.bias_hh && cell != CELL_GRU;
  value *bias = merges ? emit_add(call->b, w.bias_ih, w.bias_hh) : w.bias_ih;
  recurrent_inputs in = {emit_linear(call->b, x, w.weight_ih, bias), w.weight_hh,
                         merges ? NULL : w.bias_hh, call->in[1]};
  weight_request state = {
      .shape = MOONLET_SHAPE(1, s->units), .use = USE_OTHER, .role = PARAMETER_STATE};
  if (s->stateful)
    in.h = named_weight(call, "h", suffix, state);
  if (s->stateful && cell == CELL_LSTM)
    in.c = named_weight(call, "c", suffix, state);
  return emit_recurrence(call->b, cell, reverse, in);
}

static value *run_level(const layer_call *call, value *x, int64_t level, bool sequences) {
  int directions = ((const settings *)call->settings)->bidirectional ? 2 : 1;
  value *parts[2];
  for (int i = 0; i < directions; i++) {
    recurrent_outputs out = run_direction(call, x, level, i == 1);
    parts[i] = sequences ? out.sequence : out.last;
  }
  return directions == 1 ? parts[0] : emit_concat(call->b, parts, directions, -1);
}

static value *build_sequence(const layer_call *call) {
  const settings *s = call->settings;
  value *x = call->in[0];
  if (!layer_expect_rank(call, x, 3, "N x T x F"))
    return x;
  for (int64_t level = 0; level + 1 < s->layers; level++) {
    x = run_level(call, x, level, true);
    if (s->dropout > 0)
      x = emit_dropout(call->b, x, s->dropout);
  }
  return run_level(call, x, s->layers - 1, s->sequences);
}

static moonlet_status check_sequence(const void *given, moonlet_error *error) {
  const settings *s = given;
  if (s->dropout > 0 && s->layers == 1)
    return invalid(error, "dropout acts between stacked layers, so it needs layers of 2 or more");
  return MOONLET_OK;
}

static value *gate_of(const layer_call *call, value *gates, int index) {
  int64_t units = ((const settings *)call->settings)->units;
  return emit_slice(call->b, gates, -1, index * units, (index + 1) * units - 1);
}

static value *active_gate(const layer_call *call, const char *function, value *gates, int index) {
  return emit_unary(call->b, function, gate_of(call, gates, index));
}

/* Input `index`, or zeros for each sample of `gates`. */
static value *state_input(const layer_call *call, int index, value *gates) {
  value *state = call->in[index], *like = gate_of(call, gates, 0);
  if (!state)
    return emit_clamp(call->b, emit_detach(call->b, like), 0, 0);
  if (value_rank(state) != value_rank(like) || value_dim(state, -1) != value_dim(like, -1))
    return builder_fail(call->b, "%s must be %s, not %s", index == 1 ? "h" : "c",
                        OPERAND_TEXT(&like->type), OPERAND_TEXT(&state->type));
  return state;
}

/* Each unit keeps its old value with probability `rate`; outside training, by that share. */
static value *zone_out(builder *b, value *old, value *fresh, double rate) {
  if (rate == 0)
    return fresh;
  return emit_add(b, old, emit_scale(b, emit_dropout(b, emit_sub(b, fresh, old), rate), 1 - rate));
}

static value *lstm_step(const layer_call *call, value *gates, value *h) {
  const settings *s = call->settings;
  builder *b = call->b;
  value *c = state_input(call, 2, gates);
  value *input = active_gate(call, "sigmoid", gates, 0);
  value *added = emit_mul(b, input, active_gate(call, "tanh", gates, 2));
  value *next_c = emit_add(b, emit_mul(b, active_gate(call, "sigmoid", gates, 1), c), added);
  value *squashed = emit_unary(b, "tanh", next_c);
  value *next_h = emit_mul(b, active_gate(call, "sigmoid", gates, 3), squashed);
  layer_also_gives(call, zone_out(b, c, next_c, s->cell_zoneout));
  return zone_out(b, h, next_h, s->hidden_zoneout);
}

static value *gru_gate(const layer_call *call, value *from_x, value *from_h, int index) {
  value *part = gate_of(call, from_x, index);
  return emit_unary(call->b, "sigmoid", emit_add(call->b, part, gate_of(call, from_h, index)));
}

static value *gru_step(const layer_call *call, value *from_x, value *from_h, value *h) {
  builder *b = call->b;
  value *reset = gru_gate(call, from_x, from_h, 0), *update = gru_gate(call, from_x, from_h, 1);
  value *recalled = emit_mul(b, reset, gate_of(call, from_h, 2));
  value *candidate = emit_unary(b, "tanh", emit_add(b, gate_of(call, from_x, 2), recalled));
  return emit_add(b, candidate, emit_mul(b, update, emit_sub(b, h, candidate)));
}

static value *build_cell(const layer_call *call) {
  builder *b = call->b;
  cell_kind cell = cell_of(call);
  cell_weights w = weights_of(call, call->in[0], "");
  value *from_x = emit_linear(b, call->in[0], w.weight_ih, w.bias_ih);
  value *h = state_input(call, 1, from_x);
  value *from_h = emit_linear(b, h, w.weight_hh, w.bias_hh);
  if (cell == CELL_GRU)
    return gru_step(call, from_x, from_h, h);
  value *gates = emit_add(b, from_h, from_x);
  if (cell == CELL_LSTM)
    return lstm_step(call, gates, h);
  return emit_unary(b, cell == CELL_TANH ? "tanh" : "relu", gates);
}

/* clang-format off */
#define CELL_OPTIONS                                                                               \
  {OPTION(INT, settings, units), .required = true, .min = 1, .max = INT32_MAX,                     \
   .doc = "Width of the state."},                                                                  \
  {OPTION(BOOL, settings, bias), .fallback = "true", .doc = "Adds learned offsets to the gates."},\
  {OPTION(BOOL, settings, state_bias), .fallback = "true",                                         \
   .doc = "With `bias`, the state's part of each gate has an offset of its own, as in PyTorch."}

#define SEQUENCE_OPTIONS                                                                           \
  {OPTION(BOOL, settings, sequences), .fallback = "false",                                         \
   .doc = "Gives the state at every step, with zeros past each length, and not only the last."},   \
  {OPTION(BOOL, settings, bidirectional), .fallback = "false",                                     \
   .doc = "Also runs backward in time, and joins the two results on the last axis."},              \
  {OPTION(BOOL, settings, stateful), .fallback = "false",                                          \
   .doc = "Starts each sample from the last state of the same place in the batch before."},        \
  {OPTION(INT, settings, layers), .fallback = "1", .min = 1, .max = 1024,                          \
   .doc = "How many are stacked."},                                                                \
  {OPTION(NUMBER, settings, dropout), .fallback = "0", .min = 0, .max = 1,                         \
   .doc = "The rate of dropout between stacked layers."}

#define RNN_OPTIONS                                                                                \
  {OPTION(CHOICE, settings, activation), .fallback = "tanh", .choices = rnn_activations,           \
   .doc = "Applied to each new state."}
/* clang-format on */

static const char *const rnn_activations[] = {[CELL_TANH] = "tanh", [CELL_RELU] = "relu", NULL};

static const option_spec rnn_options[] = {CELL_OPTIONS, RNN_OPTIONS, SEQUENCE_OPTIONS, {0}};
static const option_spec gated_options[] = {CELL_OPTIONS, SEQUENCE_OPTIONS, {0}};
static const option_spec rnn_cell_options[] = {CELL_OPTIONS, RNN_OPTIONS, {0}};
static const option_spec gated_cell_options[] = {CELL_OPTIONS, {0}};
static const option_spec zoneout_options[] = {
    CELL_OPTIONS,
    {OPTION(NUMBER, settings, hidden_zoneout), .fallback = "0", .min = 0, .max = 1,
     .doc = "The chance that a unit of h keeps its old value."},
    {OPTION(NUMBER, settings, cell_zoneout), .fallback = "0", .min = 0, .max = 1,
     .doc = "The chance that a unit of c keeps its old value."},
    {0},
};

#define SEQUENCE_KIND(name, cell, options, what)                                                   \
  {                                                                                                \
    {name, what " over N x T x F. A second input may give each sample's length.", options, 1, 2},  \
        sizeof(settings), &cell, check_sequence, build_sequence                                    \
  }
#define CELL_KIND(name, cell, options, inputs, doc)                                                \
  {                                                                                                \
    {name, doc " A state that is left out is zero.", options, 1, inputs}, sizeof(settings), &cell, \
        NULL, build_cell                                                                           \
  }

const layer_kind recurrent_layers[] = {
    SEQUENCE_KIND("rnn", rnn, rnn_options, "An Elman network"),
    SEQUENCE_KIND("lstm", lstm, gated_options, "Long short-term memory"),
    SEQUENCE_KIND("gru", gru, gated_options, "Gated recurrent units"),
    CELL_KIND("rnn_cell", rnn, rnn_cell_options, 2, "One step of rnn: from x and h to h."),
    CELL_KIND("lstm_cell", lstm, gated_cell_options, 3, "One step of lstm: from x, h, c to h, c."),
    CELL_KIND("gru_cell", gru, gated_cell_options, 2, "One step of gru: from x and h to h."),
    CELL_KIND("zoneout_lstm_cell", lstm, zoneout_options, 3,
              "An lstm_cell whose units keep their old values at random in training."),
    {{0}},
};
