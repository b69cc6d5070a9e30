/* Training steps, and gradients alone. */
#include "train/feed.h"

#include "train/apply.h"
#include "train/federation.h"
#include "train/joint_step.h"
#include "train/splitting.h"

static moonlet_status forward(const feed *f, moonlet_model *model, int64_t first, int64_t count,
                              plan **p, batch_result *result, moonlet_error *error) {
  TRY(feed_bind(f, model, first, count, p, error));
  TRY(plan_run_forward(*p, model, result, error));
  /* Later pieces have gathered gradients already, and other ranks would not take their step back.
   */
  if (first == 0 && !f->has_met)
    TRY(model_heed_cancel(model, error));
  return plan_check_finite(*p, result, error);
}

static moonlet_status update_at_once(feed *f, moonlet_model *model, double rate,
                                     batch_result *result, moonlet_error *error) {
  plan *p;
  TRY(forward(f, model, 0, f->samples, &p, result, error));
  TRY(plan_expect_change(p, error));
  trainer t = {model->optimizer, rate, 1};
  TRY(model_finish_update(model, &t, plan_run_backward(p, model, &t, error), error));
  plan_commit(p);
  return MOONLET_OK;
}

static moonlet_status gather_pieces(feed *f, moonlet_model *model, trainer *t, plan **p,
                                    batch_result *result, moonlet_error *error) {
  int64_t piece = f->key.purpose == PLAN_GATHER_SUMS ? model->piece : f->samples, first = 0;
  do {
    TRY(forward(f, model, first, min64(piece, f->samples - first), p, result, error));
    if (t->gathered == model->accumulation) /* and not for gradients alone */
      TRY(plan_expect_change(*p, error));
    t->updated = true;
    TRY(plan_run_backward(*p, model, t, error));
  } while ((first += piece) < f->samples);
  return MOONLET_OK;
}

/* Adds the batch's gradients to `into`, and gives the plan that ran last. */
static moonlet_status gather(feed *f, moonlet_model *model, double rate, accumulation *into,
                             plan **p, batch_result *result, moonlet_error *error) {
  trainer t = {.rate = rate, .gathered = into};
  TRY(model_reserve_gradients(model, into, error));
  moonlet_status status =
      (model_splits(model) ? gather_jointly : gather_pieces)(f, model, &t, p, result, error);
  if (status != MOONLET_OK && t.updated) {
    if (into->steps)
      error_append(error, "; the gradients gathered since the last update were dropped");
    accumulation_reset(into);
  }
  TRY(status);
  for (int group = 0; group < into->group_count; group++)
    into->counts[group] += f->key.purpose == PLAN_GATHER_SUMS ? result->counts[group] : 1;
  into->steps++;
  return MOONLET_OK;
}

static moonlet_status update_when_gathered(feed *f, moonlet_model *model, double rate,
                                           batch_result *result, moonlet_error *error) {
  plan *p;
  TRY(model_start_accumulation(model, error));
  accumulation *gathered = model->accumulation;
  TRY(gather(f, model, rate, gathered, &p, result, error));
  if (gathered->steps < model->settings.accumulate) {
    plan_commit(p);
    return MOONLET_OK;
  }
  double scale;
  TRY(model_gradient_scale(model, gathered, &scale, error));
  plan_commit(p);
  return model_apply_gathered(model, gathered, rate, scale, error);
}

static moonlet_status train(feed *f, moonlet_model *model, double rate, batch_result *result,
                            moonlet_error *error) {
  if (f->whole > model->settings.batch)
    return invalid(error,
                   "the batch has %lld samples, but the model was compiled with batch = %lld",
                   (long long)f->whole, (long long)model->settings.batch);
  TRY((f->key.purpose == PLAN_UPDATE ? update_at_once : update_when_gathered)(f, model, rate,
                                                                              result, error));
  held_effects_drop(&model->plans->held);
  model->steps++;
  return MOONLET_OK;
}

/* The other ranks wait at the step's first meeting, and hear there of a failure before it. */
static moonlet_status tell_ranks(const moonlet_model *model, bool has_met, moonlet_status status,
                                 moonlet_error *error) {
  bool untold = status != MOONLET_OK && !has_met && model_splits(model);
  return untold ? ranks_agree(MEET_STEP, status, error) : status;
}

static moonlet_status train_part(moonlet_model *model, const moonlet_batch *batch, batch_part part,
                                 const int64_t *sample_ids, batch_result *result,
                                 moonlet_error *error) {
  double rate;
  feed f;
  if (part.status != MOONLET_OK || model_next_rate(model, &rate, error) != MOONLET_OK)
    return tell_ranks(model, false, error->status, error);
  moonlet_status status = feed_open(&f, model, model_step_purpose(model), batch, sample_ids, error);
  f.has_met = model_federates(model);
  if (part.whole) {
    f.offset = part.offset;
    f.whole = part.whole;
  }
  if (status == MOONLET_OK)
    status = train(&f, model, rate, result, error);
  mover_cancel(model->plans->mover);
  feed_close(&f);
  return tell_ranks(model, f.has_met, status, error);
}

