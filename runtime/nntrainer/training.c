#include "nntrainer/training.h"

#include "data/dataset.h"
#include "nntrainer/compile.h"
#include "nntrainer/dat.h"
#include "nntrainer/optimizers.h"
#include "train/plan_cache.h"
#include "train/run.h"

#include <inttypes.h>
#include <math.h>

static const char *const mode_names[] = {"training", "validation", "test"};

typedef struct {
  const nn_description *description;
  const nn_network *network;
  nn_progress *progress;
  nn_shuffler *shuffler;
  int64_t batch_size, piece; /* the second for evaluation */
  moonlet_dataset *files[NN_MODES];
  moonlet_batch batch;
  double best_accuracy, best_loss;
} training;

/* One pass over one mode's data. */
typedef struct {
  nn_mode mode;
  int64_t *order; /* of a file's samples */
  bool ended;
  int64_t samples, correct; /* in whole batches */
  double loss;              /* summed over those samples */
} pass;

static float *sample_in(const moonlet_tensor *field, int64_t sample) {
  return (float *)moonlet_tensor_data(field) + sample * field->layout.strides[0];
}

static moonlet_status generate(training *s, pass *p, bool *full, moonlet_error *error) {
  const nn_source *source = &s->description->sources[p->mode];
  int64_t count = 0;
  for (; count < s->batch_size && !p->ended; count++) {
    float *fields[DATASET_MAX_FIELDS];
    for (int i = 0; i < s->batch.input_count + s->batch.label_count; i++)
      fields[i] = sample_in(*batch_field(&s->batch, i), count);
    int result =
        source->generator(fields, fields + s->batch.input_count, &p->ended, source->user_data);
    if (result != 0)
      return invalid(error, "the generator returned %d for sample %" PRId64, result,
                     p->samples + count + 1);
  }
  *full = count == s->batch_size;
  return MOONLET_OK;
}

static moonlet_status next_batch(training *s, pass *p, bool *full, moonlet_error *error) {
  const moonlet_dataset *file = s->files[p->mode];
  if (!file)
    return generate(s, p, full, error);
  if (!(*full = p->samples + s->batch_size <= file->count))
    return MOONLET_OK;
  return dataset_gather(file, p->order + p->samples, s->batch_size, &s->batch, error);
}

static int64_t position_of_largest(const moonlet_tensor *field, int64_t sample) {
  const float *values = sample_in(field, sample);
  int64_t largest = 0;
  for (int64_t i = 1; i < field->layout.strides[0]; i++)
    largest = values[i] > values[largest] ? i : largest;
  return largest;
}

static moonlet_status evaluate_piece(training *s, pass *p, int64_t first, int64_t count,
                                     moonlet_batch *piece, moonlet_error *error) {
  for (int i = 0; i < piece->input_count + piece->label_count; i++) {
    const moonlet_tensor *whole = *batch_field(&s->batch, i);
    layout rows = whole->layout;
    rows.shape.dims[0] = count;
    rows.offset = first * rows.strides[0];
    TRY(tensor_view(whole, &rows, batch_field(piece, i), error));
  }
  batch_result result;
  TRY(model_evaluate_batch(s->network->model, piece, true, NULL, &result, error));
  for (int64_t i = 0; i < count; i++)
    p->correct +=
        position_of_largest(result.outputs, i) == position_of_largest(piece->labels[0], i);
  p->loss += result.loss * (double)count;
  return MOONLET_OK;
}

/* In the pieces that a memory budget has room for. */
static moonlet_status evaluate(training *s, pass *p, moonlet_error *error) {
  for (int64_t first = 0; first < s->batch_size;) {
    moonlet_batch piece = {.input_count = s->batch.input_count,
                           .label_count = s->batch.label_count};
    moonlet_status status =
        evaluate_piece(s, p, first, min64(s->piece, s->batch_size - first), &piece, error);
    batch_clear(&piece);
    if (model_halve_evaluation(s->network->model, status, &s->piece))
      continue;
    TRY(status);
    first += s->piece;
  }
  return MOONLET_OK;
}

