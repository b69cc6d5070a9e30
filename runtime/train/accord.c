#include "train/accord.h"

#include "kernels/counter_random.h"
#include "train/plan_cache.h"

#include <xxhash.h>

enum { MARK_MODEL, MARK_SETTINGS, MARK_PROGRESS, MARK_DATA };
enum { UNSETTLED, SAMPLES, UNAVERAGED };

static uint64_t mix_text(uint64_t digest, const char *text) {
  return XXH3_64bits_withSeed(text, strlen(text), digest);
}

static uint64_t mix_number(uint64_t digest, double number) {
  return XXH3_64bits_withSeed(&number, sizeof number, digest);
}

static uint64_t mix_options(uint64_t digest, const option_spec *spec, const void *settings) {
  for (double list[OPTION_LIST_SIZE]; spec && spec->name; spec++) {
    moonlet_option value = options_get(spec, settings, list);
    digest = mix_text(mix_number(digest, value.number), value.text ? value.text : "");
    digest = XXH3_64bits_withSeed(list, value.count * sizeof *list, digest);
  }
  return digest;
}

static uint64_t mix_tensor(uint64_t digest, const moonlet_tensor *t) {
  return t && moonlet_tensor_is_contiguous(t)
             ? XXH3_64bits_withSeed(moonlet_tensor_data(t), moonlet_tensor_bytes(t), digest)
             : digest;
}

static uint64_t mix_graph(uint64_t digest, const graph *g) {
  for (int at = 0; at < g->nodes.count; at++) {
    const node *n = g->nodes.items[at];
    digest = mix_text(mix_text(digest, n->op->name), OPERAND_TEXT(&n->out->type));
    digest = mix_tensor(mix_options(digest, n->op->options, n->settings), n->tensor);
    for (int i = 0; i < n->input_count; i++)
      if (n->in[i])
        digest = mix_number(digest, pointer_map_get(&g->node_positions, n->in[i]->node));
  }
  return digest;
}

static uint64_t mix_loss(uint64_t digest, const moonlet_loss *loss) {
  digest = mix_tensor(mix_number(digest, loss->weight), loss->class_weights);
  if (loss->custom)
    return mix_graph(digest, loss->custom);
  const moonlet_kind *about = &loss->kind->about;
  return mix_options(mix_text(digest, about->name), about->options, loss->settings);
}

static uint64_t digest_model(const moonlet_model *model) {
  const graph *g = model->graph;
  uint64_t digest = mix_graph(0, g);
  for (int i = 0; i < g->weights.count; i++) {
    const parameter *p = g->weights.items[i].parameter;
    digest = random_at(digest, 4U * p->dtype + 2U * p->frozen + model_trains(model, i));
  }
  for (int i = 0; i < model->loss_count; i++)
    digest = model->losses[i] ? mix_loss(digest, model->losses[i]) : digest;
  return digest;
}

/* The budget may differ, but not what it decides of the gradients' groups. */
static uint64_t digest_settings(const moonlet_model *model) {
  const compile_settings *s = &model->settings;
  const moonlet_optimizer *optimizer = model->optimizer;
  int64_t numbers[] = {s->batch, s->accumulate, s->average_every,
                       model_splits(model) ? model_group_count(model) : 0};
  uint64_t digest = mix_number(XXH3_64bits(numbers, sizeof numbers), s->clip_norm);
  if (!optimizer || model_federates(model))
    return digest;
  const moonlet_kind *kind = optimizer->kind;
  return mix_options(mix_text(digest, kind->name), kind->options, &optimizer->settings);
}

/* Never 0, which is the stamp of a model that has met no one. */
static uint64_t stamp_of_weights(const moonlet_model *model) {
  uint64_t edits = 1;
  for (int i = 0; i < model->graph->weights.count; i++)
    edits += model->graph->weights.items[i].parameter->edits;
  return edits;
}

void model_keep_accord(moonlet_model *model) {
  model->joint.settled_at = stamp_of_weights(model);
}

/* Frozen weights may be huge and in a file, and their start is enough to tell two models apart. */
static moonlet_status mix_values(parameter *p, uint64_t *digest, moonlet_error *error) {
  enum { START = 4096 };
  size_t bytes = (size_t)(p->frozen ? min64(parameter_bytes(p), START) : parameter_bytes(p));
  if (parameter_is_in_file(p)) {
    uint8_t start[START];
    TRY(input_file_read(&p->source->file->input, p->entry->begin, start, (int64_t)bytes, error));
    *digest = XXH3_64bits_withSeed(start, bytes, *digest);
    return MOONLET_OK;
  }
  moonlet_tensor view;
  TRY(parameter_open(p, PARAMETER_READ, &view, error));
  *digest = XXH3_64bits_withSeed(view.base, bytes, *digest);
  return parameter_close(p, PARAMETER_READ, error);
}

