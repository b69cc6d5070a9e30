/* Attention, and the positions that go with it. */
#include "nntrainer/layers/families.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* Each channel is a sequence of its own. */
static moonlet_value *as_sequences(nn_call *call, moonlet_value *x) {
  return nn_reshape(call, x, nn_dim(x, HEIGHT), nn_dim(x, WIDTH));
}

static moonlet_value *like_first_input(nn_call *call, moonlet_value *sequences) {
  return nn_reshape(call, sequences, nn_dim(call->in.items[0], CHANNELS), nn_dim(sequences, 1),
                    nn_dim(sequences, 2));
}

static moonlet_value *build_attention(nn_call *call) {
  moonlet_value *const *in = call->in.items;
  moonlet_value *query = as_sequences(call, in[0]), *value = as_sequences(call, in[1]);
  moonlet_value *key = in[2] ? as_sequences(call, in[2]) : value;
  bool scaled = nn_bool(call->properties, "scaled_dot_product", false);
  const moonlet_option *options =
      MOONLET_OPTIONS(MOONLET_NUMBER("scale", scaled ? 1 / sqrt((double)nn_dim(in[0], WIDTH)) : 1),
                      MOONLET_BOOL("causal", nn_bool(call->properties, "causal_mask", false)));
  return like_first_input(call, nn_main(call, "attention", options, query, key, value));
}

static moonlet_value *build_positional_encoding(nn_call *call) {
  nn_check_steps(call);
  moonlet_value *x = as_sequences(call, call->in.items[0]);
  return like_first_input(call, nn_main(call, "positional_encoding", NULL, x));
}

static moonlet_value *project(nn_call *call, moonlet_value *x, int64_t units, const char *theirs,
                              const char *ours) {
  nn_weight_note matrix = {.use = NN_MATRIX, .swapped = true};
  nn_weight_note vector = {.use = NN_BIAS,
                           .initializer = nn_word(call, "weight_initializer", "xavier_uniform")};
  snprintf(matrix.name, sizeof matrix.name, "%s_weight", theirs);
  snprintf(vector.name, sizeof vector.name, "%s_bias", theirs);
  snprintf(matrix.model_name, sizeof matrix.model_name, "%s.weight", ours);
  snprintf(vector.model_name, sizeof vector.model_name, "%s.bias", ours);
  moonlet_value *weight = nn_own_weight(call, matrix, MOONLET_SHAPE(units, nn_dim(x, 2)));
  moonlet_value *bias =
      nn_has_bias(call) ? nn_own_weight(call, vector, MOONLET_SHAPE(units)) : NULL;
  return nn_apply(call, "linear", NULL, x, weight, bias);
}

enum { QUERY, KEY, VALUE, MASK };

/* N x T x (heads * size) to N x heads x T x size, or with `axes` to another order. */
static moonlet_value *split_heads(nn_call *call, moonlet_value *x, int64_t heads,
                                  const int64_t axes[3]) {
  return nn_permute(call, nn_reshape(call, x, nn_dim(x, 1), heads, nn_dim(x, 2) / heads), axes);
}

/* The fused attention never holds the weights, so this spells it out. */
static moonlet_value *attend_giving_weights(nn_call *call, moonlet_value *const *in, int64_t heads,
                                            double rate) {
  const int64_t heads_first[] = {2, 1, 3}, steps_last[] = {2, 3, 1};
  moonlet_value *query = split_heads(call, in[QUERY], heads, heads_first);
  moonlet_value *scores =
      nn_apply(call, "matmul", NULL, query, split_heads(call, in[KEY], heads, steps_last));
  scores = nn_apply(call, "div", NULL, scores, nn_scalar(call, sqrt((double)nn_dim(query, WIDTH))));
  if (in[MASK])
    scores = nn_apply(call, "add", NULL, scores, in[MASK]);
  moonlet_value *before = nn_activate(call, "softmax", scores);
  moonlet_value *after = nn_dropout(call, before, rate);
  moonlet_value *given =
      nn_is(call->properties, "return_attention_weight", "after") ? after : before;
  if (nn_bool(call->properties, "average_attention_weight", true))
    given = nn_apply(call, "mean", MOONLET_OPTIONS(NN_AXIS(CHANNELS), MOONLET_BOOL("keep", true)),
                     given);
  nn_also_gives(call, given);
  moonlet_value *mixed =
      nn_apply(call, "matmul", NULL, after, split_heads(call, in[VALUE], heads, heads_first));
  return nn_reshape(call, nn_permute(call, mixed, heads_first), nn_dim(in[QUERY], 1),
                    nn_dim(in[VALUE], 2));
}