static moonlet_status step(training *s, pass *p, moonlet_error *error) {
  double loss;
  TRY(moonlet_model_step(s->network->model, &s->batch, &loss, error));
  p->loss += loss * (double)s->batch_size;
  s->progress->position.iteration++;
  return MOONLET_OK;
}

/* A run that goes on from a file gets the orders of an unbroken one. */
static void shuffle(const training *s, int64_t *order) {
  nn_shuffler *shuffler = s->shuffler;
  int64_t count = s->files[NN_TRAIN]->count;
  while (++shuffler->epochs < s->progress->position.epoch)
    twister_shuffle(&shuffler->stream, NULL, count);
  twister_shuffle(&shuffler->stream, order, count);
}

static moonlet_status choose_order(const training *s, pass *p, moonlet_error *error) {
  int64_t count = s->files[p->mode]->count;
  if (!(p->order = NEW_ARRAY(int64_t, count)))
    return out_of_memory(error);
  for (int64_t i = 0; i < count; i++)
    p->order[i] = i;
  if (p->mode == NN_TRAIN)
    shuffle(s, p->order);
  return MOONLET_OK;
}

static moonlet_status go_by_batches(training *s, pass *p, bool trains, moonlet_error *error) {
  if (s->files[p->mode])
    TRY(choose_order(s, p, error));
  for (bool full;; p->samples += s->batch_size) {
    TRY(next_batch(s, p, &full, error));
    if (!full)
      return MOONLET_OK;
    TRY((trains ? step : evaluate)(s, p, error));
  }
}

/* Through the stepper, which reads ahead. */
static moonlet_status train_on_file(training *s, pass *p, moonlet_error *error) {
  moonlet_dataset *file = s->files[NN_TRAIN];
  if (file->count < s->batch_size)
    return MOONLET_OK;
  moonlet_run *run;
  TRY(moonlet_run_new(
      s->network->model, file, MOONLET_TRAIN,
      MOONLET_OPTIONS(MOONLET_BOOL("shuffle", false), MOONLET_BOOL("drop_last", true)), &run,
      error));
  shuffle(s, run->order);
  moonlet_progress done = {0};
  moonlet_status status = MOONLET_OK;
  while (status == MOONLET_OK && done.samples < run->usable) {
    status = moonlet_run_next(run, &done, error);
    s->progress->position.iteration += status == MOONLET_OK;
  }
  moonlet_run_release(run);
  p->samples = done.samples;
  p->loss = done.mean_loss * (double)done.samples;
  return status;
}

/* NNTrainer lets a model run with every layer frozen, which a step refuses. */
static bool learns(const moonlet_model *model) {
  for (int i = 0; i < moonlet_model_weight_count(model); i++) {
    moonlet_weight_info weight = moonlet_model_weight(model, i);
    if (weight.trained || weight.statistic)
      return true;
  }
  return false;
}

static moonlet_status run_pass(training *s, nn_mode mode, moonlet_error *error) {
  pass p = {mode};
  bool trains = mode == NN_TRAIN && learns(s->network->model);
  moonlet_status status =
      trains && s->files[mode] ? train_on_file(s, &p, error) : go_by_batches(s, &p, trains, error);
  free(p.order);
  if (status != MOONLET_OK)
    return error_within(error, "%s", mode_names[mode]);
  if (!p.samples)
    return fail(error, NN_NOT_READY, "the %s data has fewer samples than one batch of %" PRId64,
                mode_names[mode], s->batch_size);
  s->progress->scores[mode].loss = p.loss / (double)p.samples;
  s->progress->scores[mode].accuracy = 100.0 * (double)p.correct / (double)p.samples;
  return MOONLET_OK;
}

static moonlet_status save(const training *s, const char *setting, moonlet_error *error) {
  const char *path = nn_text(&s->description->settings, setting);
  return path ? nn_bin_write(s->network, path, s->progress->position, true, error) : MOONLET_OK;
}

