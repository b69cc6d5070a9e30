#include "train/room.h"

#include "kernels/threads.h"
#include "train/best.h"
#include "train/splitting.h"
#include "train/summation.h"

#include <math.h>

/* A plan for other sizes may pass the arena's room by this much, out of the process's allowance,
 * before it fails a run that is under way. */
enum { TOLERANCE = 2 << 20 };
/* What the graph and a training plan take for each of the graph's ops. The process's allowance
 * covers a small graph, and the budget has to cover the rest. */
enum { RECORD_BYTES = 8 << 10, NODES_IN_THE_ALLOWANCE = 700 };

static optimizer_slot *slot_of(const moonlet_model *model, const parameter *weight) {
  return model->optimizer ? optimizer_find_slot(model->optimizer, weight) : NULL;
}

void model_each_parameter(const moonlet_model *model, void (*visit)(parameter *p, void *context),
                          void *context) {
  for (int i = 0; i < model->graph->weights.count; i++) {
    parameter *weight = model->graph->weights.items[i].parameter;
    const optimizer_slot *slot = slot_of(model, weight);
    visit(weight, context);
    for (int m = 0; slot && m < MAX_MOMENTS && slot->moments[m]; m++)
      visit(slot->moments[m], context);
  }
}

static bool is_away(const parameter *p, const pointer_map *leaving) {
  return p && (p->away || (leaving && pointer_map_get(leaving, p) != NOT_FOUND));
}

footprint model_footprint(const moonlet_model *model, const plan_key *key,
                          const pointer_map *leaving) {
  const graph *g = model->graph;
  int moments = model->optimizer ? optimizer_moment_count(model->optimizer) : 0;
  int sums =
      model->optimizer && model_step_purpose(model) != PLAN_UPDATE ? model_group_count(model) : 0;
  footprint f = {0};
  int64_t gradients = 0;
  for (int i = 0; i < g->weights.count; i++) {
    const parameter *weight = g->weights.items[i].parameter;
    const optimizer_slot *slot = slot_of(model, weight);
    int64_t bytes = parameter_bytes(weight);
    bool trained = model_trains(model, i);
    *(is_away(weight, leaving) ? &f.away : &f.weights) += bytes;
    gradients += trained ? sums * bytes : 0;
    for (int m = 0; m < MAX_MOMENTS; m++) {
      const parameter *moment = slot ? slot->moments[m] : NULL;
      /* A weight that has been frozen keeps the moments that it had. */
      if (trained ? m < moments : moment && (moment->data || moment->away))
        *(is_away(moment, leaving) ? &f.away : &f.optimizer) +=
            moment ? parameter_bytes(moment) : bytes;
    }
  }
  f.optimizer += model_best_bytes(model);
  f.optimizer += gradients + (model_splits(model) ? summation_bytes(gradients) : 0);
  for (int i = 0; i < g->states.count; i++)
    f.weights += parameter_bytes(g->states.items[i].parameter);
  for (int i = 0; i < g->nodes.count; i++)
    f.weights += g->nodes.items[i]->tensor ? operand_bytes(&g->nodes.items[i]->out->type) : 0;
  if (model->settings.memory)
    f.weights += (int64_t)RECORD_BYTES * max64(0, g->nodes.count - NODES_IN_THE_ALLOWANCE);
  for (int i = 0; i < key_field_count(key); i++) {
    moonlet_shape whole = key->fields[i].shape;
    whole.dims[0] = model->settings.batch;
    f.batch += moonlet_shape_count(&whole) * (int64_t)moonlet_dtype_size(key->fields[i].dtype);
  }
  return f;
}

typedef struct {
  int64_t piece, bytes, arena;
  double seconds;
} outcome;

/* One way to run the usual step. */
typedef struct {
  plan *plan;
  outcome outcome;
  pointer_map leaving; /* the parameters that it would send away, and whether it writes them */
} candidate;

static void candidate_clear(candidate *c) {
  plan_free(c->plan);
  pointer_map_clear(&c->leaving);
}

/* Whether the program reads only some rows of it, and never needs it whole in memory. */
static bool is_only_paged(const program *p, const program_source *source) {
  for (int i = 0; source->paged && i < p->sources.count; i++)
    if (p->sources.items[i].parameter == source->parameter && !p->sources.items[i].paged)
      return false;
  return source->paged;
}

