/* One expert of a mixture, for inference. */
#ifndef OPS_EXPERT_H
#define OPS_EXPERT_H

#include "ops/builder.h"

/* Gives `sum` plus, in each row that chose this expert, its share of down(silu(gate(x)) * up(x)).
 * The ids and the shares have an entry for each choice of a row. The weights are this expert's
 * matrices, or stacks of every expert's; they are read only if some row chose it. */
enum {
  EXPERT_SUM,
  EXPERT_X,
  EXPERT_IDS,
  EXPERT_SHARES,
  EXPERT_GATE,
  EXPERT_UP,
  EXPERT_DOWN,
  EXPERT_INPUTS
};

typedef struct {
  int64_t id;
} expert_settings;

extern const option_spec expert_options[];
extern const op op_expert;

#endif