static moonlet_status validate(training *s, moonlet_error *error) {
  TRY(run_pass(s, NN_VALID, error));
  double accuracy = s->progress->scores[NN_VALID].accuracy;
  double loss = s->progress->scores[NN_VALID].loss;
  if (!isfinite(loss) || accuracy < s->best_accuracy ||
      (accuracy == s->best_accuracy && loss >= s->best_loss))
    return MOONLET_OK;
  s->best_accuracy = accuracy;
  s->best_loss = loss;
  return save(s, "save_best_path", error);
}

static moonlet_status run_epochs(training *s, moonlet_error *error) {
  const nn_source *sources = s->description->sources;
  nn_position *position = &s->progress->position;
  while (position->epoch < nn_int(&s->description->settings, "epochs", 1)) {
    position->epoch++;
    if (run_pass(s, NN_TRAIN, error) != MOONLET_OK)
      return error_within(error, "epoch %" PRIu32, position->epoch--);
    TRY(save(s, "save_path", error));
    if (nn_source_exists(&sources[NN_VALID]))
      TRY(validate(s, error));
  }
  return nn_source_exists(&sources[NN_TEST]) ? run_pass(s, NN_TEST, error) : MOONLET_OK;
}

/* Zeroed, so that a generator that leaves a part out gives no chance values. */
static moonlet_status make_batch(training *s, moonlet_error *error) {
  const nn_network *network = s->network;
  s->batch.input_count = network->input_count;
  s->batch.label_count = network->label_count;
  for (int i = 0; i < network->input_count + network->label_count; i++) {
    moonlet_shape shape = nn_field_shape(network, i, s->batch_size);
    TRY(moonlet_tensor_new(MOONLET_F32, &shape, batch_field(&s->batch, i), error));
    moonlet_tensor_fill(*batch_field(&s->batch, i), 0);
  }
  return MOONLET_OK;
}

static moonlet_status prepare(training *s, moonlet_error *error) {
  const nn_description *description = s->description;
  if (!nn_source_exists(&description->sources[NN_TRAIN]))
    return invalid(error, "the model has no training data");
  if (!s->network->label_count)
    return invalid(error, "the model has no loss: give it the property 'loss' or a loss layer");
  for (int mode = 0; mode < NN_MODES; mode++) {
    const char *path = nn_text(&description->sources[mode].properties, "path");
    if (path)
      TRY(nn_dat_open(s->network, path, &s->files[mode], error));
  }
  TRY(nn_follow_settings(description, s->network, error));
  if (!nn_bool(&description->settings, "continue_train", false)) {
    TRY(nn_optimizer_forget(s->network->model->optimizer, error));
    s->progress->position = (nn_position){0};
  }
  /* The schedule goes on even if the network has been built again. */
  s->network->model->optimizer->updates = s->progress->position.iteration;
  s->piece = s->network->model->piece;
  return make_batch(s, error);
}

/* NNTrainer gives back a run's memory. A small arena stays, since a short run would notice the
 * faults on its pages. */
static void rest(moonlet_model *model) {
  enum { KEPT_BYTES = 32 << 20 };
  if (model->settings.memory || model->plans->arena_bytes > KEPT_BYTES)
    moonlet_model_rest(model);
}

moonlet_status nn_train(const nn_description *description, const nn_network *network,
                        nn_progress *progress, nn_shuffler *shuffler, moonlet_error *error) {
  training s = {description,
                network,
                progress,
                shuffler,
                nn_int(&description->settings, "batch_size", 1),
                .best_accuracy = -1};
  moonlet_status status = prepare(&s, error);
  if (status == MOONLET_OK)
    status = run_epochs(&s, error);
  rest(network->model);
  for (int mode = 0; mode < NN_MODES; mode++)
    moonlet_dataset_release(s.files[mode]);
  batch_clear(&s.batch);
  return status;
}
