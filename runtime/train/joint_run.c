#include "train/joint_run.h"

#include "data/view.h"
#include "train/accord.h"
#include "train/joint_step.h"
#include "train/likeness.h"

enum { JUDGED, RIGHT, RANKED, NEAR, COMPARED, ABSOLUTE_ERROR, NOT_CLASSES };

enum { FEW_SAMPLES = 16 };

static moonlet_status checksum_some(moonlet_run *run, uint64_t *checksum, moonlet_error *error) {
  const moonlet_dataset *data = run->data;
  dataset_vary(run->data, 0);
  return dataset_checksum_every(data, ceil_div(data->count, FEW_SAMPLES), checksum, error);
}

/* Data in memory is compared whole, the first time that it is seen. Of data on disk, or seen
 * before, a few samples are. */
static moonlet_status digest_data(moonlet_run *run, uint64_t *some, uint64_t *digest,
                                  moonlet_error *error) {
  TRY(checksum_some(run, some, error));
  *digest = *some;
  if (run->data->streams || *some == run->model->joint.known_data[run->mode])
    return MOONLET_OK;
  return moonlet_dataset_checksum(run->data, digest, error);
}

static moonlet_status expect_like_data(const moonlet_run *run, moonlet_error *error) {
  const moonlet_dataset *data = run->data;
  int64_t stride = data->streams ? ceil_div(data->count, FEW_SAMPLES) : 1;
  likeness l = {2 * (uint64_t)data->count + run->shuffle};
  moonlet_status status = MOONLET_OK;
  for (int64_t id = 0; !data->generated && id < data->count && status == MOONLET_OK; id += stride) {
    moonlet_batch sample;
    status = moonlet_dataset_get(data, id, &sample, error);
    for (int i = 0; status == MOONLET_OK && i < data->field_count; i++)
      likeness_add(&l, i, *batch_field(&sample, i));
    batch_clear(&sample);
  }
  return ranks_expect_likeness(&l, status, error);
}

/* A generator may draw random numbers, so every rank has to ask it for every sample. */
static void divide_evaluation(moonlet_run *run, accord reached) {
  const moonlet_dataset *data = run->data;
  if (model_federates(run->model) && (!reached.same_data || data->generated)) {
    run->pooled = true;
  } else if (run->model->plans->splits_exactly && !data->generated &&
             data->count >= ranks_count()) {
    span own = share_of_batch(data->count);
    run->pooled = true;
    run->skipped = own.begin;
    run->progress.sample_count = own.end - own.begin;
  }
}

moonlet_status run_join_ranks(moonlet_run *run, moonlet_status status, moonlet_error *error) {
  moonlet_model *model = run->model;
  proposal own = {run->mode == MOONLET_TRAIN ? MEET_PASS : MEET_EVALUATION, status};
  uint64_t some = 0;
  if (own.status == MOONLET_OK) {
    own.samples = run->usable;
    if (run->mode != MOONLET_TRAIN || !model_federates(model))
      own.status = digest_data(run, &some, &own.data, error);
    own.data += run->shuffle;
  }
  accord reached;
  TRY(model_reach_accord(model, own, &reached, error));
  if (reached.alone)
    return MOONLET_OK;
  model->joint.known_data[run->mode] = reached.same_data ? some : 0;
  if (!reached.same_data && !model_federates(model))
    TRY(expect_like_data(run, error));
  if (run->mode == MOONLET_TRAIN)
    run->progress.sample_count = reached.most_samples;
  else
    divide_evaluation(run, reached);
  return MOONLET_OK;
}

static moonlet_status pool_metrics(metric_totals *m, moonlet_error *error) {
  int64_t cells = m->confusion ? moonlet_shape_count(&m->confusion->layout.shape) : 0;
  ballot own = {MEET_RESULTS, .marks = {(uint64_t)cells},
                .numbers = {[JUDGED] = (double)m->judged,
                            [RIGHT] = (double)m->right,
                            [RANKED] = (double)m->ranked,
                            [NEAR] = (double)m->near,
                            [COMPARED] = (double)m->compared,
                            [ABSOLUTE_ERROR] = m->absolute_error,
                            [NOT_CLASSES] = m->not_classes}};
  const ballot *all;
  TRY(ranks_meet(&own, &all, error));
  *m = (metric_totals){(int64_t)ballots_sum(all, JUDGED),   (int64_t)ballots_sum(all, RIGHT),
                       (int64_t)ballots_sum(all, RANKED),   (int64_t)ballots_sum(all, NEAR),
                       (int64_t)ballots_sum(all, COMPARED), ballots_sum(all, ABSOLUTE_ERROR),
                       ballots_sum(all, NOT_CLASSES) > 0,   m->confusion};
  if (m->not_classes)
    return MOONLET_OK;
  if (ballots_dissenter(all, 0))
    return invalid(error, "ranks 0 and %d have no confusion matrix of one size",
                   ballots_dissenter(all, 0));
  if (cells)
    ranks_transport()->sum(moonlet_tensor_data(m->confusion), (int)cells, SUM_INTEGERS);
  return MOONLET_OK;
}

moonlet_status run_pool_results(moonlet_run *run, moonlet_status status, moonlet_error *error) {
  batch_result total = {model_loss_part_count(run->model)};
  memcpy(total.sums, run->sums, sizeof total.sums);
  memcpy(total.counts, run->counts, sizeof total.counts);
  run->pooled = false;
  TRY(pool_losses(MEET_RESULTS, status, &total, error));
  if (total.loss_count)
    run->progress.mean_loss = total.loss;
  for (int i = 0; i < run->model->graph->outputs.count; i++)
    TRY(pool_metrics(&run->metrics[i], error));
  return MOONLET_OK;
}
