#ifndef OPS_CROSS_ENTROPY_H
#define OPS_CROSS_ENTROPY_H

#include "ops/builder.h"

typedef struct {
  double label_smoothing;
  int64_t ignore;
} cross_entropy_settings;

extern const option_spec cross_entropy_options[];

/* Takes logits, labels (ids, or f32 shaped like the logits) and perhaps class weights, which get
 * no gradient. Gives a term for each row of the logits. */
extern const op op_cross_entropy;

/* Takes ids and perhaps class weights, and gives the total weight of the ids not ignored. */
extern const op op_count_labels;

moonlet_status expect_class_weights(const operand *weights, const operand *output,
                                    moonlet_error *error);

#endif
