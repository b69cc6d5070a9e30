/* The built-in losses. */
#include "layers/families.h"
#include "layers/loss.h"
#include "ops/arrange.h"
#include "ops/cross_entropy.h"
#include "ops/elementwise.h"
#include "ops/permuted.h"
#include "ops/reduce.h"

#include <float.h>
#include <math.h>

enum { OUTPUT, LABEL, CLASS_WEIGHTS };

static value *class_weights_of(const layer_call *call) {
  value *weights = call->in[CLASS_WEIGHTS];
  return weights ? emit_cast(call->b, weights, MOONLET_F32) : NULL;
}

static value *output_as_f32(const layer_call *call) {
  return emit_cast(call->b, call->in[OUTPUT], MOONLET_F32);
}

/* Gives the label the axes of size 1 that the output has after its batch, if it lacks them. */
static value *widened_label(const layer_call *call, int missing_axes) {
  const moonlet_shape *output = &call->in[OUTPUT]->type.shape;
  value *label = call->in[LABEL];
  moonlet_shape ones = {0};
  while (ones.rank + 2 < output->rank && output->dims[ones.rank + 1] == 1 &&
         value_rank(label) + ones.rank < output->rank - missing_axes)
    ones.dims[ones.rank++] = 1;
  return ones.rank && value_rank(label) ? emit_regroup(call->b, label, 1, 0, ones) : label;
}

static value *fitted_label(const layer_call *call) {
  return emit_fitted_label(call->b, widened_label(call, 0), call->in[OUTPUT]);
}

/* What gave the probabilities, if that was a softmax or a sigmoid, so that no precision is lost;
 * else their inverse. Layout may have put a permute in between. */
static value *emit_logits(builder *b, value *p, bool of_softmax) {
  int axes[MOONLET_MAX_RANK], last = value_rank(p) - 1;
  value *source = permuted_source(p, axes), *made = source ? source : p;
  if (of_softmax ? is_softmax(made, source ? axes[last] : last) : made_by(made, &op_sigmoid))
    return source ? emit_permute(b, made->node->in[0], axes) : made->node->in[0];
  p = emit_clamp(b, p, FLT_MIN, of_softmax ? INFINITY : 1 - FLT_EPSILON / 2);
  value *log_p = emit_unary(b, "log", p);
  return of_softmax ? log_p : emit_sub(b, log_p, emit_unary(b, "log1p", emit_scale(b, p, -1)));
}

static value *logits_of(const layer_call *call, bool probabilities, bool of_softmax) {
  value *output = output_as_f32(call);
  if (probabilities && !call->b->failed)
    output = emit_cast(call->b, emit_logits(call->b, output, of_softmax), MOONLET_F32);
  return output;
}

#define PROBABILITIES_OPTION(settings, maker)                                                      \
  OPTION(BOOL, settings, probabilities),                                                           \
      .doc = "The output holds probabilities. Straight after a " maker                             \
             ", the loss still reads the logits."

typedef struct {
  cross_entropy_settings op;
  bool probabilities;
} softmax_settings;

static const option_spec softmax_options[] = {
    CROSS_ENTROPY_OPTIONS, {PROBABILITIES_OPTION(softmax_settings, "softmax")}, {0}};

static value *difference(const layer_call *call) {
  value *output = output_as_f32(call);
  return emit_sub(call->b, output, fitted_label(call));
}

static value *cross_entropy_terms(const layer_call *call, value **count) {
  builder *b = call->b;
  value *logits = logits_of(call, ((const softmax_settings *)call->settings)->probabilities, true);
  bool ids = value_rank(call->in[LABEL]) < 2 ||
             operand_count(&call->in[LABEL]->type) != operand_count(&logits->type);
  value *label = widened_label(call, ids), *weights = class_weights_of(call);
  if (value_dim(logits, -1) > 1 && moonlet_shape_equal(&label->type.shape, &logits->type.shape))
    label = emit_cast(b, label, MOONLET_F32);
  value *terms = EMIT(b, &op_cross_entropy, call->settings, logits, label, weights);
  if (label->type.dtype != MOONLET_F32)
    *count = EMIT(b, &op_count_labels, call->settings, label, weights);
  return terms;
}

typedef struct {
  double pos_weight;
  bool probabilities;
} sigmoid_settings;

static const option_spec sigmoid_options[] = {
    {OPTION(NUMBER, sigmoid_settings, pos_weight), .fallback = "1", .min = 0, .max = -1,
     .doc = "The weight of a label of 1 against a label of 0."},
    {PROBABILITIES_OPTION(sigmoid_settings, "sigmoid")},
    {0},
};

