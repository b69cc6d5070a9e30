/* The stepper: one pass of a model over a data set, a batch at a time. */
#ifndef MOONLET_RUN_H
#define MOONLET_RUN_H

#include "moonlet/data.h"

typedef struct moonlet_run moonlet_run;

typedef enum { MOONLET_TRAIN, MOONLET_EVALUATE } moonlet_run_mode;

const moonlet_option_spec *moonlet_run_options(moonlet_run_mode mode);
/* Training takes the options `shuffle` and `drop_last`; evaluation `top_k` and `confusion`. */
moonlet_status moonlet_run_new(moonlet_model *model, moonlet_dataset *data, moonlet_run_mode mode,
                               const moonlet_option *options, moonlet_run **run,
                               moonlet_error *error);
void moonlet_run_release(moonlet_run *run);

typedef struct {
  int64_t batches, batch_count; /* done so far, and in the whole pass */
  int64_t samples, sample_count;
  double loss, mean_loss; /* of this batch, and of the pass so far; NaN without a loss */
} moonlet_progress;

/* Runs the next batch; the last one may be smaller. The pass ends at batches == batch_count. */
moonlet_status moonlet_run_next(moonlet_run *run, moonlet_progress *progress, moonlet_error *error);

/* Of one output against its label. Those that do not apply are NaN or NULL. */
typedef struct {
  double accuracy, top_k, mean_error;
  const moonlet_tensor *confusion; /* lent: counts, by true class and then predicted class */
} moonlet_metrics;

moonlet_metrics moonlet_run_metrics(const moonlet_run *run, int output);

#endif
