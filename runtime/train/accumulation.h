/* Gradients that are gathered outside the arena, for an update that has to wait for all of them. */
#ifndef TRAIN_ACCUMULATION_H
#define TRAIN_ACCUMULATION_H

#include "graph/graph.h"
#include "moonlet/model.h"

typedef struct {
  moonlet_tensor *sum; /* in the weight's stored shape; NULL until it is needed */
  bool filled;
} gathered_gradient;

/* The gradient is the sum over groups of `sum` / counts[group]. Over several batches each loss is
 * a group, since each has a count of its own. */
typedef struct accumulation {
  int group_count, weight_count;
  int64_t steps;
  bool known_finite;   /* the ranks have seen that as they summed them */
  bool in_users_order; /* the sums are laid out as users see the weights, not as they are stored */
  double counts[MOONLET_MAX_FIELDS];
  double own_norm;               /* of the weights with a clip_norm of their own, once measured */
  void **addresses;              /* room for the inputs of the plan that applies them */
  gathered_gradient gradients[]; /* by group, then weight */
} accumulation;

moonlet_status accumulation_new(int group_count, int weight_count, accumulation **made,
                                moonlet_error *error);
/* NULL for NULL. Free the clone even after a failure. */
moonlet_status accumulation_clone(const accumulation *a, accumulation **clone,
                                  moonlet_error *error);
void accumulation_free(accumulation *a);

static inline gathered_gradient *accumulation_at(accumulation *a, int group, int weight) {
  return &a->gradients[group * a->weight_count + weight];
}

/* Makes the sum's tensor, if it has none. */
moonlet_status accumulation_reserve(accumulation *a, int group, const graph *g, int weight,
                                    moonlet_error *error);
/* Adds the groups up into the first, and gives the factor that it is still to be scaled by. */
double accumulation_combine(accumulation *a);
/* Forgets what was gathered, and keeps the memory. */
void accumulation_reset(accumulation *a);
int64_t accumulation_bytes(const accumulation *a);

#endif
