#include "base/letters.h"
#include "base/options.h"
#include "nntrainer/layers/families.h"
#include "nntrainer/network.h"

#include <inttypes.h>

const char *const nn_activations[] = {
    "tanh",      "sigmoid",      "relu",    "swish",    "gelu",
    "tanh_gelu", "sigmoid_gelu", "softmax", "softplus", "leaky_relu",
    "elu",       "selu",         "mish",    "none",     NULL};

const char *const nn_initializers[] = {
    "zeros",         "ones",           "none",      "lecun_normal", "lecun_uniform",
    "xavier_normal", "xavier_uniform", "he_normal", "he_uniform",   NULL};

const char *const nn_dtypes[] = {"fp32", "fp16", "qint8", "qint4", NULL};

/* loss_scale, engine and print change nothing here. */
const nn_rule nn_common_rules[] = {
    {"name", NN_NAME},
    {"input_layers", NN_NAMES},
    {"input_shape", NN_SHAPES},
    {NN_ONE_OF("activation", nn_activations)},
    {"flatten", NN_BOOL},
    {"trainable", NN_BOOL},
    {"shared_from", NN_NAME},
    {"distribute", NN_BOOL},
    {NN_AMOUNT("clip_grad_by_norm")},
    {NN_AMOUNT("loss_scale")},
    {NN_ONE_OF("weight_dtype", nn_dtypes)},
    {"packed", NN_BOOL},
    {NN_ONE_OF("engine", NN_WORDS("cpu", "gpu", "qnn"))},
    {"print", NN_BOOL},
    {0},
};

const nn_rule nn_weight_rules[] = {
    {NN_ONE_OF("weight_initializer", nn_initializers)},
    {NN_ONE_OF("bias_initializer", nn_initializers)},
    {"disable_bias", NN_BOOL},
    {NN_ONE_OF("weight_regularizer", NN_WORDS("none", "l2norm"))},
    {NN_AMOUNT("weight_regularizer_constant")},
    {NN_AMOUNT("weight_decay")},
    {NN_AMOUNT("bias_decay")},
    {0},
};

static const nn_layer_type *const families[] = {
    nn_arrange_layers, nn_attention_layers, nn_dense_layers,     nn_elementwise_layers,
    nn_loss_layers,    nn_normalize_layers, nn_recurrent_layers, nn_window_layers};

static const struct {
  const char *keyword, *reason;
} left_out[] = {
    {"backbone_tflite", "it runs a TensorFlow Lite model, and Moonlet does not link that runtime"},
    {"backbone_nnstreamer", "it runs a model in NNStreamer, and Moonlet does not link that"},
    {"gather", "NNTrainer has only a stub for it"},
    {"tensor", "NNTrainer does not register it"},
    {"depthwiseconv2d", "NNTrainer does not register it"},
    {"kld", "NNTrainer does not register it"},
};

const nn_layer_type *nn_layer_type_of(const char *keyword) {
  for (int i = 0; i < COUNT_OF(families); i++)
    for (const nn_layer_type *type = families[i]; type->kind.keyword; type++)
      if (same_letters(type->kind.keyword, keyword))
        return type;
  return NULL;
}

/* For the others NHWC has no settled meaning: NNTrainer's conv2d, say, writes NCHW all the same. */
bool nn_takes_channels_last(const nn_layer_type *type) {
  const char *const *keywords =
      NN_WORDS("input", "fully_connected", "activation", "dropout", "identity", "multiout", "cast",
               "addition", "add", "subtract", "multiply", "divide", "pow", "sqrt", "negative",
               "sin", "cos", "tan", "mse", "cross_sigmoid", "cross_softmax", "constant_derivative");
  return nn_is_among(type->kind.keyword, keywords);
}

static moonlet_status fail_unknown_type(const char *keyword, moonlet_error *error) {
  const char *keywords[NN_LIST_SIZE];
  size_t count = 0;
  for (int i = 0; i < COUNT_OF(families); i++)
    for (const nn_layer_type *type = families[i]; type->kind.keyword; type++)
      keywords[count++] = type->kind.keyword;
  return fail_unknown(error, "layer type", keyword, keywords, count);
}

moonlet_status nn_layer_kind(const char *keyword, const nn_kind **kind, moonlet_error *error) {
  const nn_layer_type *type = nn_layer_type_of(keyword);
  *kind = type ? &type->kind : NULL;
  if (type)
    return MOONLET_OK;
  for (int i = 0; i < COUNT_OF(left_out); i++)
    if (same_letters(left_out[i].keyword, keyword))
      return fail(error, MOONLET_UNSUPPORTED, "the layer type '%s' is not supported: %s",
                  left_out[i].keyword, left_out[i].reason);
  return fail_unknown_type(keyword, error);
}

void nn_check_steps(nn_call *call) {
  int64_t steps = nn_dim(call->in.items[0], HEIGHT);
  int64_t most = nn_int(call->properties, "max_timestep", steps);
  if (steps > most)
    nn_refuse(call, "the input has %" PRId64 " steps, but max_timestep is %" PRId64, steps, most);
}
