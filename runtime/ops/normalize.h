/* Normalisation over channels-last values. Weights and biases are optional vectors over the last
 * axis. */
#ifndef OPS_NORMALIZE_H
#define OPS_NORMALIZE_H

#include "ops/builder.h"

typedef struct {
  double eps;
  double momentum; /* of op_batch_norm */
  int64_t groups;  /* of op_group_norm */
  bool unbiased;   /* op_batch_norm's running variance */
} norm_settings;

/* Rows for the tables of ops and layers, whose settings start with a norm_settings. */
#define EPS_OPTION(usual)                                                                          \
  OPTION(NUMBER, norm_settings, eps), .fallback = usual, .max = 1e30,                              \
                                      .doc = "Added to the variance before its root is taken."
#define MOMENTUM_OPTION                                                                            \
  OPTION(NUMBER, norm_settings, momentum),                                                         \
      .fallback = "0.1", .max = 1, .doc = "The share of each batch in the running statistics."
#define UNBIASED_OPTION                                                                            \
  OPTION(BOOL, norm_settings, unbiased),                                                           \
      .fallback = "true",                                                                          \
      .doc = "The running variance divides by n - 1, as in PyTorch, and not by n, as in Keras."
#define GROUPS_OPTION                                                                              \
  OPTION(INT, norm_settings, groups),                                                              \
      .required = true, .min = 1, .doc = "How many groups of adjacent channels are normalised."

/* Each takes x, weight and bias; op_batch_norm then takes the running mean and variance. */
enum { NORM_X, NORM_WEIGHT, NORM_BIAS };
extern const op op_batch_norm, op_group_norm, op_layer_norm, op_rms_norm;

/* Checks x and the vectors that follow it, and gives output 0 the shape of x. */
moonlet_status infer_norm(const op_call *call, moonlet_error *error);

/* For a gradient op that takes x first and dy last: dx, then those of the weight and the bias. */
moonlet_status infer_norm_grad(const op_call *call, moonlet_error *error);
void pass_norm_gradients(builder *b, const node *n, value *first, value **dx);

/* NULL for an operand that is left out. */
static inline float *floats_of(const operand *x) {
  return x->present ? x->data : NULL;
}

#endif
