/* Recurrent layers. The usual forms are Moonlet's fused ones, and the rest are unrolled. */
#include "nntrainer/layers/families.h"

#include <stdio.h>

enum { WEIGHT_IH, WEIGHT_HH, BIAS_IH, BIAS_HH, CELL_WEIGHTS };

typedef struct {
  nn_call *call;
  bool lstm, gru, reset_after;
  int64_t units, gates;
  const char *squash, *gate; /* activations */
  double dropout;
  moonlet_value *weights[CELL_WEIGHTS], *h, *c;
} cell;

static cell cell_of(nn_call *call) {
  const nn_properties *p = call->properties;
  bool lstm = strcmp(call->type->variant, "lstm") == 0;
  bool gru = strcmp(call->type->variant, "gru") == 0;
  return (cell){.call = call,
                .lstm = lstm,
                .gru = gru,
                .reset_after = nn_bool(p, "reset_after", true),
                .units = nn_int(p, "unit", 0),
                .gates = lstm  ? 4
                         : gru ? 3
                               : 1,
                .squash = nn_word(call, "hidden_state_activation", "tanh"),
                .gate = nn_word(call, "recurrent_activation", "sigmoid"),
                .dropout = nn_number(p, "dropout_rate", 0)};
}

/* They are the first that many of the four. */
static int weight_count(const nn_call *call) {
  if (!nn_has_bias(call))
    return BIAS_IH;
  return nn_bool(call->properties, "integrate_bias", false) ? BIAS_HH : CELL_WEIGHTS;
}

static int direction_count(const nn_call *call) {
  return nn_bool(call->properties, "bidirectional", false) ? 2 : 1;
}

static nn_weight_note note_of(const cell *c, int which, bool reverse) {
  static const char *const names[] = {"weight_ih", "weight_hh", "bias_ih", "bias_hh"};
  bool matrix = which < BIAS_IH, only_bias = which == BIAS_IH && weight_count(c->call) == BIAS_HH;
  nn_weight_note note = {
      .use = matrix ? NN_MATRIX : NN_BIAS, .swapped = matrix, .gru_gates = c->gru};
  snprintf(note.name, sizeof note.name, "%s%s", reverse ? "reverse_" : "",
           only_bias ? "bias_h" : names[which]);
  snprintf(note.model_name, sizeof note.model_name, "%s_l0%s", names[which],
           reverse ? "_reverse" : "");
  return note;
}

static void make_weights(cell *c, bool reverse) {
  int64_t rows = c->gates * c->units;
  moonlet_shape shapes[] = {MOONLET_SHAPE(rows, nn_dim(c->call->in.items[0], WIDTH)),
                            MOONLET_SHAPE(rows, c->units), MOONLET_SHAPE(rows),
                            MOONLET_SHAPE(rows)};
  for (int i = 0; i < weight_count(c->call); i++)
    c->weights[i] = nn_own_weight(c->call, note_of(c, i, reverse), shapes[i]);
  /* One bias has one gradient to sum at each step. Only a GRU tells the two apart. */
  if (!c->gru && c->weights[BIAS_HH]) {
    c->weights[BIAS_IH] = nn_apply(c->call, "add", NULL, c->weights[BIAS_IH], c->weights[BIAS_HH]);
    c->weights[BIAS_HH] = NULL;
  }
}

static moonlet_value *sum(const cell *c, moonlet_value *x, moonlet_value *y) {
  return nn_apply(c->call, "add", NULL, x, y);
}

static moonlet_value *product(const cell *c, moonlet_value *x, moonlet_value *y) {
  return nn_apply(c->call, "mul", NULL, x, y);
}

static moonlet_value *part(const cell *c, moonlet_value *gates, int index) {
  return nn_slice(c->call, gates, WIDTH, index * c->units, c->units);
}

static moonlet_value *gate(const cell *c, moonlet_value *gates, int index) {
  return nn_activate(c->call, c->gate, part(c, gates, index));
}

static moonlet_value *from_input(const cell *c) {
  return nn_apply(c->call, "linear", NULL, c->call->in.items[0], c->weights[WEIGHT_IH],
                  c->weights[BIAS_IH]);
}

static moonlet_value *from_state(const cell *c, moonlet_value *h) {
  return nn_apply(c->call, "linear", NULL, h, c->weights[WEIGHT_HH], c->weights[BIAS_HH]);
}

