/* Models: a graph, its weights, and how it is trained. */
#ifndef MOONLET_MODEL_H
#define MOONLET_MODEL_H

#include "moonlet/layer.h"
#include "moonlet/optimizer.h"

typedef struct moonlet_model moonlet_model;

/* Of inputs, of outputs and of labels. */
enum { MOONLET_MAX_FIELDS = 16 };

/* The option `name` goes before its weights' names inside another model. `seed` decides dropout
 * and shuffling. */
moonlet_status moonlet_model_new(moonlet_value *const *inputs, int input_count,
                                 moonlet_value *const *outputs, int output_count,
                                 const moonlet_option *options, uint64_t seed,
                                 moonlet_model **model, moonlet_error *error);

typedef struct {
  const char *kind;
  const moonlet_option *options;
} moonlet_layer_row;

/* A model of one input, whose `sample` leaves out the batch, and of layers in a row. `rows` ends
 * with a NULL kind. `seed` also decides the initial weights. */
moonlet_status moonlet_model_sequential(moonlet_dtype dtype, const moonlet_shape *sample,
                                        const moonlet_layer_row *rows, uint64_t seed,
                                        moonlet_model **model, moonlet_error *error);
/* A twin with its own copy of the weights, the settings and the optimizer. Takes `name`. */
moonlet_status moonlet_model_clone(moonlet_model *model, const moonlet_option *options,
                                   moonlet_model **clone, moonlet_error *error);
moonlet_model *moonlet_model_retain(moonlet_model *model);
void moonlet_model_release(moonlet_model *model);
/* Adds the model's graph to that of the symbols, sharing its weights. */
moonlet_status moonlet_model_call(moonlet_model *model, moonlet_value *const *inputs, int count,
                                  moonlet_values *outputs, moonlet_error *error);

int moonlet_model_input_count(const moonlet_model *model);
int moonlet_model_output_count(const moonlet_model *model);
/* Lent. */
moonlet_value *moonlet_model_input(const moonlet_model *model, int index);
moonlet_value *moonlet_model_output(const moonlet_model *model, int index);
/* The memory that it holds now: weights, optimizer state and arena. */
int64_t moonlet_model_bytes(const moonlet_model *model);
/* Gives its arena back to the system, until it next runs. */
void moonlet_model_rest(moonlet_model *model);

typedef struct {
  const char *name, *kind;
  moonlet_shape output;
  int64_t weights, trained_weights; /* in elements, statistics left out */
} moonlet_layer_info;

int moonlet_model_layer_count(const moonlet_model *model);
moonlet_layer_info moonlet_model_layer(const moonlet_model *model, int index);

/* A call of an op in the graph. The model's inputs come first, and each node after its inputs. */
typedef struct {
  const char *op;
  int layer;           /* the innermost one that it belongs to, or -1 */
  moonlet_shape shape; /* of its first output */
  bool is_output;
  int input_count, inputs[MOONLET_MAX_VALUES]; /* nodes */
} moonlet_node_info;

int moonlet_model_node_count(const moonlet_model *model);
moonlet_node_info moonlet_model_node(const moonlet_model *model, int index);

typedef struct {
  const char *name;
  moonlet_shape shape;
  bool statistic; /* such as a running mean: kept and saved, but it has no gradient */
  bool frozen;
  bool trained; /* whether this model's steps update it from a gradient */
  moonlet_dtype dtype;
  int64_t bytes;
} moonlet_weight_info;

int moonlet_model_weight_count(const moonlet_model *model);
moonlet_weight_info moonlet_model_weight(const moonlet_model *model, int index);
/* The index of the weight with that name. */
moonlet_status moonlet_model_find_weight(const moonlet_model *model, const char *name, int *index,
                                         moonlet_error *error);
/* A copy. */
moonlet_status moonlet_model_get_weight(moonlet_model *model, int index, moonlet_tensor **tensor,
                                        moonlet_error *error);
/* Sets all of the named weights or, if one does not fit, none. A quantized tensor keeps its
 * dtype; any other takes the weight's. */
moonlet_status moonlet_model_set_weights(moonlet_model *model, const char *const *names,
                                         moonlet_tensor *const *tensors, int count,
                                         moonlet_error *error);
/* For every model that shares the weight. Only an f32 weight can be unfrozen. */
moonlet_status moonlet_model_freeze(moonlet_model *model, int index, bool frozen,
                                    moonlet_error *error);
