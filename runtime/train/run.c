#include "train/run.h"

#include "data/schema.h"
#include "data/view.h"
#include "kernels/counter_random.h"
#include "train/joint_run.h"
#include "train/joint_step.h"
#include "train/splitting.h"

#include <inttypes.h>
#include <math.h>

static const option_spec train_options[] = {
    {OPTION(BOOL, moonlet_run, shuffle), .fallback = "true",
     .doc = "Take the samples in a new order each epoch; off for a model with stateful layers."},
    {OPTION(BOOL, moonlet_run, drop_last), .fallback = "false",
     .doc = "Leave out an epoch's last batch if it is smaller than the others."},
    {0}};
static const option_spec evaluate_options[] = {
    {OPTION(INT, metric_settings, top_k), .min = 1,
     .doc = "Also give the share of labels that are among this many best classes."},
    {OPTION(BOOL, metric_settings, confusion), .fallback = "false",
     .doc = "Also give the confusion matrix."},
    {OPTION(BOOL, metric_settings, metrics), .fallback = "true",
     .doc = "False gives the loss alone, so that large outputs need never exist whole."},
    {0}};

const moonlet_option_spec *moonlet_run_options(moonlet_run_mode mode) {
  return mode == MOONLET_TRAIN ? train_options : evaluate_options;
}

static void choose_order(moonlet_run *run) {
  /* Steps draw from the seed's own stream, so the orders get another. */
  uint64_t key = random_at(random_at(~run->model->seed, 0), (uint64_t)run->model->epochs);
  prefetch_stop(&run->ahead);
  dataset_vary(run->data, ~key);
  for (int64_t i = 0; i < run->data->count; i++) {
    int64_t other = run->shuffle ? (int64_t)(random_at(key, (uint64_t)i) % (uint64_t)(i + 1)) : i;
    run->order[i] = run->order[other];
    run->order[other] = i;
  }
}

/* Only once a step has worked, so that data of the wrong shape leaves no trace. */
static void record_schema(const moonlet_run *run) {
  if (!run->model->schema)
    run->model->schema = schema_retain(run->data->schema);
}

moonlet_status run_data_checksum(moonlet_run *run, uint64_t *checksum, moonlet_error *error) {
  prefetch_stop(&run->ahead);
  dataset_vary(run->data, 0);
  moonlet_status status = moonlet_dataset_checksum(run->data, checksum, error);
  choose_order(run);
  return status;
}

void run_resume(moonlet_run *run) {
  record_schema(run);
  choose_order(run);
  run->batch_size = 0; /* so that the batches are counted again */
}

/* Each rank needs the whole of a batch that is padded to its longest sample, or whose samples come
 * from a function, which may draw random numbers. */
static bool gathers_shares(const moonlet_run *run) {
  return run->mode == MOONLET_TRAIN && model_splits(run->model) && !run->data->generated &&
         !run->data->source->length;
}

/* The model may be compiled again during a pass, so this comes before each batch. */
static moonlet_status follow_batch_size(moonlet_run *run, moonlet_error *error) {
  moonlet_model *model = run->model;
  TRY(model_refresh(model, error));
  moonlet_progress *p = &run->progress;
  int64_t piece = run->most_evaluated ? min64(run->most_evaluated, model->piece) : model->piece;
  int64_t size = min64(run->mode == MOONLET_TRAIN ? model->settings.batch : piece, p->sample_count);
  int64_t room = gathers_shares(run) ? ceil_div(size, ranks_count()) : size;
  if (size == run->batch_size && room == run->room)
    return MOONLET_OK;
  prefetch_stop(&run->ahead);
  batch_clear(&run->batch);
  run->batch_size = 0;
  TRY(dataset_batch_new(run->data, room, &run->batch, error));
  run->batch_size = size;
  run->room = room;
  p->batch_count = p->batches + ceil_div(p->sample_count - p->samples, size);
  return MOONLET_OK;
}

static moonlet_status prepare(moonlet_run *run, const moonlet_option *options,
                              moonlet_error *error) {
  TRY(options_parse(moonlet_run_options(run->mode), options,
                    run->mode == MOONLET_TRAIN ? (void *)run : &run->wanted, error));
  if (run->model->graph->states.count && !options_find(options, "shuffle"))
    run->shuffle = false;
  if (run->data->count == 0)
    return invalid(error, "the data set has no samples");
  int64_t batch = run->model->settings.batch;
  run->usable = run->data->count - (run->drop_last ? run->data->count % batch : 0);
  if (!run->usable)
    return invalid(error, "the data set has fewer samples than one batch of %" PRId64, batch);
  run->order = NEW_ARRAY(int64_t, run->data->count);
  if (!run->order)
    return out_of_memory(error);
  run->progress.sample_count = run->usable;
  return model_refresh(run->model, error);
}

static moonlet_status start(moonlet_run *run, moonlet_status status, moonlet_error *error) {
  TRY(ranks_count() > 1 ? run_join_ranks(run, status, error) : status);
  choose_order(run);
  return follow_batch_size(run, error);
}

moonlet_status moonlet_run_new(moonlet_model *model, moonlet_dataset *data, moonlet_run_mode mode,
                               const moonlet_option *options, moonlet_run **run,
                               moonlet_error *error) {
  *run = calloc(1, sizeof **run);
  if (!*run)
    return out_of_memory(error);
  (*run)->model = moonlet_model_retain(model);
  (*run)->mode = mode;
  data_use use = mode == MOONLET_TRAIN ? USE_TRAIN : USE_EVALUATE;
  moonlet_status status = dataset_conform(data, model->schema, use, &(*run)->data, error);
  if (status == MOONLET_OK)
    status = prepare(*run, options, error);
  if ((status = start(*run, status, error)) != MOONLET_OK) {
    moonlet_run_release(*run);
    *run = NULL;
  }
  return status;
}

