#include "layers/families.h"
#include "ops/elementwise.h"
#include "ops/product.h"

#include <math.h>

static value *build_matmul(const layer_call *call) {
  return emit_matmul(call->b, call->in[0], call->in[1]);
}

static value *build_linear_function(const layer_call *call) {
  return emit_linear(call->b, call->in[0], call->in[1], call->in[2]);
}

const layer_kind linear_functions[] = {
    {.about = {"matmul", "The matrix product over the last two axes; the others broadcast.", NULL,
               2, 2},
     .build = build_matmul},
    {.about = {"linear", "x times the transpose of an outputs x inputs weight, plus any bias.",
               NULL, 2, 3},
     .build = build_linear_function,
     .takes_quantized = 1 << 1},
    {{0}},
};

typedef struct {
  int64_t units;
  bool bias;
  int activation;
  struct {
    int64_t rank;
    double alpha;
  } lora;
} linear_settings;

static const option_spec options[] = {
    {OPTION(INT, linear_settings, units), .required = true, .min = 1, .doc = "Output width."},
    {OPTION(BOOL, linear_settings, bias), .fallback = "true", .doc = "Adds a learned offset."},
    {ACTIVATION_OPTION(linear_settings)},
    {OPTION(INT, linear_settings, lora.rank), .min = 0, .max = INT32_MAX,
     .doc = "Above 0, freezes the weight and bias and learns a correction of this rank."},
    {OPTION(NUMBER, linear_settings, lora.alpha), .fallback = "nan",
     .doc = "The correction is scaled by alpha / rank; by default, by 1."},
    {0},
};

static moonlet_status check(const void *settings, moonlet_error *error) {
  const linear_settings *s = settings;
  if (!isnan(s->lora.alpha) && s->lora.rank == 0)
    return invalid(error, "lora.alpha needs a lora.rank of 1 or more");
  return MOONLET_OK;
}

static value *lora_correction(const layer_call *call, int64_t inputs) {
  const linear_settings *s = call->settings;
  value *down =
      layer_weight(call, &(weight_request){"lora_A.weight", MOONLET_SHAPE(s->lora.rank, inputs),
                                           .init = uniform_by_fan(inputs), .use = USE_OTHER});
  value *up =
      layer_weight(call, &(weight_request){"lora_B.weight", MOONLET_SHAPE(s->units, s->lora.rank),
                                           .init = {FILL_CONSTANT, 0}, .use = USE_OTHER});
  value *narrow = emit_linear(call->b, call->in[0], down, NULL);
  if (!isnan(s->lora.alpha))
    narrow = emit_scale(call->b, narrow, s->lora.alpha / (double)s->lora.rank);
  return emit_linear(call->b, narrow, up, NULL);
}

static value *build_linear_layer(const layer_call *call) {
  const linear_settings *s = call->settings;
  int64_t inputs = layer_fixed_dim(call, call->in[0], -1);
  bool adapted = s->lora.rank > 0;
  initializer init = uniform_by_fan(inputs);
  value *weight = layer_weight(call, &(weight_request){"weight", MOONLET_SHAPE(s->units, inputs),
                                                       .init = init, .frozen = adapted});
  value *bias = NULL;
  if (s->bias)
    bias = layer_weight(call, &(weight_request){"bias", MOONLET_SHAPE(s->units), .init = init,
                                                .use = USE_BIAS, .frozen = adapted});
  value *y = emit_linear(call->b, call->in[0], weight, bias);
  if (adapted)
    y = emit_add(call->b, y, lora_correction(call, inputs));
  return emit_activation(call->b, y, s->activation);
}

const layer_kind linear_layers[] = {
    {.about = {"linear", "A learned affine map over the last axis.", options, 1, 1},
     .settings_size = sizeof(linear_settings),
     .check = check,
     .build = build_linear_layer},
    {{0}},
};
