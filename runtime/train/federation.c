#include "train/federation.h"

#include "kernels/counter_random.h"
#include "train/accord.h"
#include "train/joint_step.h"

enum { SAMPLES, UPDATES };

moonlet_status federation_begin_step(moonlet_model *model, moonlet_status status,
                                     moonlet_error *error) {
  accord reached;
  status = status == MOONLET_OK ? model_refresh(model, error) : status;
  status = status == MOONLET_OK ? model_heed_cancel(model, error) : status;
  return model_reach_accord(model, (proposal){MEET_STEP, status}, &reached, error);
}

moonlet_status federation_end_step(moonlet_model *model, moonlet_status status, int64_t samples,
                                   batch_result *result, moonlet_error *error) {
  bool stepped = status == MOONLET_OK;
  model->joint.unaveraged_samples += stepped ? samples : 0;
  result->loss_count = model_loss_part_count(model);
  if (pool_losses(MEET_STEP, status, result, error) != MOONLET_OK) {
    model->steps -= stepped;
    return error->status;
  }
  return model->steps % model->settings.average_every
             ? MOONLET_OK
             : federation_average(model, MOONLET_OK, error);
}

static moonlet_status average_weight(parameter *p, double share, moonlet_error *error) {
  moonlet_tensor view = {0};
  moonlet_status opened = parameter_open(p, PARAMETER_MODIFY, &view, error);
  moonlet_status status = ranks_agree(MEET_AVERAGE, opened, error);
  if (status == MOONLET_OK) {
    int64_t count = moonlet_shape_count(&p->shape);
    KERNELS(update)->blend(view.base, 0, view.base, (float)share, count);
    ranks_sum_floats(view.base, count);
  }
  if (opened == MOONLET_OK && parameter_close(p, PARAMETER_MODIFY, error) != MOONLET_OK)
    status = error->status;
  return ranks_agree(MEET_AVERAGE, status, error);
}

/* A weight may have been frozen since it was last updated, which all ranks then know of. */
static bool is_averaged(const moonlet_model *model, int index) {
  const parameter *p = model->graph->weights.items[index].parameter;
  if (p->dtype != MOONLET_F32)
    return false;
  return p->role == PARAMETER_STATISTIC || model_trains(model, index) ||
         optimizer_find_slot(model->optimizer, p);
}

static ballot ballot_of(const moonlet_model *model, moonlet_status status) {
  ballot own = {MEET_AVERAGE, status};
  own.numbers[SAMPLES] = (double)model->joint.unaveraged_samples;
  own.numbers[UPDATES] = (double)model->optimizer->updates;
  for (int i = 0; i < model->graph->weights.count; i++)
    if (is_averaged(model, i))
      own.marks[0] = random_at(own.marks[0], (uint64_t)moonlet_shape_count(
                                                 &model->graph->weights.items[i].parameter->shape));
  return own;
}

moonlet_status federation_average(moonlet_model *model, moonlet_status status,
                                  moonlet_error *error) {
  if (!model->optimizer)
    return status;
  ballot own = ballot_of(model, status);
  const ballot *all;
  TRY(ranks_meet(&own, &all, error));
  double samples = ballots_sum(all, SAMPLES);
  if (samples == 0)
    return MOONLET_OK;
  if (ballots_dissenter(all, 0))
    return invalid(error, "ranks 0 and %d have trained different weights",
                   ballots_dissenter(all, 0));
  /* A rank that has run out of data keeps up with the schedule. */
  model->optimizer->updates = (int64_t)ballots_most(all, UPDATES);
  model_make_room(model);
  for (int i = 0; i < model->graph->weights.count; i++)
    if (is_averaged(model, i))
      TRY(average_weight(model->graph->weights.items[i].parameter, own.numbers[SAMPLES] / samples,
                         error));
  model->joint.unaveraged_samples = 0;
  model_keep_accord(model);
  return MOONLET_OK;
}
