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

/* The loss is sum / count. Both add up over batches, which makes accumulation exact. */
typedef struct {
  value *sum, *count;
} loss_parts;

/* `sample_weights` may be NULL. The loss's own weight is part of the sum. */
loss_parts emit_loss(builder *b, const moonlet_loss *loss, value *const *outputs,
                     value *const *labels, value *sample_weights);

#endif