moonlet_status model_train_part(moonlet_model *model, const moonlet_batch *batch, batch_part part,
                                const int64_t *sample_ids, batch_result *result,
                                moonlet_error *error) {
  memset(result, 0, offsetof(batch_result, outputs));
  if (!model_federates(model))
    return train_part(model, batch, part, sample_ids, result, error);
  TRY(federation_begin_step(model, part.status, error));
  moonlet_status status = MOONLET_OK;
  if (batch)
    status = train_part(model, batch, part, sample_ids, result, error);
  else
    model->steps++;
  int64_t samples = batch && status == MOONLET_OK ? batch->inputs[0]->layout.shape.dims[0] : 0;
  return federation_end_step(model, status, samples, result, error);
}

moonlet_status moonlet_model_step(moonlet_model *model, const moonlet_batch *batch, double *loss,
                                  moonlet_error *error) {
  batch_result result;
  TRY(model_train_part(model, batch, (batch_part){0}, NULL, &result, error));
  *loss = result.loss;
  return MOONLET_OK;
}

/* Moves a gathered sum into a tensor of the shape that users see. */
static moonlet_status take_gradient(moonlet_model *model, int index, gathered_gradient *gathered,
                                    double scale, moonlet_tensor **gradient, moonlet_error *error) {
  const parameter *weight = model->graph->weights.items[index].parameter;
  moonlet_tensor *sum = gathered->sum;
  float *data = moonlet_tensor_data(sum);
  if (!gathered->filled)
    moonlet_tensor_fill(sum, 0);
  else if (scale != 1)
    KERNELS(update)->blend(data, 0, data, (float)scale, moonlet_shape_count(&weight->shape));
  layout where = parameter_layout(weight);
  if (layout_is_contiguous(&where) && moonlet_shape_equal(&where.shape, &sum->layout.shape)) {
    *gradient = sum;
  } else {
    moonlet_tensor view = tensor_over(MOONLET_F32, &where, data);
    model_lend_arena(model);
    TRY(moonlet_tensor_clone(&view, MOONLET_F32, gradient, error));
    moonlet_tensor_release(sum);
  }
  gathered->sum = NULL;
  return MOONLET_OK;
}

static moonlet_status find_gradients(feed *f, moonlet_model *model, accumulation *gathered,
                                     double *loss, moonlet_tensor **gradients,
                                     moonlet_error *error) {
  plan *p;
  batch_result result = {0};
  TRY(gather(f, model, 0, gathered, &p, &result, error));
  TRY(held_effects_take(&model->plans->held, p, error));
  *loss = result.loss;
  model->joint.gradient_samples = f->samples;
  double scale = accumulation_combine(gathered);
  for (int i = 0; i < gathered->weight_count; i++)
    if (model_trains(model, i))
      TRY(take_gradient(model, i, accumulation_at(gathered, 0, i), scale, &gradients[i], error));
  return MOONLET_OK;
}

static moonlet_status start_gradients(moonlet_model *model, plan_purpose *purpose,
                                      accumulation **gathered, moonlet_error *error) {
  if (model_federates(model) && !model->joint.settled_at) /* so that all start from one place */
    TRY(federation_begin_step(model, MOONLET_OK, error));
  TRY(model_refresh(model, error));
  bool as_steps = model_splits(model) || (model->optimizer && model->piece < model->share);
  *purpose = as_steps ? model_step_purpose(model) : PLAN_GATHER_MEAN;
  return accumulation_new(as_steps ? model_group_count(model) : 1, model->graph->weights.count,
                          gathered, error);
}

moonlet_status moonlet_model_gradients(moonlet_model *model, const moonlet_batch *batch,
                                       double *loss, moonlet_tensor **gradients,
                                       moonlet_error *error) {
  int count = model->graph->weights.count;
  accumulation *gathered;
  plan_purpose purpose;
  feed f;
  for (int i = 0; i < count; i++)
    gradients[i] = NULL;
  if (!model->loss_count)
    return invalid(error, "the model has no loss: give one to compile");
  if (start_gradients(model, &purpose, &gathered, error) != MOONLET_OK)
    return tell_ranks(model, false, error->status, error);
  moonlet_status status = feed_open(&f, model, purpose, batch, NULL, error);
  if (status == MOONLET_OK)
    status = find_gradients(&f, model, gathered, loss, gradients, error);
  feed_close(&f);
  accumulation_free(gathered);
  for (int i = 0; status != MOONLET_OK && i < count; i++) {
    moonlet_tensor_release(gradients[i]);
    gradients[i] = NULL;
  }
  return tell_ranks(model, f.has_met, status, error);
}
