#ifndef TRAIN_MODEL_H
#define TRAIN_MODEL_H

#include "base/file.h"
#include "graph/graph.h"
#include "layers/loss.h"
#include "moonlet/data.h"
#include "train/optimizer.h"

#include <stdatomic.h>

/* Filled through moonlet_compile_options(). */
typedef struct {
  int64_t batch, max_length, accumulate, average_every;
  double clip_norm;
  int64_t memory;
  char swap[PATH_MAX];
  int precision; /* a moonlet_dtype */
  bool reuse, soft_labels;
} compile_settings;

struct moonlet_model {
  char name[OPTION_TEXT_SIZE];
  graph *graph;
  uint64_t seed;
  int64_t steps;          /* taken so far; with `seed`, it decides dropout */
  int64_t epochs;         /* finished so far; with `seed`, it decides the order of samples */
  bool half_updated;      /* a step failed after its first update */
  moonlet_schema *schema; /* of the data that trained it; may be NULL */

  bool separable;               /* for inference, a batch can be run in pieces */
  int64_t largest_sample_bytes; /* of any value in the graph */

  bool compiled;
  compile_settings settings;
  moonlet_loss *losses[MOONLET_MAX_FIELDS]; /* as moonlet_compilation has them */
  int loss_count;
  moonlet_optimizer *optimizer;
  bool *train; /* for each weight */

  struct {
    uint64_t settled_at;        /* a stamp of the weights, when the ranks last had the same */
    uint64_t known_data[2];     /* by moonlet_run_mode: data that they have compared */
    int64_t unaveraged_samples; /* that it has trained on since the last average */
    int64_t gradient_samples;   /* of the last call of `gradients` */
  } joint;

  int64_t share; /* the most samples of a batch that one rank takes */
  int64_t piece; /* the samples that run at once: fewer than a share, if the budget needs it */
  struct accumulation *accumulation; /* gradients gathered for the next update */
  struct plan_cache *plans;
  struct best_weights *best; /* NULL unless they are reserved */
  int64_t least_memory;      /* see moonlet_model_least_memory */

  /* Other threads may touch these at any time, so a compile's draft leaves them out. */
  references references;
  atomic_bool cancelled; /* and no call has yet failed for it */
};

/* NOT_FOUND if there is none. */
int model_find_weight(const moonlet_model *model, const char *name);
/* The same, but it fails unless there is one, of that shape. */
moonlet_status model_match_weight(const moonlet_model *model, const char *name,
                                  const moonlet_shape *shape, int *index, moonlet_error *error);
/* PyTorch's batch norm keeps this count, which nothing here needs. */
bool is_batch_counter(const char *name);
/* Whether its steps update that weight from a gradient. */
bool model_trains(const moonlet_model *model, int index);
/* Whether they write a statistic: `train` has to name it, or another weight of its layer. */
bool model_records(const moonlet_model *model, const parameter *statistic);

/* Fails, once, if the model has been cancelled. */
moonlet_status model_heed_cancel(moonlet_model *model, moonlet_error *error);

/* Compiles with settings that are already parsed; compilation->options is not read. */
moonlet_status model_recompile(moonlet_model *model, const moonlet_compilation *compilation,
                               const compile_settings *settings, moonlet_error *error);
/* Before parameters are opened: frees the arena, if they come from files and need its room. */
void model_make_room(moonlet_model *model);
/* Before copies are made that no plan counts: under a budget, they get the arena's room. */
void model_lend_arena(moonlet_model *model);
void model_release_compilation(moonlet_model *model);
/* The loss that starts at this output, or NULL. */
const moonlet_loss *model_loss_of_output(const moonlet_model *model, int output);
int model_label_count(const moonlet_model *model);
/* Whether one of its layers adds a term to the loss. */
bool model_adds_loss(const moonlet_model *model);
/* The means that its loss is the sum of: one for each loss, then one for all added terms. */
int model_loss_part_count(const moonlet_model *model);
/* For builder.emit_moment. */
value *model_emit_moment(builder *b, parameter *weight, int index);
bool model_clips_gradients(const moonlet_model *model);
/* Of its accumulation. */
int model_group_count(const moonlet_model *model);
/* The index in a batch of the one label that an output is compared with, or NOT_FOUND. */
int model_label_of_output(const moonlet_model *model, int output);
/* Steps whose gradients have been gathered but not yet applied. */
int64_t model_pending_steps(const moonlet_model *model);

typedef struct {
  /* The loss over several batches is the sum over i of (total of sums[i]) / (total of counts[i]).
   */
  int loss_count;
  double sums[MOONLET_MAX_FIELDS], counts[MOONLET_MAX_FIELDS];
  double loss;
  /* From model_evaluate_batch: contiguous stack views, good until the model next runs. */
  moonlet_tensor outputs[MOONLET_MAX_FIELDS];
} batch_result;

/* Sets its `loss` from its sums and counts. */
void batch_result_total(batch_result *result);

/* Where a rank's tensors lie in a batch that it has only a part of. */
typedef struct {
  int64_t offset, whole; /* `whole` is 0 if it has all of the batch */
  moonlet_status status; /* of gathering them, which the other ranks have to hear of */
} batch_part;

/* `sample_ids` numbers the whole batch's samples from 0 for error messages, and may be NULL.
 * A NULL batch is a step for which a federated rank has no data left. */
moonlet_status model_train_part(moonlet_model *model, const moonlet_batch *batch, batch_part part,
                                const int64_t *sample_ids, batch_result *result,
                                moonlet_error *error);
/* In inference mode. A model without losses ignores the labels. */
moonlet_status model_evaluate_batch(moonlet_model *model, const moonlet_batch *batch,
                                    bool gives_outputs, const int64_t *sample_ids,
                                    batch_result *result, moonlet_error *error);
/* Outputs can take more of a budget than a training step does. After an evaluation of `*samples`
 * has failed, this gives whether to try again, with the smaller number that it sets. */
bool model_halve_evaluation(const moonlet_model *model, moonlet_status status, int64_t *samples);

/* How many of that many samples to predict at once. */
int64_t model_chunk_size(const moonlet_model *model, int64_t samples);
/* Copies a chunk's output to its place in the whole, which the first chunk makes. */
moonlet_status model_store_chunk(const moonlet_tensor *chunk, int64_t first, int64_t count,
                                 int64_t samples, moonlet_tensor **whole, moonlet_error *error);

#endif
