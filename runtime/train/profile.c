/* Times each step of a plan. */
#include "train/apply.h"
#include "train/feed.h"
#include "train/report.h"

/* Integers are 1, which serves as an id, a class and a length alike. */
static moonlet_status make_up_batch(moonlet_model *model, moonlet_batch *batch,
                                    moonlet_error *error) {
  plan *usual;
  TRY(model_usual_plan(model, &usual, error));
  const plan_key *key = &usual->key;
  batch->input_count = key->input_count;
  batch->label_count = key->label_count;
  for (int i = 0; i < key_field_count(key); i++) {
    moonlet_tensor **field =
        i < key->input_count ? &batch->inputs[i] : &batch->labels[i - key->input_count];
    TRY(moonlet_tensor_new(key->fields[i].dtype, &key->fields[i].shape, field, error));
    if (moonlet_dtype_is_float(key->fields[i].dtype))
      moonlet_tensor_fill_uniform(*field, 0, 1, (uint64_t)i);
    else
      moonlet_tensor_fill(*field, 1);
  }
  return MOONLET_OK;
}

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* `seconds` has a row for each run, with an entry for each step and then one for waiting. */
static void take_medians(const double *seconds, int repeats, double *column, moonlet_plan *report) {
  int entries = report->step_count + 1;
  for (int entry = 0; entry < entries; entry++) {
    for (int run = 0; run < repeats; run++)
      column[run] = seconds[(size_t)entries * (size_t)run + (size_t)entry];
    qsort(column, (size_t)repeats, sizeof(double), ascending);
    *(entry < report->step_count ? &report->steps[entry].seconds : &report->waiting_seconds) =
        column[repeats / 2];
  }
}

static moonlet_status rehearse_once(moonlet_model *model, const feed *f, plan **p, double *seconds,
                                    moonlet_error *error) {
  trainer t = {model->optimizer, .gathered = model->accumulation, .rehearsal = true};
  TRY(feed_bind(f, model, 0,
                model->piece < model->settings.batch ? min64(model->piece, f->samples) : f->samples,
                p, error));
  program *steps = (*p)->program;
  steps->state.trainer = &t;
  if (program_run(steps, 0, steps->step_count, seconds, error) != MOONLET_OK)
    return graph_blame(model->graph, steps->failed_in, error);
  return MOONLET_OK;
}

static moonlet_status rehearse(moonlet_model *model, const feed *f, int repeats,
                               moonlet_plan **report, moonlet_error *error) {
  plan *p;
  if (f->key.purpose > PLAN_UPDATE) {
    TRY(model_start_accumulation(model, error));
    TRY(model_reserve_gradients(model, model->accumulation, error));
  }
  TRY(rehearse_once(model, f, &p, NULL, error));
  TRY(plan_describe(model, p, report, error));
  size_t entries = (size_t)(*report)->step_count + 1;
  double *seconds = NEW_ARRAY(double, (entries + 1) * (size_t)repeats);
  moonlet_status status = seconds ? MOONLET_OK : out_of_memory(error);
  for (int run = 0; run < repeats && status == MOONLET_OK; run++)
    status = rehearse_once(model, f, &p, seconds + entries * (size_t)run, error);
  if (status == MOONLET_OK)
    take_medians(seconds, repeats, seconds + entries * (size_t)repeats, *report);
  free(seconds);
  return status;
}

static moonlet_status profile(moonlet_model *model, const moonlet_batch *batch, int repeats,
                              moonlet_plan **report, moonlet_error *error) {
  feed f;
  TRY(model_refresh(model, error));
  bool trains = model->optimizer && model->loss_count;
  moonlet_status status =
      feed_open(&f, model, trains ? model_step_purpose(model) : PLAN_PREDICT, batch, NULL, error);
  if (status == MOONLET_OK)
    status = rehearse(model, &f, repeats, report, error);
  feed_close(&f);
  return status;
}

moonlet_status moonlet_model_profile(moonlet_model *model, const moonlet_batch *batch, int repeats,
                                     moonlet_plan **report, moonlet_error *error) {
  enum { MOST_REPEATS = 10000 };
  moonlet_batch made_up = {0};
  *report = NULL;
  if (repeats < 1 || repeats > MOST_REPEATS)
    return invalid(error, "'repeats' must be from 1 to %d, got %d", MOST_REPEATS, repeats);
  moonlet_status status = batch ? MOONLET_OK : make_up_batch(model, &made_up, error);
  if (status == MOONLET_OK)
    status = profile(model, batch ? batch : &made_up, repeats, report, error);
  for (int i = 0; i < MOONLET_MAX_FIELDS; i++) {
    moonlet_tensor_release(made_up.inputs[i]);
    moonlet_tensor_release(made_up.labels[i]);
  }
  if (status != MOONLET_OK) {
    moonlet_plan_release(*report);
    *report = NULL;
  }
  return status;
}
