/* The ops that can be saved. Each family's file defines its list, which ends with NULL. */
#ifndef OPS_FAMILIES_H
#define OPS_FAMILIES_H

#include "ops/op.h"

/* clang-format off */
#define OP_FAMILIES(X) \
  X(cross_entropy) \
  X(product) \
  X(quant_product) \
  X(along_axis) \
  X(dropout) \
  X(elementwise) \
  X(reduce) \
  X(reshape) \
  X(permute) \
  X(slice) \
  X(concat) \
  X(lookup) \
  X(gather) \
  X(pool) \
  X(position) \
  X(augment) \
  X(centroids) \
  X(length_mask) \
  X(size) \
  X(normalize) \
  X(recurrent) \
  X(attention) \
  X(conv) \
  X(cached_attention) \
  X(expert) \
  X(added_loss) \
  /* X(family) */
/* clang-format on */

#define DECLARE_OPS(family) extern const op *const family##_ops[];
OP_FAMILIES(DECLARE_OPS)

#endif
