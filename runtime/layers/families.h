/* The catalogues. Each family's file defines its array of kinds, which ends with {0}. */
#ifndef LAYERS_FAMILIES_H
#define LAYERS_FAMILIES_H

#include "layers/kind.h"

/* clang-format off */
#define FUNCTION_FAMILIES(X) \
  X(builtin_losses) \
  X(linear_functions) \
  X(elementwise_functions) \
  X(reduce_functions) \
  X(arrange_functions) \
  X(piece_functions) \
  X(attention_functions) \
  X(pool_functions) \
  X(embedding_functions) \
  X(conv_functions) \
  X(decoder_functions) \
  /* X(family_functions) */

#define LAYER_FAMILIES(X) \
  X(linear_layers) \
  X(elementwise_layers) \
  X(arrange_layers) \
  X(embedding_layers) \
  X(preprocess_layers) \
  X(normalize_layers) \
  X(recurrent_layers) \
  X(attention_layers) \
  X(mol_attention_layers) \
  X(conv_layers) \
  X(decoder_layers) \
  /* X(family_layers) */

#define LOSS_FAMILIES(X) \
  X(builtin_losses) \
  /* X(family_losses) */
/* clang-format on */

#define DECLARE_KINDS(family) extern const layer_kind family[];
FUNCTION_FAMILIES(DECLARE_KINDS)
LAYER_FAMILIES(DECLARE_KINDS)
LOSS_FAMILIES(DECLARE_KINDS)

#endif