/* (1 - y) * x - (1 + (pos_weight - 1) * y) * log(sigmoid(x)) */
static value *sigmoid_terms(const layer_call *call, value **count) {
  (void)count;
  const sigmoid_settings *settings = call->settings;
  builder *b = call->b;
  value *x = logits_of(call, settings->probabilities, false);
  value *y = fitted_label(call), *weights = class_weights_of(call);
  if (weights && !b->failed)
    builder_check(b, expect_class_weights(&weights->type, &x->type, b->error));
  value *one = emit_number(b, 1), *surprise = emit_unary(b, "softplus", emit_scale(b, x, -1));
  if (settings->pos_weight != 1)
    surprise = emit_mul(b, surprise, emit_add(b, emit_scale(b, y, settings->pos_weight - 1), one));
  value *terms = emit_add(b, emit_mul(b, emit_sub(b, one, y), x), surprise);
  return weights ? emit_mul(b, terms, weights) : terms;
}

static value *mse_terms(const layer_call *call, value **count) {
  (void)count;
  value *miss = difference(call);
  return emit_mul(call->b, miss, miss);
}

static value *l1_terms(const layer_call *call, value **count) {
  (void)count;
  return emit_unary(call->b, "abs", difference(call));
}

typedef struct {
  double delta;
} huber_settings;

static const option_spec huber_options[] = {
    {OPTION(NUMBER, huber_settings, delta), .fallback = "1", .min = 1e-30, .max = -1,
     .doc = "The error at which the loss turns from squared to linear."},
    {0},
};

static value *huber_terms(const layer_call *call, value **count) {
  (void)count;
  const huber_settings *settings = call->settings;
  builder *b = call->b;
  value *miss = difference(call);
  /* The term's slope in `held` is 0 wherever the clamp has any. */
  value *held = emit_detach(b, emit_clamp(b, miss, -settings->delta, settings->delta));
  return emit_mul(b, held, emit_sub(b, miss, emit_scale(b, held, 0.5)));
}

static value *kl_divergence_terms(const layer_call *call, value **count) {
  builder *b = call->b;
  value *x = output_as_f32(call), *y = fitted_label(call), *zero = emit_number(b, 0);
  value *unlikely = emit_binary(b, "eq", y, zero);
  value *log_y = emit_unary(b, "log", emit_where(b, unlikely, emit_number(b, 1), y));
  if (value_rank(x) > 0)
    *count = emit_cast(b, emit_size(b, x, 0), MOONLET_F32);
  return emit_mul(b, y, emit_where(b, unlikely, zero, emit_sub(b, log_y, x)));
}

value *loss_build_mean(const layer_call *call) {
  const loss_formula *formula = call->kind->variant;
  builder *b = call->b;
  value *count = NULL, *terms = formula->terms(call, &count);
  if (!count)
    return emit_mean(b, terms, all_axes(terms), false);
  value *none = emit_binary(b, "eq", count, emit_number(b, 0));
  value *divisor = emit_where(b, none, emit_number(b, 1), count);
  return emit_div(b, emit_sum(b, terms, all_axes(terms), false), divisor);
}

#define MEAN_OF(terms) .variant = &(const loss_formula){terms}, .build = loss_build_mean

const layer_kind builtin_losses[] = {
    {{"cross_entropy",
      "Softmax cross-entropy of logits, with classes on the last axis, against ids or "
      "probabilities. Takes class weights too.",
      softmax_options, 2, 3},
     sizeof(softmax_settings),
     MEAN_OF(cross_entropy_terms),
     .takes_ids = true},
    {{"sigmoid_cross_entropy",
      "Binary cross-entropy of each logit against a label from 0 to 1. Takes class weights too.",
      sigmoid_options, 2, 3},
     sizeof(sigmoid_settings),
     MEAN_OF(sigmoid_terms)},
    {{"mse", "The mean squared error.", NULL, 2, 2}, MEAN_OF(mse_terms)},
    {{"l1", "The mean absolute error.", NULL, 2, 2}, MEAN_OF(l1_terms)},
    {{"huber", "Half the squared error where it is small, and linear beyond.", huber_options, 2, 2},
     sizeof(huber_settings),
     MEAN_OF(huber_terms)},
    {{"kl_divergence",
      "KL divergence of log-probabilities from the label's probabilities, summed over each sample "
      "and averaged over the batch.",
      NULL, 2, 2},
     MEAN_OF(kl_divergence_terms)},
    {{0}},
};
