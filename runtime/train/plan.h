/* A model's graph, compiled for one purpose and one set of sizes. */
#ifndef TRAIN_PLAN_H
#define TRAIN_PLAN_H

#include "exec/program.h"
#include "train/model.h"

typedef enum {
  PLAN_PREDICT,
  PLAN_EVALUATE,
  PLAN_LOSS,        /* the same without the outputs, which then need never exist */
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
  bool weighted, has_usual_labels;
  bool shares_batch;                  /* other ranks have the rest of its samples */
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
  const parameter *unshared_statistic; /* one that it would learn from its share of a batch */
  bool mixes_samples;                  /* so its batch cannot be run in pieces */
  bool economizes;                     /* it spends time to save memory */
  bool only_for_sizing;                /* it holds the work of two plans */
  int64_t room;                        /* that it was given, under a budget */
  double seconds;                      /* an estimate */
} plan;

/* It may pass the budget, if it has to. With `sizing` it may also count on parameters being sent
 * away: those of its transfers that are not away yet. */
moonlet_status plan_new(moonlet_model *model, const plan_key *key, bool sizing, plan **made,
                        moonlet_error *error);
void plan_free(plan *p);

static inline const operand *plan_output(const plan *p, int index) {
  return &p->program->results[2 * p->loss_count + index];
}

/* How this model's steps are planned. */
plan_purpose model_step_purpose(const moonlet_model *model);
/* The key of its usual run: a full piece of a batch of the longest samples. */
moonlet_status model_usual_key(const moonlet_model *model, plan_key *key, moonlet_error *error);

#endif
