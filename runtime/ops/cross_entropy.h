#ifndef OPS_CROSS_ENTROPY_H
#define OPS_CROSS_ENTROPY_H

#include "ops/builder.h"

typedef struct {
  double label_smoothing;
  int64_t ignore;
} cross_entropy_settings;

/* Rows for a table whose settings start with these. */
#define CROSS_ENTROPY_OPTIONS                                                                      \
  {OPTION(NUMBER, cross_entropy_settings, label_smoothing), .max = 1,                              \
   .doc = "The share of each label that is spread evenly over all classes."},                      \
  {                                                                                                \
    OPTION(INT, cross_entropy_settings, ignore),                                                   \
        .fallback = "-100", .doc = "An id that counts for nothing, such as padding."               \
  }

extern const option_spec cross_entropy_options[];

/* Takes logits, labels (ids, or f32 shaped like the logits) and perhaps class weights, which get
 * no gradient. Gives a term for each row of the logits. */
extern const op op_cross_entropy;

/* Takes ids and perhaps class weights, and gives the total weight of the ids not ignored. */
extern const op op_count_labels;

/* For `run`, with cross_entropy_settings: checks the labels, and marks those ignored. */
moonlet_status read_class_ids(const op_call *call, const operand *labels, int64_t classes,
                              int64_t *ids, moonlet_error *error);
/* op_cross_entropy's terms, if the logits come from a large frozen layer and need never exist
 * whole; else NULL. */
value *emit_streamed_loss(builder *b, const cross_entropy_settings *settings, const value *logits,
                          value *ids);

moonlet_status expect_class_weights(const operand *weights, const operand *output,
                                    moonlet_error *error);

#endif
