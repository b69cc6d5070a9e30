/* A sum over a batch that ranks share, for statistics. It has no gradient. */
#ifndef OPS_SHARED_SUM_H
#define OPS_SHARED_SUM_H

#include "ops/builder.h"

extern const op op_shared_sum;

/* From the sum over this rank's samples, which is the answer if the batch is not shared. */
value *emit_shared_sum(builder *b, value *own);

#endif
