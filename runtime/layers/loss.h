#ifndef LAYERS_LOSS_H
#define LAYERS_LOSS_H

#include "graph/graph.h"
#include "layers/kind.h"

struct moonlet_loss {
  references references;
  double weight;

  const layer_kind *kind; /* NULL for a custom loss */
  void *settings;
  moonlet_tensor *class_weights;

  graph *custom; /* its inputs are `output_count` outputs, then labels */
  int output_count;
};

moonlet_loss *loss_retain(moonlet_loss *loss);
int loss_label_count(const moonlet_loss *loss);

/* The loss is sum / count. Both add up over batches, which makes accumulation exact.
 * When every label is ignored both are 0, and so is the loss. */
typedef struct {
  value *sum, *count;
} loss_parts;

/* The `variant` of a kind of loss. Its `build` gives the mean, so it is a function as it stands. */
typedef struct {
  /* Takes an output, a label as the user gave it and perhaps class weights. Gives terms, with the
   * batch first, and may set `count` to a scalar that divides their sum in place of their number.
   */
  value *(*terms)(const layer_call *call, value **count);
} loss_formula;

/* The label as f32 in the output's shape. Only a last axis of size 1 may differ. */
value *emit_fitted_label(builder *b, value *label, const value *output);

/* `sample_weights` may be NULL. The loss's own weight is part of the sum. */
loss_parts emit_loss(builder *b, const moonlet_loss *loss, value *const *outputs,
                     value *const *labels, value *sample_weights);

#endif
