/* Activations, dropout and arithmetic. */
#include "nntrainer/layers/families.h"

static moonlet_value *compose_activation(nn_call *call) {
  return nn_activate(call, nn_text(call->properties, "activation"), call->in.items[0]);
}

static moonlet_value *build_dropout(nn_call *call) {
  double rate = nn_number(call->properties, "dropout_rate", 0);
  return nn_main(call, "dropout", MOONLET_OPTIONS(MOONLET_NUMBER("rate", rate)), call->in.items[0]);
}

static moonlet_value *compose_function(nn_call *call) {
  return nn_apply_all(call, call->type->variant, NULL, call->in.items, call->in.count);
}

static moonlet_value *compose_unbroadcast(nn_call *call) {
  moonlet_value *first = call->in.items[0];
  for (int i = 1; i < call->in.count; i++)
    for (int axis = CHANNELS; axis <= WIDTH; axis++)
      if (nn_dim(call->in.items[i], axis) != nn_dim(first, axis))
        return nn_refuse(call, "its inputs must have one shape, but input 1 is %s and %d is %s",
                         NN_SAMPLE_TEXT(first), i + 1, NN_SAMPLE_TEXT(call->in.items[i]));
  return call->in.count == 1 ? first : compose_function(call);
}

static moonlet_value *compose_pow(nn_call *call) {
  return nn_apply(call, "pow", NULL, call->in.items[0],
                  nn_scalar(call, nn_number(call->properties, "exponent", 1)));
}

/* Values between layers stay f32, so this only rounds them. */
static moonlet_value *compose_cast(nn_call *call) {
  moonlet_value *x = call->in.items[0];
  if (!nn_is(call->properties, "tensor_dtype", "fp16"))
    return x;
  x = nn_apply(call, "to", MOONLET_OPTIONS(MOONLET_TEXT("dtype", "f16")), x);
  return nn_apply(call, "to", MOONLET_OPTIONS(MOONLET_TEXT("dtype", "f32")), x);
}

/* The planner decides what is done in place. */
static const nn_rule unary_rules[] = {{"inplace", NN_BOOL}, {0}};
static const nn_rule binary_rules[] = {
    {"inplace", NN_BOOL}, {NN_ONE_OF("inplace_direction", NN_WORDS("left", "right"))}, {0}};

#define FUNCTION(keyword, rules, inputs, function)                                                 \
  { NN_KIND(keyword, rules), inputs, inputs, .compose = compose_function, .variant = (function) }

const nn_layer_type nn_elementwise_layers[] = {
    {NN_KIND("activation", NN_RULES({NN_ONE_OF("activation", nn_activations), .required = true})),
     1, 1, .compose = compose_activation},
    {NN_KIND("dropout", NN_RULES({NN_RATE("dropout_rate")})), 1, 1, build_dropout},
    {NN_PLAIN("addition"), 1, MOONLET_MAX_VALUES, .compose = compose_unbroadcast, .variant = "add"},
    {NN_PLAIN("swiglu"), 2, 2, .compose = compose_unbroadcast, .variant = "swiglu"},
    FUNCTION("add", binary_rules, 2, "add"),
    FUNCTION("subtract", binary_rules, 2, "sub"),
    FUNCTION("multiply", binary_rules, 2, "mul"),
    FUNCTION("divide", binary_rules, 2, "div"),
    FUNCTION("matmul", unary_rules, 2, "matmul"),
    FUNCTION("sqrt", unary_rules, 1, "sqrt"),
    FUNCTION("negative", unary_rules, 1, "neg"),
    FUNCTION("sin", unary_rules, 1, "sin"),
    FUNCTION("cos", unary_rules, 1, "cos"),
    FUNCTION("tan", unary_rules, 1, "tan"),
    {NN_KIND("pow", unary_rules, NN_RULES({"exponent", NN_NUMBER})), 1, 1, .compose = compose_pow},
    {NN_KIND("cast", NN_RULES({NN_ONE_OF("tensor_dtype", NN_WORDS("fp32", "fp16"))})), 1, 1,
     .compose = compose_cast},
    {{0}},
};
