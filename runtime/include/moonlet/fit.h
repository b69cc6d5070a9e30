/* Whole passes over a data set, for programs that need no loop of their own. */
#ifndef MOONLET_FIT_H
#define MOONLET_FIT_H

#include "moonlet/run.h"

/* The metrics are those of the first output. Those that do not apply are NaN. */
typedef struct {
  double loss, accuracy, mean_error;
} moonlet_evaluation;

moonlet_status moonlet_model_evaluate(moonlet_model *model, moonlet_dataset *data,
                                      moonlet_evaluation *evaluation, moonlet_error *error);

typedef struct {
  int64_t epoch;                 /* from 1 */
  int64_t step;                  /* batches trained, in all epochs */
  double loss;                   /* the mean over the epoch so far */
  moonlet_evaluation validation; /* NaN until the epoch has ended */
} moonlet_fit_report;

/* Runs on the thread that called the fit, and gives false to stop it. */
typedef bool (*moonlet_fit_callback)(void *context, const moonlet_fit_report *report);

/* Any field may be left zero. */
typedef struct {
  /* `epochs`, `shuffle`, `drop_last`, `checkpoint` and `checkpoint_every`, as in Lua's fit. */
  const moonlet_option *options;
  moonlet_dataset *validation;
  moonlet_fit_callback on_step, on_epoch;
  void *context;
} moonlet_fitting;

/* With a checkpoint, it goes on from what the folder holds, and saves there when it is stopped or
 * cancelled. `fitting` and `last` may be NULL. */
moonlet_status moonlet_model_fit(moonlet_model *model, moonlet_dataset *data,
                                 const moonlet_fitting *fitting, moonlet_fit_report *last,
                                 moonlet_error *error);

#endif