/* `dissenter` gets a rank on which these weights are not as on rank 0, or 0. */
static moonlet_status compare_weights(const graph_weight *weights, int count, int *dissenter,
                                      moonlet_error *error) {
  ballot own = {MEET_WEIGHTS};
  const ballot *all;
  for (int i = 0; i < count && own.status == MOONLET_OK; i++)
    own.status = mix_values(weights[i].parameter, own.marks, error);
  TRY(ranks_meet(&own, &all, error));
  *dissenter = ballots_dissenter(all, 0);
  return MOONLET_OK;
}

static moonlet_status settle_weight(const graph_weight *weight, moonlet_error *error) {
  parameter *p = weight->parameter;
  int dissenter;
  TRY(compare_weights(weight, 1, &dissenter, error));
  if (!dissenter)
    return MOONLET_OK;
  parameter_access access = ranks_self() == 0 ? PARAMETER_READ : PARAMETER_MODIFY;
  moonlet_tensor view = {0};
  moonlet_status opened =
      parameter_is_in_file(p)
          ? invalid(error, "ranks 0 and %d have loaded different values for the frozen '%s'",
                    dissenter, weight->name)
          : parameter_open(p, access, &view, error);
  moonlet_status status = ranks_agree(MEET_WEIGHTS, opened, error);
  if (status == MOONLET_OK)
    ranks_broadcast(view.base, parameter_bytes(p));
  if (opened == MOONLET_OK && parameter_close(p, access, error) != MOONLET_OK)
    status = error->status;
  return ranks_agree(MEET_WEIGHTS, status, error);
}

static moonlet_status settle(moonlet_model *model, moonlet_error *error) {
  const graph *g = model->graph;
  int dissenter;
  ranks_broadcast(&model->seed, sizeof model->seed);
  model_make_room(model);
  TRY(compare_weights(g->weights.items, g->weights.count, &dissenter, error));
  for (int i = 0; dissenter && i < g->weights.count; i++)
    TRY(settle_weight(&g->weights.items[i], error));
  model_keep_accord(model);
  return MOONLET_OK;
}

static ballot ballot_of(moonlet_model *model, proposal own) {
  ballot b = {own.topic, own.status};
  if (own.status != MOONLET_OK)
    return b;
  if (!model->plans->digest)
    model->plans->digest = digest_model(model);
  b.marks[MARK_MODEL] = model->plans->digest;
  b.marks[MARK_SETTINGS] = mix_number(digest_settings(model), (float)own.rate);
  b.marks[MARK_PROGRESS] = random_at((uint64_t)model->steps, (uint64_t)model->epochs);
  b.marks[MARK_DATA] = own.data;
  b.numbers[UNSETTLED] = model->joint.settled_at != stamp_of_weights(model);
  b.numbers[SAMPLES] = (double)own.samples;
  b.numbers[UNAVERAGED] = (double)model->joint.unaveraged_samples;
  return b;
}

static const char *const differences[] = {
    [MARK_MODEL] = "models: the layers, the losses or the frozen weights differ",
    [MARK_SETTINGS] = "settings for compile or the optimizer",
    [MARK_PROGRESS] = "numbers of steps behind them"};

moonlet_status model_reach_accord(moonlet_model *model, proposal own, accord *reached,
                                  moonlet_error *error) {
  ballot cast = ballot_of(model, own);
  const ballot *all;
  bool evaluates = own.topic == MEET_EVALUATION;
  *reached = (accord){.alone = true};
  TRY(ranks_meet(&cast, &all, error));
  if (!all || (evaluates && !model_federates(model) && ballots_dissenter(all, MARK_DATA)))
    return MOONLET_OK;
  for (int mark = 0; mark < MARK_DATA; mark++)
    if (ballots_dissenter(all, mark))
      return evaluates ? MOONLET_OK
                       : invalid(error, "ranks 0 and %d have different %s",
                                 ballots_dissenter(all, mark), differences[mark]);
  bool apart = ballots_most(all, UNAVERAGED) > 0; /* each has weights of its own for now */
  *reached =
      (accord){evaluates && apart, !ballots_dissenter(all, MARK_DATA),
               !apart && ballots_most(all, UNSETTLED) > 0, (int64_t)ballots_most(all, SAMPLES)};
  return reached->settled ? settle(model, error) : MOONLET_OK;
}