void moonlet_run_release(moonlet_run *run) {
  if (!run)
    return;
  for (int i = 0; i < MOONLET_MAX_FIELDS; i++)
    moonlet_tensor_release(run->metrics[i].confusion);
  prefetch_stop(&run->ahead);
  batch_clear(&run->batch);
  free(run->order);
  moonlet_dataset_release(run->data);
  moonlet_model_release(run->model);
  free(run);
}

static moonlet_status add_metrics(moonlet_run *run, const batch_result *result, const int64_t *ids,
                                  moonlet_error *error) {
  const moonlet_model *model = run->model;
  int outputs = model->graph->outputs.count;
  for (int i = 0; i < outputs; i++) {
    int label = model_label_of_output(model, i);
    if (label == NOT_FOUND || label >= run->batch.label_count)
      continue;
    const char *maker = model->graph->outputs.items[i]->node->op->name;
    comparison compared = {&result->outputs[i], run->batch.labels[label],
                           model_loss_of_output(model, i), !strcmp(maker, "sigmoid"), ids};
    if (metrics_add(&run->metrics[i], &run->wanted, &compared, error) != MOONLET_OK)
      return outputs > 1 ? error_within(error, "output %d", i + 1) : error->status;
  }
  return MOONLET_OK;
}

static void add_loss(moonlet_run *run, const batch_result *result) {
  double mean = 0;
  for (int i = 0; i < result->loss_count; i++) {
    run->sums[i] += result->sums[i];
    run->counts[i] += result->counts[i];
    mean += run->counts[i] != 0 ? run->sums[i] / run->counts[i] : 0;
  }
  run->progress.loss = result->loss_count ? result->loss : NAN;
  run->progress.mean_loss = result->loss_count ? mean : NAN;
}

/* What this rank reads of the batch at that point of the pass. A federated one may have run out. */
static id_list ids_at(const moonlet_run *run, int64_t done) {
  int64_t end = min64(run->progress.sample_count, run->usable);
  if (done >= end)
    return (id_list){0};
  int64_t count = min64(run->batch_size, end - done);
  span own = gathers_shares(run) ? share_of_batch(count) : (span){0, count};
  return (id_list){run->order + run->skipped + done + own.begin, own.end - own.begin};
}

static moonlet_status gather(moonlet_run *run, id_list *ids, moonlet_error *error) {
  TRY(follow_batch_size(run, error));
  *ids = ids_at(run, run->progress.samples);
  id_list next = ids_at(run, run->progress.samples + run->batch_size);
  return ids->count ? prefetch_gather_before(&run->ahead, run->data, *ids, next, run->room,
                                             &run->batch, error)
                    : MOONLET_OK;
}

static int64_t next_count(const moonlet_run *run) {
  return min64(run->batch_size, run->progress.sample_count - run->progress.samples);
}

static moonlet_status train_next(moonlet_run *run, batch_result *result, moonlet_error *error) {
  id_list own = {0};
  batch_part part = {.status = gather(run, &own, error)};
  if (gathers_shares(run)) {
    part.whole = next_count(run);
    part.offset = share_of_batch(part.whole).begin;
  }
  TRY(model_train_part(run->model, own.count ? &run->batch : NULL, part,
                       own.count ? own.ids - part.offset : NULL, result, error));
  record_schema(run);
  return MOONLET_OK;
}

static moonlet_status evaluate_next(moonlet_run *run, batch_result *result, moonlet_error *error) {
  id_list own;
  TRY(gather(run, &own, error));
  moonlet_status status =
      model_evaluate_batch(run->model, &run->batch, run->wanted.metrics, own.ids, result, error);
  if (model_halve_evaluation(run->model, status, &own.count)) {
    run->most_evaluated = own.count;
    return evaluate_next(run, result, error);
  }
  TRY(status);
  return run->wanted.metrics ? add_metrics(run, result, own.ids, error) : MOONLET_OK;
}

moonlet_status moonlet_run_next(moonlet_run *run, moonlet_progress *progress,
                                moonlet_error *error) {
  moonlet_progress *p = &run->progress;
  if (p->samples == p->sample_count)
    return invalid(error, "the pass over the data has ended");
  batch_result result;
  moonlet_status status =
      (run->mode == MOONLET_TRAIN ? train_next : evaluate_next)(run, &result, error);
  if (status == MOONLET_OK) {
    add_loss(run, &result);
    p->batches++;
    p->samples += next_count(run);
  }
  if (run->pooled && (status != MOONLET_OK || p->samples == p->sample_count))
    status = run_pool_results(run, status, error);
  TRY(status);
  *progress = *p;
  if (run->mode == MOONLET_TRAIN && p->samples == p->sample_count) {
    TRY(moonlet_model_flush(run->model, error));
    run->model->epochs++;
  }
  return MOONLET_OK;
}

moonlet_metrics moonlet_run_metrics(const moonlet_run *run, int output) {
  bool exists = output >= 0 && output < MOONLET_MAX_FIELDS;
  return metrics_of(exists ? &run->metrics[output] : &(metric_totals){0});
}
