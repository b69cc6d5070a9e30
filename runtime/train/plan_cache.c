#include "train/plan_cache.h"

#include "base/pages.h"
#include "kernels/counter_random.h"
#include "kernels/threads.h"
#include "train/best.h"
#include "train/room.h"
#include "train/splitting.h"

static void digest_parameter(parameter *p, void *context) {
  uint64_t *digest = context;
  if (p->role == PARAMETER_MOMENT && !p->away) /* moments come into being with plans */
    return;
  *digest = random_at(*digest, (uintptr_t)p + p->frozen + 2U * p->away + 4U * (p->away && p->swap));
  if (p->frozen)
    *digest = random_at(*digest, (uint64_t)p->group * MOONLET_DTYPE_COUNT + p->dtype);
}

/* A digest of what plans depend on and can change without a new compile. */
static uint64_t circumstances(const moonlet_model *model) {
  int moments = model->optimizer ? optimizer_moment_count(model->optimizer) : 0;
  uint64_t digest = random_at((uint64_t)threads_count(), (uint64_t)moments);
  if (model->settings.memory)
    digest = random_at(digest, (uint64_t)model_best_bytes(model));
  model_each_parameter(model, digest_parameter, &digest);
  return digest;
}

static void free_arena(plan_cache *cache) {
  mover_cancel(cache->mover);
  pages_free(cache->arena, cache->arena_bytes);
  cache->arena = NULL;
  cache->arena_bytes = 0;
}

static void drop_plans(plan_cache *cache) {
  free_arena(cache);
  held_effects_drop(&cache->held);
  for (int i = 0; i < CACHED_PLANS; i++) {
    plan_free(cache->plans[i]);
    cache->plans[i] = NULL;
  }
}

static moonlet_status open_swap(const char *folder, swap_file **file, moonlet_error *error) {
  return *folder && !*file ? swap_open(folder, file, error) : MOONLET_OK;
}

static void divide_batch(moonlet_model *model) {
  plan_cache *cache = model->plans;
  cache->digest = 0;
  cache->splits_exactly = ranks_count() > 1 && !model_check_splitting(model, &(moonlet_error){0});
  bool shared = cache->splits_exactly && model->optimizer && model_splits(model);
  model->piece = model->share = ceil_div(model->settings.batch, shared ? ranks_count() : 1);
}

bool model_plans_hold(const moonlet_model *model) {
  return model->plans && model->plans->circumstances == circumstances(model);
}

moonlet_status model_refresh(moonlet_model *model, moonlet_error *error) {
  if (!model->plans && !(model->plans = calloc(1, sizeof *model->plans)))
    return out_of_memory(error);
  plan_cache *cache = model->plans;
  if (model_plans_hold(model))
    return MOONLET_OK;
  drop_plans(cache);
  cache->circumstances = 0;
  divide_batch(model);
  TRY(open_swap(model->settings.swap, &cache->parameter_swap, error));
  TRY(open_swap(model->settings.swap, &cache->value_swap, error));
  if (model->settings.memory)
    TRY(model_meet_budget(model, &cache->plans[0], error));
  cache->circumstances = circumstances(model);
  return MOONLET_OK;
}

static bool same_key(const plan_key *made, const plan_key *wanted) {
  bool usual = wanted->label_count == USUAL_LABELS;
  if (made->purpose != wanted->purpose || made->weighted != wanted->weighted ||
      made->shares_batch != wanted->shares_batch)
    return false;
  if (usual ? !made->has_usual_labels : made->label_count != wanted->label_count)
    return false;
  for (int i = 0; i < (usual ? made->input_count : key_field_count(made)); i++)
    if (made->fields[i].dtype != wanted->fields[i].dtype ||
        !moonlet_shape_equal(&made->fields[i].shape, &wanted->fields[i].shape))
      return false;
  return true;
}

static moonlet_status make_plan(moonlet_model *model, const plan_key *key, plan **made,
                                moonlet_error *error) {
  TRY(plan_new(model, key, false, made, error));
  moonlet_status status = model_check_room(model, *made, error);
  if (status != MOONLET_OK)
    plan_free(*made);
  return status;
}

/* Plans take about a KiB for each step, and making one takes twice that for a while. Under a budget
 * only so many fit in the process's allowance, and a large one is not made beside a full arena. */
static void make_room_to_plan(plan_cache *cache) {
  enum { MOST_STEPS = 2000 };
  int kept = 0;
  for (int at = 0, steps = 0; at < CACHED_PLANS && cache->plans[at]; at++) {
    plan *p = cache->plans[at];
    cache->plans[at] = NULL;
    if (steps + p->program->step_count <= MOST_STEPS) {
      steps += p->program->step_count;
      cache->plans[kept++] = p;
    } else {
      if (p->program->step_count > MOST_STEPS)
        free_arena(cache);
      plan_free(p);
    }
  }
}

moonlet_status model_plan_for(moonlet_model *model, const plan_key *key, plan **found,
                              moonlet_error *error) {
  plan_cache *cache = model->plans;
  mover_cancel(cache->mover);
  int at = 0;
  while (at < CACHED_PLANS && !(cache->plans[at] && same_key(&cache->plans[at]->key, key)))
    at++;
  if (at < CACHED_PLANS) {
    *found = cache->plans[at];
  } else {
    if (model->settings.memory)
      make_room_to_plan(cache);
    TRY(make_plan(model, key, found, error));
    plan_free(cache->plans[--at]);
  }
  memmove(cache->plans + 1, cache->plans, (size_t)at * sizeof(plan *));
  cache->plans[0] = *found;
  return MOONLET_OK;
}

moonlet_status model_usual_plan(moonlet_model *model, plan **usual, moonlet_error *error) {
  plan_key key;
  TRY(model_refresh(model, error));
  TRY(model_usual_key(model, &key, error));
  return model_plan_for(model, &key, usual, error);
}

static moonlet_status bind_files(plan_cache *cache, program *p, moonlet_error *error) {
  if (!cache->mover)
    TRY(mover_new(&cache->mover, error));
  if (p->swap_bytes)
    TRY(swap_grow(cache->value_swap, p->swap_bytes, error));
  return program_bind_files(p, cache->mover, cache->value_swap, error);
}

moonlet_status model_bind(moonlet_model *model, plan *p, void *const *inputs,
                          moonlet_error *error) {
  plan_cache *cache = model->plans;
  int64_t needed = round_up(p->program->pool.arena, SWAP_BLOCK);
  if (!cache->arena || needed > cache->arena_bytes) {
    free_arena(cache);
    if (model->settings.memory)
      pages_trim_heap();
    TRY(pages_new(needed, &cache->arena, error));
    pages_touch(cache->arena, needed);
    cache->arena_bytes = needed;
  }
  for (int i = 0; i < p->effects.count; i++)
    TRY(parameter_load(p->effects.items[i].target, error));
  TRY(program_bind(p->program, cache->arena, inputs, error));
  return p->program->transfers.count ? bind_files(cache, p->program, error) : MOONLET_OK;
}

void moonlet_model_rest(moonlet_model *model) {
  if (model->plans)
    free_arena(model->plans);
}

void model_make_room(moonlet_model *model) {
  if (model->plans && model->plans->mover)
    free_arena(model->plans);
}

void model_lend_arena(moonlet_model *model) {
  if (model->settings.memory)
    moonlet_model_rest(model);
}

void plan_cache_free(plan_cache *cache) {
  if (!cache)
    return;
  drop_plans(cache);
  mover_free(cache->mover);
  swap_release(cache->parameter_swap);
  swap_release(cache->value_swap);
  free(cache);
}