static moonlet_status try_piece(moonlet_model *model, int64_t piece, candidate *c,
                                moonlet_error *error) {
  plan_key key;
  *c = (candidate){0};
  model->piece = piece;
  TRY(model_usual_key(model, &key, error));
  TRY(plan_new(model, &key, true, &c->plan, error));
  const program *p = c->plan->program;
  for (const plan_transfer *t = p->transfers.items; t < p->transfers.items + p->transfers.count;
       t++)
    if (t->parameter && !t->parameter->away && (t->writes || !is_away(t->parameter, &c->leaving)) &&
        !pointer_map_set(&c->leaving, t->parameter, t->writes))
      return out_of_memory(error);
  for (const program_source *s = p->sources.items; s < p->sources.items + p->sources.count; s++)
    if (is_only_paged(p, s) && !pointer_map_set(&c->leaving, s->parameter, false))
      return out_of_memory(error);
  int64_t beside = footprint_total(model_footprint(model, &c->plan->key, &c->leaving));
  c->outcome = (outcome){piece, beside + p->pool.arena, p->pool.arena,
                         c->plan->seconds * (double)model->share / (double)piece};
  return MOONLET_OK;
}

static bool is_better(const outcome *next, const outcome *best, int64_t budget) {
  return next->bytes <= budget ? best->bytes > budget || next->seconds < best->seconds
                               : next->bytes < best->bytes;
}

/* Tries that size of pieces, and keeps it in `best` if it is better. */
static moonlet_status consider(moonlet_model *model, int64_t piece, candidate *best, outcome *found,
                               moonlet_error *error) {
  candidate next;
  moonlet_status status = try_piece(model, piece, &next, error);
  *found = next.outcome;
  bool better = status == MOONLET_OK && is_better(found, &best->outcome, model->settings.memory);
  candidate_clear(better ? best : &next);
  if (better)
    *best = next;
  return status;
}

/* Going by larger pieces: an arena shrinks with its piece, and by up to a quarter more when kernels
 * change their method. */
static bool is_hopeless(int64_t piece, const outcome *larger, int64_t budget) {
  int64_t arena = larger->arena / larger->piece * piece / 4 * 3;
  return piece > 1 && larger->bytes - larger->arena + arena > budget;
}

/* The batch is cut in 2, 3, 4, 6, 8, 12, ... pieces, until more pieces only make it slower. */
static moonlet_status cut_finer(moonlet_model *model, candidate *best, moonlet_error *error) {
  int64_t batch = model->share, budget = model->settings.memory;
  outcome last = best->outcome;
  for (int64_t pieces = 2; last.piece != 1;
       pieces += pieces < 4 ? 1 : pieces / (pieces % 3 ? 2 : 3)) {
    int64_t piece = ceil_div(batch, pieces);
    if (piece == last.piece || is_hopeless(piece, &last, budget))
      continue;
    TRY(consider(model, piece, best, &last, error));
    if (last.bytes <= budget && (best->outcome.piece != piece || !best->plan->economizes))
      break;
  }
  return MOONLET_OK;
}

static moonlet_status find_best(moonlet_model *model, candidate *best, moonlet_error *error) {
  int64_t budget = model->settings.memory;
  TRY(try_piece(model, model->share, best, error));
  if (model->share == 1 || best->plan->mixes_samples)
    return MOONLET_OK;
  if (best->outcome.bytes <= budget)
    return best->plan->economizes ? cut_finer(model, best, error) : MOONLET_OK;
  /* A search that fails is the slowest kind. If single samples do not fit, no size between is
   * tried. */
  candidate single;
  moonlet_status status = try_piece(model, 1, &single, error);
  bool fits = status == MOONLET_OK && single.outcome.bytes <= budget;
  bool better = status == MOONLET_OK && !fits && single.outcome.bytes < best->outcome.bytes;
  candidate_clear(better ? best : &single);
  if (better)
    *best = single;
  return fits ? cut_finer(model, best, error) : status;
}

/* Rounded up as it will be printed, so that the text can be given as a budget. */
static int64_t printable(int64_t bytes) {
  double tenth = 0.1;
  while ((double)bytes >= tenth * 10 * 1024)
    tenth *= 1024;
  return bytes < 1024 ? bytes : (int64_t)ceil(ceil((double)bytes / tenth) * tenth);
}

