#ifndef TRAIN_OPTIMIZER_H
#define TRAIN_OPTIMIZER_H

#include "base/list.h"
#include "base/pointer_map.h"
#include "kernels/update.h"
#include "moonlet/optimizer.h"
#include "ops/parameter.h"

enum { MAX_MOMENTS = 2 };

/* What an optimizer remembers about one weight. */
typedef struct {
  parameter *weight;
  parameter *moments[MAX_MOMENTS]; /* laid out like the weight and named as in PyTorch; or NULL */
  int64_t updates;
} optimizer_slot;

typedef struct {
  double lr, weight_decay;
  double momentum, dampening;
  bool nesterov;
  double beta1, beta2, eps;
  bool eps_hat;
} optimizer_settings;

struct moonlet_optimizer {
  references references;
  const moonlet_kind *kind;
  optimizer_settings settings;
  moonlet_schedule *schedule; /* NULL: settings.lr */
  int64_t updates;
  LIST(optimizer_slot *) slots;
  pointer_map slot_positions; /* by weight */
};

/* How many moments each slot needs under the present settings. */
int optimizer_moment_count(const moonlet_optimizer *optimizer);
/* NULL if it has none for that weight. */
optimizer_slot *optimizer_find_slot(const moonlet_optimizer *optimizer, const parameter *weight);
/* Makes the slot, and the moments that it lacks, which take no memory until used. */
moonlet_status optimizer_slot_for(moonlet_optimizer *optimizer, parameter *weight,
                                  optimizer_slot **slot, moonlet_error *error);
/* The coefficients of the slot's next update, with the weight's own lr_scale and weight_decay. */
update_rule optimizer_rule(const moonlet_optimizer *optimizer, const optimizer_slot *slot,
                           double rate);
/* The same kind, settings, schedule and count of updates, without slots. */
moonlet_status optimizer_clone_settings(const moonlet_optimizer *optimizer,
                                        moonlet_optimizer **clone, moonlet_error *error);

#endif
