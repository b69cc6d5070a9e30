/* Tells data that differs between ranks only by rounding, as results of another CPU or another
 * number of threads do, from other data. It is slow, and for when checksums have differed. */
#ifndef TRAIN_LIKENESS_H
#define TRAIN_LIKENESS_H

#include "train/plan.h"

typedef struct {
  uint64_t exact; /* a digest of all but the f32 values */
  uint64_t seen;  /* of those */
  double squares[MAX_PLAN_FIELDS], signed_sums[MAX_PLAN_FIELDS];
} likeness;

/* `values` is contiguous. */
void likeness_add(likeness *l, int field, const moonlet_tensor *values);
/* Fails on every rank unless all have added the same, to rounding. `status` is that of adding. */
moonlet_status ranks_expect_likeness(const likeness *l, moonlet_status status,
                                     moonlet_error *error);

#endif
