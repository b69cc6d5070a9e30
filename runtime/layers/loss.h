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
/* Whether a batch cannot be run in pieces. */
bool loss_mixes_samples(const moonlet_loss *loss);
/* These are for a loss that has a kind. */
const char *loss_saved_name(const moonlet_loss *loss);
moonlet_shape loss_usual_label_shape(const moonlet_loss *loss, const value *output);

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
  /* Optional: changes the shape of the usual label. */
  void (*shape_label)(const layer_kind *kind, const void *settings, const value *output,
                      moonlet_shape *label);
  bool mixes_samples;
  const char *saved_name; /* if it is not the kind's */
} loss_formula;

/* The `build` of every kind of loss. */
value *loss_build_mean(const layer_call *call);

/* The label as f32 in the output's shape. Only a last axis of size 1 may differ. */
value *emit_fitted_label(builder *b, value *label, const value *output);

/* `sample_weights` may be NULL. The loss's own weight is part of the sum. */
loss_parts emit_loss(builder *b, const moonlet_loss *loss, value *const *outputs,
                     value *const *labels, value *sample_weights);
/* What layers have added to the loss of a batch of that many samples. */
loss_parts emit_added_terms(builder *b, int64_t samples);

#endif