/* The gates are in Moonlet's order: reset, update, candidate. */
static moonlet_value *gru_step(const cell *c, moonlet_value *input, moonlet_value *state) {
  moonlet_value *gates = sum(c, input, state), *reset = gate(c, gates, 0);
  moonlet_value *recalled = c->reset_after ? product(c, reset, part(c, state, 2))
                                           : part(c, from_state(c, product(c, reset, c->h)), 2);
  moonlet_value *candidate = nn_activate(c->call, c->squash, sum(c, part(c, input, 2), recalled));
  moonlet_value *change = nn_apply(c->call, "sub", NULL, c->h, candidate);
  return sum(c, candidate, product(c, gate(c, gates, 1), change));
}

static moonlet_value *lstm_step(cell *c, moonlet_value *gates) {
  /* Cut in order, so that their gradients are joined in one pass. */
  moonlet_value *input = gate(c, gates, 0), *forget = gate(c, gates, 1);
  moonlet_value *candidate = nn_activate(c->call, c->squash, part(c, gates, 2));
  moonlet_value *output = gate(c, gates, 3), *kept = product(c, forget, c->c);
  c->c = sum(c, kept, product(c, input, candidate));
  return product(c, output, nn_activate(c->call, c->squash, c->c));
}

static void step(cell *c, moonlet_value *input) {
  moonlet_value *state = from_state(c, c->h);
  moonlet_value *h = c->gru    ? gru_step(c, input, state)
                     : c->lstm ? lstm_step(c, sum(c, input, state))
                               : nn_activate(c->call, c->squash, sum(c, input, state));
  c->h = nn_dropout(c->call, h, c->dropout);
}

static moonlet_value *join(nn_call *call, int axis, moonlet_value *const *values, int64_t count) {
  if (count <= MOONLET_MAX_VALUES)
    return nn_apply_all(call, "concat", MOONLET_OPTIONS(NN_AXIS(axis)), values, (int)count);
  moonlet_value *halves[] = {join(call, axis, values, count / 2), NULL};
  halves[1] = join(call, axis, values + count / 2, count - count / 2);
  return join(call, axis, halves, 2);
}

static bool gives_sequences(const nn_call *call) {
  return nn_bool(call->properties, "return_sequences", false);
}

/* `states` has room for each step's. */
static moonlet_value *unroll(cell *c, bool reverse, int64_t steps, moonlet_value **states) {
  make_weights(c, reverse);
  moonlet_value *inputs = from_input(c);
  c->h = c->c = nn_filled(c->call, MOONLET_SHAPE(1, 1, 1, c->units), 0);
  for (int64_t i = 0; i < steps && !c->call->status; i++) {
    int64_t at = reverse ? steps - 1 - i : i;
    step(c, nn_slice(c->call, inputs, HEIGHT, at, 1));
    states[at] = c->h;
  }
  return gives_sequences(c->call) ? join(c->call, HEIGHT, states, steps) : states[steps - 1];
}

static moonlet_value *compose_unrolled(nn_call *call) {
  const int64_t most_steps = 1 << 14;
  cell c = cell_of(call);
  int64_t steps = nn_dim(call->in.items[0], HEIGHT);
  if (steps > most_steps)
    return nn_unsupported(call,
                          "with dropout, reset_after=false or other activations than the default "
                          "ones, a sequence has at most %d steps",
                          (int)most_steps);
  moonlet_value **states = NEW_ARRAY(moonlet_value *, steps), *results[2];
  if (!states) {
    nn_check(call, out_of_memory(call->error));
    return NULL;
  }
  for (int i = 0; i < direction_count(call); i++)
    results[i] = unroll(&c, i == 1, steps, states);
  free(states);
  return join(call, WIDTH, results, direction_count(call));
}

static bool has_fused_form(const cell *c) {
  bool squashes =
      strcmp(c->squash, "tanh") == 0 || (c->gates == 1 && strcmp(c->squash, "relu") == 0);
  return squashes && strcmp(c->gate, "sigmoid") == 0 && c->reset_after && c->dropout == 0;
}

