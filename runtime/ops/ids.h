/* Checks on tensors of ids and lengths. */
#ifndef OPS_IDS_H
#define OPS_IDS_H

#include "ops/op.h"

/* For `run`: fails unless every id is from 0 to `limit` - 1. `what` names one: "id", "label". */
moonlet_status check_id_range(const op_call *call, const operand *ids, int64_t limit,
                              const char *what, moonlet_error *error);
/* The same for the lengths of sequences, from 1 to `steps`. */
moonlet_status check_lengths(const op_call *call, const operand *lengths, int64_t steps,
                             moonlet_error *error);

#endif
