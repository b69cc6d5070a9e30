#ifndef TRAIN_RUN_H
#define TRAIN_RUN_H

#include "data/prefetch.h"
#include "moonlet/run.h"
#include "train/metrics.h"
#include "train/model.h"

struct moonlet_run {
  moonlet_model *model;
  moonlet_dataset *data; /* in the model's terms */
  moonlet_run_mode mode;
  bool shuffle, drop_last;
  metric_settings wanted;

  int64_t *order;  /* of the samples */
  int64_t usable;  /* of that order's samples; the rest are dropped */
  int64_t skipped; /* samples of that order, which earlier ranks evaluate */
  bool pooled;     /* an evaluation that is to end with the totals of all ranks */
  moonlet_batch batch;
  prefetcher *ahead;
  int64_t batch_size, room; /* of a whole batch, and what `batch` has room for */
  int64_t most_evaluated;   /* at once, if the budget has no room for a piece; else 0 */
  moonlet_progress progress;
  double sums[MOONLET_MAX_FIELDS], counts[MOONLET_MAX_FIELDS]; /* as batch_result has them */
  metric_totals metrics[MOONLET_MAX_FIELDS];
};

/* With any augmentation as it would be for one fixed seed and epoch. */
moonlet_status run_data_checksum(moonlet_run *run, uint64_t *checksum, moonlet_error *error);
/* Goes on from `progress`, `sums` and `counts` as they have been set, in the model's order. */
void run_resume(moonlet_run *run);

#endif
