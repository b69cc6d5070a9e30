/* C's loop over the stepper. */
#include "moonlet/fit.h"

#include "base/json.h"
#include "moonlet/checkpoint.h"
#include "moonlet/ranks.h"
#include "train/model.h"

#include <inttypes.h>
#include <math.h>

static const moonlet_evaluation not_evaluated = {NAN, NAN, NAN};

moonlet_status moonlet_model_evaluate(moonlet_model *model, moonlet_dataset *data,
                                      moonlet_evaluation *evaluation, moonlet_error *error) {
  moonlet_run *run;
  moonlet_progress progress;
  moonlet_status status;
  *evaluation = not_evaluated;
  TRY(moonlet_run_new(model, data, MOONLET_EVALUATE, NULL, &run, error));
  do
    status = moonlet_run_next(run, &progress, error);
  while (status == MOONLET_OK && progress.batches < progress.batch_count);
  if (status == MOONLET_OK) {
    moonlet_metrics metrics = moonlet_run_metrics(run, 0);
    *evaluation = (moonlet_evaluation){progress.mean_loss, metrics.accuracy, metrics.mean_error};
  }
  moonlet_run_release(run);
  return status;
}

typedef struct {
  int64_t epochs, checkpoint_every;
  bool shuffle, drop_last;
  char checkpoint[PATH_MAX];
} fit_settings;

static const option_spec fit_options[] = {
    {OPTION(INT, fit_settings, epochs), .fallback = "1", .min = 1},
    {OPTION(BOOL, fit_settings, shuffle)},
    {OPTION(BOOL, fit_settings, drop_last)},
    {OPTION(PATH, fit_settings, checkpoint)},
    {OPTION(INT, fit_settings, checkpoint_every), .min = 1},
    {0}};

/* How far the report's epoch has come. */
typedef enum { EPOCH_TRAINING, EPOCH_TRAINED, EPOCH_REPORTED } epoch_stage;

typedef struct {
  moonlet_model *model;
  moonlet_dataset *data;
  moonlet_fitting asked;
  fit_settings settings;
  moonlet_run *run;
  moonlet_checkpoint *checkpoint;
  moonlet_fit_report report;
  epoch_stage stage;
  bool stopped;
} fit;

static moonlet_status start_pass(fit *f, moonlet_error *error) {
  /* Left out, it depends on the model. */
  const moonlet_option *shuffle = options_find(f->asked.options, "shuffle");
  moonlet_run_release(f->run);
  return moonlet_run_new(f->model, f->data, MOONLET_TRAIN,
                         MOONLET_OPTIONS(MOONLET_BOOL("drop_last", f->settings.drop_last),
                                         shuffle ? *shuffle : (moonlet_option){0}),
                         &f->run, error);
}

static moonlet_status save(const fit *f, moonlet_error *error) {
  if (!f->checkpoint)
    return MOONLET_OK;
  json_work j = {error};
  cJSON *root = cJSON_CreateObject();
  json_allocated(&j, root);
  json_put_integer(&j, root, "epoch", f->report.epoch);
  json_put_integer(&j, root, "stage", f->stage);
  json_put_integer(&j, root, "step", f->report.step);
  json_put_number(&j, root, "loss", f->report.loss);
  char *note = json_print(&j, root);
  cJSON_Delete(root);
  if (note)
    j.status = moonlet_checkpoint_save(f->checkpoint, f->run, note, error);
  cJSON_free(note);
  return j.status;
}

static moonlet_status read_note(fit *f, const char *note, moonlet_error *error) {
  json_work j = {error};
  cJSON *root = json_parse(&j, note, strlen(note));
  f->report.epoch = json_integer(&j, root, "epoch", 1, INT64_MAX);
  f->stage = (epoch_stage)json_integer(&j, root, "stage", EPOCH_TRAINING, EPOCH_REPORTED);
  f->report.step = json_integer(&j, root, "step", 0, INT64_MAX);
  f->report.loss = json_number(&j, root, "loss");
  cJSON_Delete(root);
  if (j.status == MOONLET_BAD_FILE)
    return invalid(error, "moonlet_model_fit did not write it");
  TRY(j.status);
  if (f->report.epoch > f->settings.epochs)
    return invalid(error,
                   "its run has reached epoch %" PRId64 ", but this one has epochs = %" PRId64,
                   f->report.epoch, f->settings.epochs);
  return MOONLET_OK;
}

