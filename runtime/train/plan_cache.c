#include "train/plan.h"

#include "base/pages.h"
#include "kernels/counter_random.h"
#include "kernels/threads.h"

enum { CACHED_PLANS = 8 };

struct plan_cache {
  plan *plans[CACHED_PLANS]; /* the most recent first */
  uint64_t circumstances;
  void *arena;
  int64_t arena_bytes;
};

/* A digest of what plans depend on and can change without a new compile. */
static uint64_t circumstances(const moonlet_model *model) {
  int moments = model->optimizer ? optimizer_moment_count(model->optimizer) : 0;
  uint64_t digest = random_at((uint64_t)threads_count(), (uint64_t)moments);
  for (int i = 0; i < model->graph->weights.count; i++)
    digest = random_at(digest, model->graph->weights.items[i].parameter->frozen);
  return digest;
}

static void drop_plans(plan_cache *cache) {
  for (int i = 0; i < CACHED_PLANS; i++) {
    plan_free(cache->plans[i]);
    cache->plans[i] = NULL;
  }
}

static bool same_key(const plan_key *made, const plan_key *wanted) {
  if (made->purpose != wanted->purpose || made->label_count != wanted->label_count ||
      made->weighted != wanted->weighted)
    return false;
  for (int i = 0; i < key_field_count(made); i++)
    if (made->fields[i].dtype != wanted->fields[i].dtype ||
        !moonlet_shape_equal(&made->fields[i].shape, &wanted->fields[i].shape))
      return false;
  return true;
}

moonlet_status model_plan_for(moonlet_model *model, const plan_key *key, plan **found,
                              moonlet_error *error) {
  if (!model->plans && !(model->plans = calloc(1, sizeof *model->plans)))
    return out_of_memory(error);
  plan_cache *cache = model->plans;
  uint64_t present = circumstances(model);
  if (cache->circumstances != present)
    drop_plans(cache);
  cache->circumstances = present;

  int at = 0;
  while (at < CACHED_PLANS && !(cache->plans[at] && same_key(&cache->plans[at]->key, key)))
    at++;
  if (at < CACHED_PLANS) {
    *found = cache->plans[at];
  } else {
    TRY(plan_new(model, key, found, error));
    plan_free(cache->plans[--at]);
  }
  memmove(cache->plans + 1, cache->plans, (size_t)at * sizeof(plan *));
  cache->plans[0] = *found;
  return MOONLET_OK;
}

static void free_arena(plan_cache *cache) {
  pages_free(cache->arena, cache->arena_bytes);
  cache->arena = NULL;
  cache->arena_bytes = 0;
}

moonlet_status model_bind(moonlet_model *model, plan *p, void *const *inputs,
                          moonlet_error *error) {
  plan_cache *cache = model->plans;
  int64_t needed = p->program->pool.arena;
  if (!cache->arena || needed > cache->arena_bytes) {
    free_arena(cache);
    TRY(pages_new(needed, &cache->arena, error));
    cache->arena_bytes = needed;
  }
  for (int i = 0; i < p->effects.count; i++)
    TRY(parameter_load(p->effects.items[i].target, error));
  return program_bind(p->program, cache->arena, inputs, error);
}

void plan_cache_free(plan_cache *cache) {
  if (!cache)
    return;
  drop_plans(cache);
  free_arena(cache);
  free(cache);
}

int64_t plan_cache_arena_bytes(const plan_cache *cache) {
  return cache ? cache->arena_bytes : 0;
}
