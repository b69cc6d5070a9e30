#include "train/apply.h"

#include "train/federation.h"
#include "train/feed.h"
#include "train/splitting.h"

#include <math.h>

static moonlet_status expect_optimizer(const moonlet_model *model, moonlet_error *error) {
  return model->optimizer ? MOONLET_OK
                          : invalid(error, "the model has no optimizer: give one to compile");
}

moonlet_status model_next_rate(moonlet_model *model, double *rate, moonlet_error *error) {
  TRY(expect_optimizer(model, error));
  TRY(moonlet_optimizer_rate(model->optimizer, rate, error));
  TRY(expect_optimizer(model, error));
  return model_refresh(model, error);
}

moonlet_status model_finish_update(moonlet_model *model, const trainer *t, moonlet_status status,
                                   moonlet_error *error) {
  if (status == MOONLET_OK) {
    model->optimizer->updates++;
  } else if (t->updated) {
    model->half_updated = true;
    error_append(error, "; the step had updated some weights by then");
    if (status == MOONLET_NOT_FINITE)
      error_append(error, " (with clip_norm, every gradient is checked first)");
  }
  return status;
}

moonlet_status model_start_accumulation(moonlet_model *model, moonlet_error *error) {
  if (model->accumulation && model->accumulation->group_count == model_group_count(model))
    return MOONLET_OK;
  accumulation_free(model->accumulation);
  return accumulation_new(model_group_count(model), model->graph->weights.count,
                          &model->accumulation, error);
}

moonlet_status model_reserve_gradients(const moonlet_model *model, accumulation *a,
                                       moonlet_error *error) {
  for (int group = 0; group < a->group_count; group++)
    for (int i = 0; i < a->weight_count; i++)
      if (model_trains(model, i))
        TRY(accumulation_reserve(a, group, model->graph, i, error));
  return MOONLET_OK;
}

moonlet_status model_gradient_scale(const moonlet_model *model, accumulation *a, double *scale,
                                    moonlet_error *error) {
  double squares = 0, own_squares = 0;
  *scale = accumulation_combine(a);
  bool measures = !a->known_finite || model_clips_gradients(model);
  for (int i = 0; measures && i < a->weight_count; i++) {
    const gathered_gradient *gradient = accumulation_at(a, 0, i);
    if (!gradient->filled || !model_trains(model, i))
      continue;
    double part = KERNELS(update)->sum_of_squares(
        moonlet_tensor_data(gradient->sum), moonlet_shape_count(&gradient->sum->layout.shape));
    squares += part;
    own_squares += model->graph->weights.items[i].parameter->clip_norm > 0 ? part : 0;
    if (!isfinite(squares)) {
      accumulation_reset(a);
      return fail(error, MOONLET_NOT_FINITE,
                  "the gradient of '%s' is not finite, so nothing was updated",
                  model->graph->weights.items[i].name);
    }
  }
  a->own_norm = model->settings.clip_norm > 0 ? 0 : sqrt(own_squares) * fabs(*scale);
  *scale *= clip_factor(model->settings.clip_norm, sqrt(squares) * fabs(*scale));
  return MOONLET_OK;
}

moonlet_status model_apply_gathered(moonlet_model *model, accumulation *a, double rate,
                                    double scale, moonlet_error *error) {
  for (int i = 0; i < a->weight_count; i++) {
    const gathered_gradient *gradient = accumulation_at(a, 0, i);
    a->addresses[i] = gradient->filled ? moonlet_tensor_data(gradient->sum) : NULL;
  }
  accumulation_reset(a);
  plan *p;
  trainer t = {model->optimizer, rate, scale, .own_norm = a->own_norm,
               .in_users_order = a->in_users_order};
  TRY(model_plan_for(model, &(plan_key){PLAN_APPLY}, &p, error));
  TRY(model_bind(model, p, a->addresses, error));
  return model_finish_update(model, &t, plan_run_backward(p, model, &t, error), error);
}

static moonlet_status flush(moonlet_model *model, moonlet_error *error) {
  double rate, scale;
  if (!model_pending_steps(model))
    return MOONLET_OK;
  TRY(model_next_rate(model, &rate, error));
  if (!model_pending_steps(model)) /* a custom schedule may have used the model */
    return MOONLET_OK;
  TRY(model_gradient_scale(model, model->accumulation, &scale, error));
  return model_apply_gathered(model, model->accumulation, rate, scale, error);
}

moonlet_status moonlet_model_flush(moonlet_model *model, moonlet_error *error) {
  moonlet_status status = flush(model, error);
  return model_federates(model) ? federation_average(model, status, error) : status;
}

static moonlet_status take_given(moonlet_model *model, accumulation *a, const char *name,
                                 moonlet_tensor *gradient, moonlet_error *error) {
  int index;
  TRY(model_match_weight(model, name, &gradient->layout.shape, &index, error));
  if (!model_trains(model, index))
    return invalid(error, "'%s' is frozen, a statistic, or left out of 'train'", name);
  gathered_gradient *entry = accumulation_at(a, 0, index);
  if (entry->filled)
    return invalid(error, "'%s' is given twice", name);
  entry->filled = true;
  if (gradient->dtype == MOONLET_F32 && moonlet_tensor_is_contiguous(gradient)) {
    entry->sum = moonlet_tensor_retain(gradient); /* only read */
    return MOONLET_OK;
  }
  model_lend_arena(model);
  return moonlet_tensor_clone(gradient, MOONLET_F32, &entry->sum, error);
}

moonlet_status moonlet_model_apply(moonlet_model *model, const char *const *names,
                                   moonlet_tensor *const *gradients, int count,
                                   moonlet_error *error) {
  double rate, scale;
  accumulation *given;
  if (count == 0)
    return invalid(error, "no gradients were given");
  TRY(model_next_rate(model, &rate, error));
  TRY(accumulation_new(1, model->graph->weights.count, &given, error));
  given->counts[0] = 1;
  given->in_users_order = true;
  moonlet_status status = MOONLET_OK;
  for (int i = 0; i < count && status == MOONLET_OK; i++)
    status = take_given(model, given, names[i], gradients[i], error);
  if (status == MOONLET_OK)
    status = model_gradient_scale(model, given, &scale, error);
  if (status == MOONLET_OK)
    status = model_apply_gathered(model, given, rate, scale, error);
  if (status == MOONLET_OK)
    status = held_effects_commit(&model->plans->held, error);
  accumulation_free(given);
  /* So that a loop of gradients and apply draws new dropout masks each time. */
  model->steps += status == MOONLET_OK;
  if (model_splits(model)) /* the ranks may have been given different gradients */
    model->joint.settled_at = 0;
  if (!model_federates(model))
    return status;
  int64_t samples = max64(model->joint.gradient_samples, 1);
  return federation_end_step(model, status, samples, &(batch_result){0}, error);
}
