/* The tables of NNTrainer's layers, and the rules that several of them share. */
#ifndef NNTRAINER_LAYERS_FAMILIES_H
#define NNTRAINER_LAYERS_FAMILIES_H

#include "nntrainer/layers/call.h"

/* Each ends with a NULL keyword. */
extern const nn_layer_type nn_arrange_layers[], nn_attention_layers[], nn_dense_layers[],
    nn_elementwise_layers[], nn_loss_layers[], nn_normalize_layers[], nn_recurrent_layers[],
    nn_window_layers[];

/* NULL if there is none. */
const nn_layer_type *nn_layer_type_of(const char *keyword);
/* Whether it runs with tensor_format=NHWC, where the last axis of its values is the channels. */
bool nn_takes_channels_last(const nn_layer_type *type);

extern const nn_rule nn_common_rules[], nn_weight_rules[];
extern const char *const nn_activations[], *const nn_initializers[], *const nn_dtypes[];

#define NN_RULES(...) ((const nn_rule[]){__VA_ARGS__, {0}})
#define NN_WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define NN_PLAIN(keyword)                                                                          \
  {                                                                                                \
    keyword, {                                                                                     \
      nn_common_rules                                                                              \
    }                                                                                              \
  }
#define NN_KIND(keyword, ...)                                                                      \
  {                                                                                                \
    keyword, {                                                                                     \
      __VA_ARGS__, nn_common_rules                                                                 \
    }                                                                                              \
  }

/* The starts of rows. */
#define NN_SIZE(key) key, NN_INT, .min = 1, .max = INT32_MAX
#define NN_SAMPLE_AXIS(key) key, NN_INT, .min = CHANNELS, .max = WIDTH
#define NN_RATE(key) key, NN_NUMBER, .max = 1
#define NN_AMOUNT(key) key, NN_NUMBER, .max = -1
#define NN_EPSILON "epsilon", NN_NUMBER, .min = 1e-38
#define NN_ONE_OF(key, words) key, NN_CHOICE, .choices = (words)

static inline const char *nn_word(const nn_call *call, const char *key, const char *fallback) {
  const char *word = nn_text(call->properties, key);
  return word ? word : fallback;
}

static inline bool nn_has_bias(const nn_call *call) {
  return !nn_bool(call->properties, "disable_bias", false);
}

/* Fails if the input has more steps than `max_timestep`. */
void nn_check_steps(nn_call *call);

#endif
