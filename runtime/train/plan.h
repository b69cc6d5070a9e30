/* A model's graph, compiled for one purpose and one set of sizes. */
#ifndef TRAIN_PLAN_H
#define TRAIN_PLAN_H

#include "exec/program.h"
#include "train/model.h"

typedef enum {
  PLAN_PREDICT,
  PLAN_EVALUATE,
  PLAN_UPDATE,      /* a whole step: each weight is updated as soon as its gradient is ready */
  PLAN_GATHER_MEAN, /* gathers the gradient of the loss, as one group */
  PLAN_GATHER_SUMS, /* gathers that of each loss's sum, to be divided after several batches */
  PLAN_APPLY,       /* updates from gradients: its inputs, one for each weight */
} plan_purpose;

enum { MAX_PLAN_FIELDS = 2 * MOONLET_MAX_FIELDS + 1, USUAL_LABELS = -1 };

typedef struct {
  moonlet_dtype dtype;
  moonlet_shape shape;
} field_type;

typedef struct {
  plan_purpose purpose;
  int input_count;
  int label_count; /* USUAL_LABELS: plan_new fills in what the losses usually take */
  bool weighted;
  field_type fields[MAX_PLAN_FIELDS]; /* inputs, labels, then the samples' weights */
} plan_key;

static inline int key_field_count(const plan_key *key) {
  return key->input_count + key->label_count + key->weighted;
}

typedef struct {
  parameter *target;
  int result;
  float keep, take;
} plan_effect;

/* The program's results are each loss's sum and count, then any outputs, then the effects'. */
typedef struct {
  plan_key key;
  program *program;
  int loss_count;
  LIST(plan_effect) effects;
  bool mixes_samples;
} plan;

moonlet_status plan_new(moonlet_model *model, const plan_key *key, plan **made,
                        moonlet_error *error);
void plan_free(plan *p);

static inline const operand *plan_output(const plan *p, int index) {
  return &p->program->results[2 * p->loss_count + index];
}

/* The few plans that a model ran last, and the arena that they share. */
typedef struct plan_cache plan_cache;

/* Lent until the next call. */
moonlet_status model_plan_for(moonlet_model *model, const plan_key *key, plan **found,
                              moonlet_error *error);
/* Points a plan at the model's arena, which grows if it must, and at `inputs`. */
moonlet_status model_bind(moonlet_model *model, plan *p, void *const *inputs, moonlet_error *error);
void plan_cache_free(plan_cache *cache);
int64_t plan_cache_arena_bytes(const plan_cache *cache);

/* How this model's steps are planned. */
plan_purpose model_step_purpose(const moonlet_model *model);
/* The key of its usual run: a full batch of the longest samples. */
moonlet_status model_usual_key(const moonlet_model *model, plan_key *key, moonlet_error *error);

#endif