static moonlet_value *build_sequence(nn_call *call) {
  cell c = cell_of(call);
  moonlet_value *x = call->in.items[0];
  nn_expect(call, x, "the input", "1:steps:width", (nn_shape){.channels = 1});
  nn_check_steps(call);
  if (!has_fused_form(&c))
    return nn_compose(call, compose_unrolled);
  int directions = direction_count(call);
  for (int direction = 0; direction < directions; direction++)
    for (int i = 0; i < weight_count(call); i++)
      nn_note_weight(call, note_of(&c, i, direction == 1));
  /* Both directions give their state at the last position, where the reverse one starts. */
  bool sequences = gives_sequences(call) || directions == 2;
  int64_t steps = nn_dim(x, HEIGHT);
  moonlet_value *y = nn_main(
      call, call->type->variant,
      MOONLET_OPTIONS(MOONLET_NUMBER("units", c.units), MOONLET_BOOL("bias", nn_has_bias(call)),
                      MOONLET_BOOL("state_bias", weight_count(call) == CELL_WEIGHTS),
                      MOONLET_BOOL("sequences", sequences),
                      MOONLET_BOOL("bidirectional", directions == 2),
                      MOONLET_TEXT(c.gates == 1 ? "activation" : NULL, c.squash)),
      nn_reshape(call, x, steps, nn_dim(x, WIDTH)));
  y = nn_reshape(call, y, 1, sequences ? steps : 1, directions * c.units);
  return sequences == gives_sequences(call) ? y : nn_slice(call, y, HEIGHT, steps - 1, 1);
}

/* In training each unit keeps its old value at the given rate, and otherwise by that share. */
static moonlet_value *zone_out(const cell *c, moonlet_value *old, moonlet_value *fresh,
                               const char *key) {
  double rate = nn_number(c->call->properties, key, 0);
  if (rate == 0)
    return fresh;
  moonlet_value *change = nn_dropout(c->call, nn_apply(c->call, "sub", NULL, fresh, old), rate);
  return sum(c, old, product(c, change, nn_scalar(c->call, 1 - rate)));
}

static moonlet_value *compose_cell(nn_call *call) {
  moonlet_value *const *in = call->in.items;
  cell c = cell_of(call);
  if (nn_bool(call->properties, "test", false))
    return nn_unsupported(call,
                          "test=true, which takes the masks from the weights, is not supported");
  nn_expect(call, in[0], "the input", "1:1:width", (nn_shape){.channels = 1, .height = 1});
  for (int i = 1; i < call->in.count; i++)
    nn_expect(call, in[i], "a state", "1:1:unit", (nn_shape){1, 1, 1, c.units});
  make_weights(&c, false);
  c.h = in[1];
  c.c = in[2];
  step(&c, from_input(&c));
  if (c.lstm)
    nn_also_gives(call, zone_out(&c, in[2], c.c, "cell_state_zoneout_rate"));
  return zone_out(&c, in[1], c.h, "hidden_state_zoneout_rate");
}

static const nn_rule cell_rules[] = {
    {NN_SIZE("unit"), .required = true},
    {NN_ONE_OF("hidden_state_activation", nn_activations)},
    {"integrate_bias", NN_BOOL},
    {NN_RATE("dropout_rate")},
    {0},
};

#define GATE_RULE                                                                                  \
  { NN_ONE_OF("recurrent_activation", nn_activations) }

static const nn_rule lstm_rules[] = {GATE_RULE, {0}};
static const nn_rule gru_rules[] = {GATE_RULE, {"reset_after", NN_BOOL}, {0}};
static const nn_rule sequence_rules[] = {{"return_sequences", NN_BOOL}, {0}};

static const nn_rule zoneout_rules[] = {
    {NN_RATE("hidden_state_zoneout_rate")},
    {NN_RATE("cell_state_zoneout_rate")},
    {"test", NN_BOOL},
    {NN_SIZE("max_timestep")},
    {"timestep", NN_INT, .max = INT32_MAX},
    {0},
};

#define SEQUENCE(keyword, ...)                                                                     \
  { NN_KIND(keyword, __VA_ARGS__, nn_weight_rules), 1, 1, build_sequence, .variant = (keyword) }
#define CELL(keyword, family, inputs, ...)                                                         \
  {                                                                                                \
    NN_KIND(keyword, __VA_ARGS__, nn_weight_rules), inputs, inputs, .compose = compose_cell,       \
                                                                    .variant = (family)            \
  }

const nn_layer_type nn_recurrent_layers[] = {
    SEQUENCE("rnn", cell_rules, sequence_rules),
    SEQUENCE("gru", cell_rules, sequence_rules, gru_rules),
    SEQUENCE("lstm", cell_rules, sequence_rules, lstm_rules,
             NN_RULES({"bidirectional", NN_BOOL}, {NN_SIZE("max_timestep")})),
    CELL("rnncell", "rnn", 2, cell_rules),
    CELL("grucell", "gru", 2, cell_rules, gru_rules),
    CELL("lstmcell", "lstm", 3, cell_rules, lstm_rules),
    CELL("zoneout_lstmcell", "lstm", 3, cell_rules, lstm_rules, zoneout_rules),
    {{0}},
};
