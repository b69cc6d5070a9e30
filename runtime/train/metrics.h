/* Compares one output with its label, batch by batch. */
#ifndef TRAIN_METRICS_H
#define TRAIN_METRICS_H

#include "layers/loss.h"
#include "moonlet/run.h"

typedef struct {
  int64_t top_k; /* 0: not wanted */
  bool confusion;
  bool metrics; /* false: none at all */
} metric_settings;

/* Zeroed, it has seen nothing. */
typedef struct {
  int64_t judged, right, ranked, near; /* `near`: among the top k, of those `ranked` */
  int64_t compared;
  double absolute_error;
  bool not_classes; /* some label was no class, so accuracy means nothing */
  moonlet_tensor *confusion;
} metric_totals;

/* The tensors are contiguous, with the batch first. */
typedef struct {
  const moonlet_tensor *output, *label;
  const moonlet_loss *loss; /* may be NULL */
  bool probabilities;       /* the output comes from a sigmoid */
  const int64_t *sample_ids;
} comparison;

/* Allocates only the confusion matrix, once. */
moonlet_status metrics_add(metric_totals *totals, const metric_settings *settings,
                           const comparison *batch, moonlet_error *error);
moonlet_metrics metrics_of(const metric_totals *totals);

#endif