static moonlet_status resume(fit *f, moonlet_error *error) {
  const char *folder = f->settings.checkpoint;
  TRY(moonlet_checkpoint_open(folder, f->run, &f->checkpoint, error));
  const char *note = moonlet_checkpoint_note(f->checkpoint);
  if (!note)
    return MOONLET_OK;
  if (read_note(f, note, error) != MOONLET_OK)
    return error_within(error, "%s: cannot resume this checkpoint", folder);
  return moonlet_checkpoint_restore(f->checkpoint, f->run, error);
}

static moonlet_status call_back(fit *f, moonlet_fit_callback callback, moonlet_error *error) {
  if (callback && !callback(f->asked.context, &f->report))
    f->stopped = true;
  return moonlet_ranks_any(&f->stopped, error);
}

static moonlet_status train_batch(fit *f, moonlet_error *error) {
  moonlet_progress progress;
  TRY(moonlet_run_next(f->run, &progress, error));
  f->report.step++;
  f->report.loss = progress.mean_loss;
  TRY(call_back(f, f->asked.on_step, error));
  int64_t every = f->settings.checkpoint_every;
  if (progress.batches == progress.batch_count)
    f->stage = EPOCH_TRAINED;
  else if (f->stopped || (every && f->report.step % every == 0))
    return save(f, error);
  return MOONLET_OK;
}

static moonlet_status validate(fit *f, moonlet_error *error) {
  if (!f->asked.validation)
    return MOONLET_OK;
  return moonlet_model_evaluate(f->model, f->asked.validation, &f->report.validation, error);
}

static moonlet_status run_epoch(fit *f, moonlet_error *error) {
  if (f->stage == EPOCH_REPORTED) {
    TRY(start_pass(f, error));
    f->report = (moonlet_fit_report){f->report.epoch + 1, f->report.step, NAN, not_evaluated};
    f->stage = EPOCH_TRAINING;
  }
  while (f->stage == EPOCH_TRAINING) {
    if (f->stopped)
      return moonlet_model_flush(f->model, error);
    TRY(train_batch(f, error));
  }
  TRY(validate(f, error));
  TRY(call_back(f, f->asked.on_epoch, error));
  f->stage = EPOCH_REPORTED;
  return save(f, error);
}

static bool is_finished(const fit *f) {
  return f->stage == EPOCH_REPORTED && f->report.epoch == f->settings.epochs;
}

static moonlet_status run_epochs(fit *f, moonlet_error *error) {
  TRY(options_parse(fit_options, f->asked.options, &f->settings, error));
  if (f->settings.checkpoint_every && !*f->settings.checkpoint)
    return invalid(error, "'checkpoint_every' needs the option 'checkpoint', a folder");
  TRY(start_pass(f, error));
  if (*f->settings.checkpoint)
    TRY(resume(f, error));
  if (is_finished(f))
    return validate(f, error);
  while (!is_finished(f) && !f->stopped)
    TRY(run_epoch(f, error));
  return MOONLET_OK;
}

moonlet_status moonlet_model_fit(moonlet_model *model, moonlet_dataset *data,
                                 const moonlet_fitting *fitting, moonlet_fit_report *last,
                                 moonlet_error *error) {
  fit f = {model, data, fitting ? *fitting : (moonlet_fitting){0},
           .report = {1, 0, NAN, not_evaluated}};
  moonlet_status status = run_epochs(&f, error);
  if (status == MOONLET_CANCELLED && save(&f, error) != MOONLET_OK)
    status = error_within(error, "cancelled, and not saved");
  if (last)
    *last = f.report;
  moonlet_checkpoint_close(f.checkpoint);
  moonlet_run_release(f.run);
  return status;
}