/* Sets, before the model is compiled, what one weight has apart from its layer:
 * - `fill` ("constant", "uniform" or "normal") is how it starts, if it has not been used yet, with
 *   `amount` as the value, the bound or the deviation;
 * - `l2` adds that share of it to its gradient, after clipping and beside any weight decay;
 * - `clip_norm` scales its gradient by that limit over the joint norm of the weights that have one,
 *   if the norm is larger. The compile option of that name overrides it. */
moonlet_status moonlet_model_configure_weight(moonlet_model *model, int index,
                                              const moonlet_option *options, moonlet_error *error);
/* Converts the matrices of linear layers and embeddings, but for LoRA's, to a float or quantized
 * dtype; any but f32 freezes them. `chosen` narrows that to some of the weights, and may be NULL.
 * The options are those of moonlet_tensor_new_scaled. */
moonlet_status moonlet_model_quantize(moonlet_model *model, moonlet_dtype dtype, const bool *chosen,
                                      const moonlet_option *options, moonlet_error *error);
/* For ending on the best weights of a run. `reserve` meets the budget anew with room for a copy of
 * the weights that training changes; with `swap`, the copy waits in a file. `keep` makes that copy
 * or, with `only_missing`, adds weights that have been unfrozen since. Checkpoints hold it too. */
moonlet_status moonlet_model_reserve_best(moonlet_model *model, moonlet_error *error);
moonlet_status moonlet_model_keep_best(moonlet_model *model, bool only_missing,
                                       moonlet_error *error);
moonlet_status moonlet_model_restore_best(moonlet_model *model, moonlet_error *error);
void moonlet_model_drop_best(moonlet_model *model);
/* Zeroes what stateful recurrent layers carry from batch to batch. */
void moonlet_model_reset_state(moonlet_model *model);

typedef struct {
  /* One for each output (NULL: that output has no loss and no label), or a single one: built in,
   * it serves every output; custom, it may read them all. */
  moonlet_loss *const *losses;
  int loss_count;
  moonlet_optimizer *optimizer;  /* NULL plans inference alone */
  const bool *train;             /* for each weight, whether to update it; NULL for all */
  const moonlet_option *options; /* rows of moonlet_compile_options() */
} moonlet_compilation;

const moonlet_option_spec *moonlet_compile_options(void);
moonlet_status moonlet_model_compile(moonlet_model *model, const moonlet_compilation *compilation,
                                     moonlet_error *error);
/* If the last compile refused its `memory`, the smallest that it would take; else 0. */
int64_t moonlet_model_least_memory(const moonlet_model *model);
/* Swaps the losses and keeps every other setting. */
moonlet_status moonlet_model_set_losses(moonlet_model *model, moonlet_loss *const *losses,
                                        int count, moonlet_error *error);
/* Lent; NULL if it has none. */
moonlet_optimizer *moonlet_model_optimizer(const moonlet_model *model);
/* The compiled batch size, or the default one. */
int64_t moonlet_model_batch(const moonlet_model *model);

typedef struct {
  moonlet_tensor *inputs[MOONLET_MAX_FIELDS], *labels[MOONLET_MAX_FIELDS];
  int input_count, label_count;
  moonlet_tensor *weights; /* of the samples; may be NULL */
} moonlet_batch;

/* One training step. After a failure the model is as it was, unless the message says otherwise. */
moonlet_status moonlet_model_step(moonlet_model *model, const moonlet_batch *batch, double *loss,
                                  moonlet_error *error);
/* Applies the gradients that `accumulate` has gathered so far, if any. */
moonlet_status moonlet_model_flush(moonlet_model *model, moonlet_error *error);
/* Changes nothing. `gradients` has an entry for each weight: NULL for those not trained. */
moonlet_status moonlet_model_gradients(moonlet_model *model, const moonlet_batch *batch,
                                       double *loss, moonlet_tensor **gradients,
                                       moonlet_error *error);
/* One update of the named weights from the given gradients. It also writes the statistics and
 * states of the last moonlet_model_gradients, unless a step has come between. */
moonlet_status moonlet_model_apply(moonlet_model *model, const char *const *names,
                                   moonlet_tensor *const *gradients, int count,
                                   moonlet_error *error);
/* For a batch of any size. `outputs` has an entry for each output of the model. */
moonlet_status moonlet_model_predict(moonlet_model *model, moonlet_tensor *const *inputs, int count,
                                     moonlet_tensor **outputs, moonlet_error *error);

/* The only calls that may be made while another thread uses the model, or from a signal handler.
 * After a cancel, the next batch to finish its forward pass, in training or inference, changes
 * nothing and fails with MOONLET_CANCELLED. That uses the cancel up. */
void moonlet_model_cancel(moonlet_model *model);
void moonlet_model_withdraw_cancel(moonlet_model *model);

#endif
