/* Dot-product attention, bare and between learned projections. */
#include "ops/attention.h"

#include "layers/families.h"
#include "ops/arrange.h"
#include "ops/position.h"
#include "ops/product.h"

#include <inttypes.h>
#include <math.h>

static value *build_attention(const layer_call *call) {
  return emit(call->b, &op_attention, call->settings, call->in, MASK + 1);
}

const layer_kind attention_functions[] = {
    {{"attention",
      "Scaled dot-product attention of a query, a key and a value, each N x T x F. A fourth input "
      "gives each sample's number of keys, or broadcasts to N x heads x queries x keys: floats are "
      "added to the scores, and integers hide a key where they are 0.",
      attention_options, 3, 4},
     sizeof(attention_settings),
     .check = check_attention_settings,
     .build = build_attention},
    {{0}},
};

typedef struct {
  attention_settings attention;
  int64_t head_size, value_head_size, units;
  bool bias, rotary, return_weights;
  double rotary_base;
} settings;

static const option_spec options[] = {
    ATTENTION_OPTIONS,
    {OPTION(INT, settings, head_size), .max = 1 << 20,
     .doc = "The width of a query or key head; by default, the query's width over `heads`."},
    {OPTION(INT, settings, value_head_size), .max = 1 << 20,
     .doc = "The width of a value head; by default, `head_size`."},
    {OPTION(INT, settings, units), .max = INT32_MAX,
     .doc = "Output width; by default, the query's."},
    {OPTION(BOOL, settings, bias), .fallback = "true",
     .doc = "Adds a learned offset to each projection."},
    {OPTION(BOOL, settings, rotary),
     .doc = "Turns the projected queries and keys by position, as `rotary_embedding` does."},
    {OPTION(NUMBER, settings, rotary_base), .fallback = "10000", .min = 1,
     .doc = "The `base` of that turn."},
    {OPTION(BOOL, settings, return_weights),
     .doc = "Also gives the weights before dropout: N x heads x queries x keys."},
    {0},
};

/* The mask may come early, since it cannot be mistaken for a sequence of floats. */
static void sort_inputs(const layer_call *call, value **in) {
  memcpy(in, call->in, (MASK + 1) * sizeof *in);
  int last = in[VALUE] ? VALUE : KEY;
  if (!in[MASK] && in[last] &&
      (value_rank(in[last]) != 3 || !moonlet_dtype_is_float(in[last]->type.dtype))) {
    in[MASK] = in[last];
    in[last] = NULL;
  }
  in[KEY] = in[KEY] ? in[KEY] : in[QUERY];
  in[VALUE] = in[VALUE] ? in[VALUE] : in[KEY];
}

static value *xavier_weight(const layer_call *call, const char *name, int64_t rows, int64_t cols) {
  initializer init = {FILL_UNIFORM, sqrt(6 / (double)(rows + cols))};
  return layer_weight(call, &(weight_request){name, MOONLET_SHAPE(rows, cols), .init = init});
}

static value *zero_bias(const layer_call *call, const char *name, int64_t size) {
  const settings *s = call->settings;
  weight_request request = {name, MOONLET_SHAPE(size), .use = USE_BIAS};
  return s->bias ? layer_weight(call, &request) : NULL;
}

/* Replaces the query, key and value by their projections to those widths. */
static void project(const layer_call *call, const int64_t *widths, value **in) {
  static const char *const names[] = {"q_proj_weight", "k_proj_weight", "v_proj_weight"};
  builder *b = call->b;
  int64_t width = value_dim(in[QUERY], -1), total = 0;
  bool all_equal = true;
  for (int i = QUERY; i <= VALUE; i++) {
    all_equal &= widths[i] == width && layer_fixed_dim(call, in[i], -1) == width;
    total += widths[i];
  }
  value *packed = all_equal ? xavier_weight(call, "in_proj_weight", total, width) : NULL;
  value *weights[VALUE + 1] = {0};
  for (int i = QUERY; i <= VALUE && !packed; i++)
    weights[i] = xavier_weight(call, names[i], widths[i], layer_fixed_dim(call, in[i], -1));
  value *bias = zero_bias(call, "in_proj_bias", total);
  bool at_once = packed && in[KEY] == in[QUERY] && in[VALUE] == in[QUERY];
  value *joined = at_once ? emit_linear(b, in[QUERY], packed, bias) : NULL;
  for (int64_t i = QUERY, first = 0; i <= VALUE; first += widths[i++]) {
    int64_t last = first + widths[i] - 1;
    if (joined)
      in[i] = emit_slice(b, joined, -1, first, last);
    else
      in[i] = emit_linear(b, in[i], packed ? emit_slice(b, packed, 0, first, last) : weights[i],
                          bias ? emit_slice(b, bias, 0, first, last) : NULL);
  }
}

static value *build_multi_head(const layer_call *call) {
  const settings *s = call->settings;
  builder *b = call->b;
  value *in[MASK + 1];
  sort_inputs(call, in);
  for (int i = QUERY; i <= VALUE; i++)
    layer_expect_rank(call, in[i], 3, "N x T x F");
  int64_t width = layer_fixed_dim(call, in[QUERY], -1), heads = s->attention.heads;
  if (!s->head_size && (width == 0 || width % heads))
    return builder_fail(
        b, "a width of %" PRId64 " does not divide into %" PRId64 " heads; set head_size", width,
        heads);
  int64_t key_size = s->head_size ? s->head_size : width / heads;
  int64_t value_size = s->value_head_size ? s->value_head_size : key_size;
  int64_t kv_heads = kv_heads_of(&s->attention), units = s->units ? s->units : width;
  project(call, (int64_t[]){heads * key_size, kv_heads * key_size, kv_heads * value_size}, in);
  if (s->rotary) {
    in[QUERY] = emit_rotary(b, in[QUERY], &(rotary_settings){heads, s->rotary_base});
    in[KEY] = emit_rotary(b, in[KEY], &(rotary_settings){kv_heads, s->rotary_base});
  }

  value *mixed = emit(b, &op_attention, &s->attention, in, MASK + 1);
  if (s->return_weights)
    layer_also_gives(call, emit(b, &op_attention_weights, &s->attention, in, MASK + 1));
  weight_request request = {"out_proj.weight", MOONLET_SHAPE(units, heads * value_size),
                            .init = uniform_by_fan(heads * value_size)};
  value *weight = layer_weight(call, &request);
  return emit_linear(b, mixed, weight, zero_bias(call, "out_proj.bias", units));
}

const layer_kind attention_layers[] = {
    {{"multi_head_attention",
      "Attention between learned projections. Takes a query, then optionally a key (by default, "
      "the query), a value (by default, the key) and a mask or lengths as `attention` does.",
      options, 1, 4},
     sizeof(settings),
     .check = check_attention_settings,
     .build = build_multi_head},
    {{0}},
};
