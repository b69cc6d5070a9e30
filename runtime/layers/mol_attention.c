/* Attention by position: a mixture of logistic distributions whose centres only move forward. */
#include "layers/families.h"
#include "ops/arrange.h"
#include "ops/elementwise.h"
#include "ops/product.h"
#include "ops/reduce.h"

enum { QUERY, VALUES, CENTRES, LENGTHS };
enum { STEP, SPREAD, SHARE, PART_COUNT };

typedef struct {
  int64_t units, mixtures;
  bool return_state;
} settings;

static const option_spec options[] = {
    {OPTION(INT, settings, units), .required = true, .min = 1, .max = INT32_MAX,
     .doc = "The width of the hidden layer."},
    {OPTION(INT, settings, mixtures), .required = true, .min = 1, .max = INT32_MAX,
     .doc = "How many distributions are mixed."},
    {OPTION(BOOL, settings, return_state), .doc = "Also gives the new centres, for the next step."},
    {0},
};

static bool check_inputs(const layer_call *call) {
  const settings *s = call->settings;
  value *const *in = call->in;
  layer_expect_rank(call, in[QUERY], 2, "a query of N x F");
  layer_expect_rank(call, in[VALUES], 3, "values of N x T x F");
  int64_t samples = value_dim(in[QUERY], 0);
  if (value_dim(in[VALUES], 0) != samples)
    builder_fail(call->b, "the query (%s) and the values (%s) must have the same batch",
                 OPERAND_TEXT(&in[QUERY]->type), OPERAND_TEXT(&in[VALUES]->type));
  if (!moonlet_shape_equal(&in[CENTRES]->type.shape, &MOONLET_SHAPE(samples, s->mixtures)))
    builder_fail(call->b, "the state must be N x %lld, a centre for each mixture, but it is %s",
                 (long long)s->mixtures, OPERAND_TEXT(&in[CENTRES]->type));
  if (in[LENGTHS] && !moonlet_shape_equal(&in[LENGTHS]->type.shape, &MOONLET_SHAPE(samples)))
    builder_fail(call->b, "the lengths must have one entry for each sample, but they are %s",
                 OPERAND_TEXT(&in[LENGTHS]->type));
  return !call->b->failed;
}

static value *dense(const layer_call *call, value *x, int64_t units, const char *weight_name,
                    const char *bias_name) {
  int64_t inputs = layer_fixed_dim(call, x, -1);
  initializer init = uniform_by_fan(inputs);
  value *weight = layer_weight(
      call, &(weight_request){weight_name, MOONLET_SHAPE(units, inputs), .init = init});
  weight_request bias = {bias_name, MOONLET_SHAPE(units), .init = init, .use = USE_BIAS};
  return emit_linear(call->b, x, weight, bias_name ? layer_weight(call, &bias) : NULL);
}

/* Each distribution's mass below `positions` + `shift`: N x mixtures x T. */
static value *mass_below(builder *b, value *positions, double shift, value *centres,
                         value *spreads) {
  value *edges = emit_add(b, positions, emit_number(b, shift));
  value *distances = emit_sub(b, edges, emit_unsqueeze(b, centres, 2));
  return emit_unary(b, "sigmoid", emit_div(b, distances, emit_unsqueeze(b, spreads, 2)));
}

static value *build(const layer_call *call) {
  const settings *s = call->settings;
  builder *b = call->b;
  value *const *in = call->in;
  if (!check_inputs(call))
    return in[QUERY];
  value *hidden = emit_unary(b, "tanh", dense(call, in[QUERY], s->units, "fc.weight", "fc.bias"));
  value *joined = dense(call, hidden, PART_COUNT * s->mixtures, "proj.weight", NULL);
  value *parts[PART_COUNT];
  for (int i = 0; i < PART_COUNT; i++)
    parts[i] = emit_slice(b, joined, 1, i * s->mixtures, (i + 1) * s->mixtures - 1);
  value *centres = emit_add(b, in[CENTRES], emit_unary(b, "exp", parts[STEP]));
  value *spreads = emit_add(b, emit_unary(b, "exp", parts[SPREAD]), emit_number(b, 1e-8));
  value *shares = emit_unsqueeze(b, emit_softmax(b, parts[SHARE], 1), 1);

  /* The value at offset t covers t + 0.5 to t + 1.5. */
  value *offsets = emit_cast(b, emit_arange(b, emit_size(b, in[VALUES], 1)), MOONLET_F32);
  value *upper = mass_below(b, offsets, 1.5, centres, spreads);
  value *masses = emit_sub(b, upper, mass_below(b, offsets, 0.5, centres, spreads));
  value *weights = emit_matmul(b, shares, masses);
  if (in[LENGTHS]) {
    value *lengths = emit_regroup(b, in[LENGTHS], 1, 0, MOONLET_SHAPE(1, 1));
    weights = emit_where(b, emit_binary(b, "lt", offsets, lengths), weights, emit_number(b, 0));
  }
  if (s->return_state)
    layer_also_gives(call, centres);
  return emit_select(b, emit_matmul(b, weights, in[VALUES]), 1, 0);
}

const layer_kind mol_attention_layers[] = {
    {{"mol_attention",
      "Mixture-of-logistics attention, for decoders that move steadily along their input. Takes a "
      "query (N x F), values (N x T x G), the centres so far (N x mixtures) and perhaps lengths; "
      "gives N x G.",
      options, 3, 4},
     sizeof(settings),
     .build = build},
    {{0}},
};
