/* The ops of a kind that a program has registered. */
#ifndef OPS_CUSTOM_H
#define OPS_CUSTOM_H

#include "moonlet/custom.h"
#include "ops/builder.h"

/* Goes before a kind's name in that of its op, so that none clashes with Moonlet's own. */
#define CUSTOM_OP_PREFIX "custom:"

enum { CUSTOM_NAME_SIZE = 64 };

/* The inputs of each op start with max_inputs places for the kind's, then one for any label, then
 * the weights. */
typedef struct custom_ops {
  moonlet_custom_kind kind; /* with its counts filled in */
  op declared;              /* in graphs and files; its settings are the kind's */
  op forward, backward;     /* in plans: see custom_settings */
  char name[sizeof CUSTOM_OP_PREFIX + CUSTOM_NAME_SIZE];
  char backward_name[sizeof CUSTOM_OP_PREFIX "_grad" + CUSTOM_NAME_SIZE];
  const struct custom_ops *earlier;
} custom_ops;

/* Fills in `ops`, which must last, and lets op_find see them. One thread at a time. */
void custom_ops_publish(custom_ops *ops, const moonlet_custom_kind *kind);
/* NULL if no registered kind has a declared op of that name. */
const op *custom_op_find(const char *name);
/* Of any op in a graph, whose `mixes_samples` speaks only of inference. */
bool custom_mixes_in_training(const op *declared);

/* Asks the kind what it needs for the inputs among `in`, and checks its answer. */
moonlet_status custom_set_up(const moonlet_custom_kind *kind, const void *settings,
                             const operand *in, moonlet_setup *setup, moonlet_error *error);

static inline int custom_first_weight(const moonlet_custom_kind *kind) {
  return kind->max_inputs + (kind->label != MOONLET_NO_LABEL);
}

/* Of `forward` and `backward`. */
typedef struct {
  moonlet_setup setup;
  bool training;
  int64_t stream;
  int64_t own[]; /* the kind's settings */
} custom_settings;

/* Where the rest lies among a call's operands. */
typedef struct {
  /* Inputs; those of `forward` end where `saved` starts: */
  int weights, first_moments, second_moments, saved, loss_gradient, output_gradients, outputs, end;
  /* Outputs of `forward`, after the kind's: */
  int saved_slot, loss_slot, statistic_slots;
} custom_places;

custom_places custom_places_of(const moonlet_custom_kind *kind, int weight_count);
/* Whether an op has room for all that `backward` reads. */
moonlet_status custom_check_operands(const moonlet_custom_kind *kind, int weight_count,
                                     moonlet_error *error);

/* A kind's function gets an error of its own, so that it cannot leave a stale or missing one. */
static inline moonlet_error *custom_blank(moonlet_error *own) {
  *own->text = 0;
  return own;
}
/* Passes on its status, with its message. */
moonlet_status custom_outcome(moonlet_status status, const moonlet_error *own,
                              moonlet_error *error);

moonlet_status custom_run_forward(const op_call *call, moonlet_error *error);
moonlet_status custom_run_backward(const op_call *call, moonlet_error *error);

#endif