static const char *fullest_layer(const moonlet_model *model, const program *p) {
  int64_t *live = pool_live_bytes(&p->pool, p->step_count);
  int fullest = 0;
  for (int step = 0; live && step < p->step_count; step++)
    fullest = live[step] > live[fullest] ? step : fullest;
  free(live);
  return graph_layer_name(model->graph, p->steps[fullest].scope);
}

/* Kernels take scratch for each thread. */
static bool threads_take_much(const pool *p) {
  for (const pool_tensor *t = p->tensors.items; t < p->tensors.items + p->tensors.count; t++)
    if (t->role == ROLE_SCRATCH && t->bytes > p->arena / 8)
      return threads_count() > 1;
  return false;
}

static moonlet_status refuse(moonlet_model *model, const candidate *least, moonlet_error *error) {
  const program *p = least->plan->program;
  footprint f = model_footprint(model, &least->plan->key, &least->leaving);
  const char *layer = fullest_layer(model, p);
  /* A byte more, since a size such as 1.1 KiB is read as the whole bytes within it. */
  model->least_memory = printable(least->outcome.bytes + 1);
  error_set(error, MOONLET_NO_MEMORY,
            "the memory budget of %s cannot be met; the smallest that can is %s: weights %s, "
            "optimizer %s, batch %s, arena %s",
            BYTES_TEXT(model->settings.memory), BYTES_TEXT(model->least_memory),
            BYTES_TEXT(f.weights), BYTES_TEXT(f.optimizer), BYTES_TEXT(f.batch),
            BYTES_TEXT(p->pool.arena));
  if (layer)
    error_append(error, " (fullest at '%s')", layer);
  if (!*model->settings.swap)
    error_append(error, "; 'swap' or a smaller batch may lower it");
  if (threads_take_much(&p->pool))
    error_append(error, "; fewer threads than %d may need less scratch", threads_count());
  return MOONLET_NO_MEMORY;
}

/* Under a budget nothing is used through its mapping, where a touch brings in its neighbours. */
static void drop_pages(parameter *p, void *context) {
  (void)context;
  parameter_drop_pages(p);
}

static moonlet_status adopt(moonlet_model *model, candidate *c, moonlet_error *error) {
  plan_cache *cache = model->plans;
  const program *p = c->plan->program;
  if (p->swap_bytes)
    TRY(swap_grow(cache->value_swap, p->swap_bytes, error));
  for (const plan_transfer *t = p->transfers.items; t < p->transfers.items + p->transfers.count;
       t++)
    if (t->parameter && !t->parameter->away) {
      bool stays_in_source = t->parameter->source && !pointer_map_get(&c->leaving, t->parameter);
      TRY(parameter_send_away(t->parameter, stays_in_source ? NULL : cache->parameter_swap, error));
    }
  for (const program_source *s = p->sources.items; s < p->sources.items + p->sources.count; s++)
    if (is_only_paged(p, s))
      TRY(parameter_send_away(s->parameter, NULL, error));
  model_each_parameter(model, drop_pages, NULL);
  footprint f = model_footprint(model, &c->plan->key, NULL);
  cache->room = model->settings.memory - footprint_total(f);
  cache->usual_batch_bytes = f.batch;
  return MOONLET_OK;
}

moonlet_status model_meet_budget(moonlet_model *model, plan **usual, moonlet_error *error) {
  candidate best = {0};
  moonlet_status status = find_best(model, &best, error);
  model->piece = status == MOONLET_OK ? best.outcome.piece : model->share;
  if (status == MOONLET_OK)
    status = best.outcome.bytes <= model->settings.memory ? adopt(model, &best, error)
                                                          : refuse(model, &best, error);
  *usual = status == MOONLET_OK && !best.plan->only_for_sizing ? best.plan : NULL;
  if (*usual)
    best.plan = NULL;
  candidate_clear(&best);
  return status;
}

moonlet_status model_check_room(const moonlet_model *model, const plan *p, moonlet_error *error) {
  int64_t excess = p->program->pool.arena - p->room;
  if (!model->settings.memory || excess <= TOLERANCE)
    return MOONLET_OK;
  return fail(
      error, MOONLET_NO_MEMORY, "this call needs a memory budget of %s, but the model has %s",
      BYTES_TEXT(printable(model->settings.memory + excess)), BYTES_TEXT(model->settings.memory));
}