static moonlet_value *compose_multi_head(nn_call *call) {
  static const char *const inputs[] = {"the query", "the key", "the value"},
                           *const theirs[] = {"query_fc", "key_fc", "value_fc"},
                           *const ours[] = {"q_proj", "k_proj", "v_proj"};
  const nn_properties *p = call->properties;
  int64_t width = nn_dim(call->in.items[QUERY], WIDTH), heads = nn_int(p, "num_heads", 1);
  if (width % heads && !nn_text(p, "projected_key_dim"))
    return nn_refuse(call,
                     "a width of %" PRId64 " does not divide into %" PRId64
                     " heads; set projected_key_dim",
                     width, heads);
  int64_t key_size = nn_int(p, "projected_key_dim", width / heads);
  int64_t sizes[] = {key_size, key_size, nn_int(p, "projected_value_dim", key_size)};
  moonlet_value *in[] = {[MASK] = call->in.items[MASK]};
  for (int i = QUERY; i <= VALUE; i++) {
    nn_expect(call, call->in.items[i], inputs[i], "1:steps:width", (nn_shape){.channels = 1});
    in[i] =
        project(call, as_sequences(call, call->in.items[i]), heads * sizes[i], theirs[i], ours[i]);
  }
  double rate = nn_number(p, "dropout_rate", 0);
  moonlet_value *mixed = strcmp(nn_word(call, "return_attention_weight", "none"), "none") != 0
                             ? attend_giving_weights(call, in, heads, rate)
                             : nn_apply_all(call, "attention",
                                            MOONLET_OPTIONS(MOONLET_NUMBER("heads", heads),
                                                            MOONLET_NUMBER("dropout", rate)),
                                            in, COUNT_OF(in));
  return like_first_input(call,
                          project(call, mixed, nn_int(p, "output_shape", width), "fc", "out_proj"));
}

static moonlet_value *as_row(nn_call *call, moonlet_value *x, const char *what) {
  nn_expect(call, x, what, "1:1:width", (nn_shape){.channels = 1, .height = 1});
  return nn_reshape(call, x, nn_dim(x, WIDTH));
}

static moonlet_value *build_mol_attention(nn_call *call) {
  moonlet_value *const *in = call->in.items, *lengths = NULL;
  nn_note_weight(call, (nn_weight_note){"fc_w", "fc.weight", NN_MATRIX, .swapped = true});
  nn_note_weight(call, (nn_weight_note){"fc_bias", "fc.bias", NN_BIAS});
  nn_note_weight(call, (nn_weight_note){"fc_proj_w", "proj.weight", NN_MATRIX, .swapped = true});
  moonlet_value *query = as_row(call, in[0], "the query"),
                *state = as_row(call, in[2], "the state");
  nn_expect(call, in[1], "the value", "1:steps:width", (nn_shape){.channels = 1});
  if (in[3] && nn_expect(call, in[3], "the length", "1:1:1", (nn_shape){1, 1, 1, 1}))
    lengths = nn_reshape_all(call, in[3], (moonlet_shape){0});
  int64_t mixtures = nn_int(call->properties, "mol_k", 0);
  bool gives_state = call->wanted_outputs > 1;
  moonlet_value *mixed =
      nn_main(call, "mol_attention",
              MOONLET_OPTIONS(MOONLET_NUMBER("units", nn_int(call->properties, "unit", 0)),
                              MOONLET_NUMBER("mixtures", mixtures),
                              MOONLET_BOOL("return_state", gives_state)),
              query, as_sequences(call, in[1]), state, lengths);
  if (gives_state)
    nn_also_gives(call, nn_reshape(call, call->results.items[1], 1, 1, mixtures));
  return nn_reshape(call, mixed, 1, 1, nn_dim(mixed, 1));
}

static const nn_rule multi_head_rules[] = {
    {NN_SIZE("num_heads")},
    {NN_SIZE("projected_key_dim")},
    {NN_SIZE("projected_value_dim")},
    {NN_SIZE("output_shape")},
    {NN_RATE("dropout_rate")},
    {NN_ONE_OF("return_attention_weight", NN_WORDS("none", "before", "after"))},
    {"average_attention_weight", NN_BOOL},
    {0},
};

const nn_layer_type nn_attention_layers[] = {
    {NN_KIND("attention", NN_RULES({"scaled_dot_product", NN_BOOL}, {"causal_mask", NN_BOOL})), 2,
     3, build_attention},
    {NN_KIND("multi_head_attention", multi_head_rules, nn_weight_rules), 3, 4,
     .compose = compose_multi_head},
    {NN_KIND("mol_attention",
             NN_RULES({NN_SIZE("unit"), .required = true}, {NN_SIZE("mol_k"), .required = true}),
             nn_weight_rules),
     3, 4, build_mol_attention},
    {NN_KIND("positional_encoding", NN_RULES({NN_SIZE("max_timestep"), .required = true})), 1, 1,
     build_positional_encoding},
    {{0}},
};
