#include "ops/cross_entropy.h"

#include "kernels/cross_entropy.h"
#include "ops/arrange.h"
#include "ops/elementwise.h"
#include "ops/families.h"
#include "ops/reduce.h"

#include <inttypes.h>

enum { LOGITS, LABELS, CLASS_WEIGHTS, SUMMARIES, D_TERMS };

const option_spec cross_entropy_options[] = {CROSS_ENTROPY_OPTIONS, {0}};

moonlet_status expect_class_weights(const operand *weights, const operand *output,
                                    moonlet_error *error) {
  if (!weights->present)
    return MOONLET_OK;
  TRY(expect_f32(weights, 1, "the class weights", error));
  int64_t classes = output->shape.rank ? operand_dim(output, -1) : 1;
  if (operand_count(weights) != classes)
    return invalid(error, "there are %" PRId64 " class weights for %" PRId64 " classes",
                   operand_count(weights), classes);
  return MOONLET_OK;
}

static moonlet_status check_labels(const operand *logits, const operand *labels,
                                   moonlet_error *error) {
  moonlet_shape rows = logits->shape, column = logits->shape;
  column.dims[--rows.rank] = 1;
  bool one_each =
      moonlet_shape_equal(&labels->shape, &rows) || moonlet_shape_equal(&labels->shape, &column);
  bool is_float = moonlet_dtype_is_float(labels->dtype);
  if (one_each && !is_float)
    return MOONLET_OK;
  if (one_each && operand_dim(logits, -1) == 1)
    return invalid(error,
                   "the output (%s) has one class, so its loss would always be 0; use "
                   "sigmoid_cross_entropy for yes-or-no labels",
                   OPERAND_TEXT(logits));
  if (one_each)
    return invalid(error,
                   "the labels (%s) are %s, but class ids must be integers: convert them with "
                   "to(\"i32\"), or give probabilities shaped like the output (%s)",
                   OPERAND_TEXT(labels), moonlet_dtype_names[labels->dtype], OPERAND_TEXT(logits));
  if (moonlet_shape_equal(&labels->shape, &logits->shape))
    return expect_f32(labels, ANY_RANK, "a soft label", error);
  return invalid(error,
                 "the labels (%s) do not fit the output (%s), whose last axis holds the classes: "
                 "give one id for each row, or probabilities shaped like the output",
                 OPERAND_TEXT(labels), OPERAND_TEXT(logits));
}

static moonlet_status infer(const op_call *call, moonlet_error *error) {
  const operand *logits = &call->in[LOGITS];
  TRY(expect_f32(logits, ANY_RANK, "the output", error));
  if (logits->shape.rank < 2 || operand_dim(logits, -1) == 0)
    return invalid(error, "the output must have a batch first and classes last, but it is %s",
                   OPERAND_TEXT(logits));
  TRY(check_labels(logits, &call->in[LABELS], error));
  TRY(expect_class_weights(&call->in[CLASS_WEIGHTS], logits, error));
  moonlet_shape *terms = &call->out[0].shape, *summaries = &call->out[1].shape;
  *terms = *summaries = logits->shape;
  summaries->dims[--terms->rank] = sizeof(softmax_summary) / sizeof(float);
  return MOONLET_OK;
}

static bool has_ids(const op_call *call) {
  return call->in[LABELS].dtype != MOONLET_F32;
}

static size_t scratch(const op_call *call, int threads, bool lean) {
  (void)threads, (void)lean;
  return has_ids(call) ? (size_t)operand_count(&call->in[LABELS]) * sizeof(int64_t) : 0;
}

moonlet_status read_class_ids(const op_call *call, const operand *labels, int64_t classes,
                              int64_t *ids, moonlet_error *error) {
  const cross_entropy_settings *settings = call->settings;
  for (int64_t i = 0, count = operand_count(labels); i < count; i++) {
    int64_t id = element_id(labels->dtype, labels->data, i);
    if (id != settings->ignore && (id < 0 || id >= classes))
      return invalid(error,
                     "sample %" PRId64 " has the label %" PRId64 ", outside 0 to %" PRId64
                     " (the output has %" PRId64 " classes, and ids start at 0)",
                     sample_number(call, labels, i), id, classes - 1, classes);
    ids[i] = id == settings->ignore ? IGNORED_ROW : id;
  }
  return MOONLET_OK;
}

static moonlet_status describe(const op_call *call, cross_entropy *loss, moonlet_error *error) {
  const cross_entropy_settings *settings = call->settings;
  const operand *in = call->in;
  int64_t classes = operand_dim(&in[LOGITS], -1);
  *loss = (cross_entropy){
      .rows = operand_count(&in[LOGITS]) / classes,
      .classes = classes,
      .logits = in[LOGITS].data,
      .ids = has_ids(call) ? call->scratch : NULL,
      .soft_labels = has_ids(call) ? NULL : in[LABELS].data,
      .class_weights = in[CLASS_WEIGHTS].present ? in[CLASS_WEIGHTS].data : NULL,
      .smoothing = (float)settings->label_smoothing,
  };
  return has_ids(call) ? read_class_ids(call, &in[LABELS], classes, call->scratch, error)
                       : MOONLET_OK;
}

static moonlet_status run(const op_call *call, moonlet_error *error) {
  cross_entropy loss;
  TRY(describe(call, &loss, error));
  KERNELS(cross_entropy)->forward(&loss, call->out[0].data, call->out[1].data);
  return MOONLET_OK;
}

static moonlet_status run_grad(const op_call *call, moonlet_error *error) {
  cross_entropy loss;
  TRY(describe(call, &loss, error));
  KERNELS(cross_entropy)
      ->backward(&loss, call->in[SUMMARIES].data, call->in[D_TERMS].data, call->out[0].data);
  return MOONLET_OK;
}

static moonlet_status infer_grad(const op_call *call, moonlet_error *error) {
  (void)error;
  call->out[0].shape = call->in[LOGITS].shape;
  return MOONLET_OK;
}

static const op op_cross_entropy_grad = {
    .name = "cross_entropy_grad",
    .settings_size = sizeof(cross_entropy_settings),
    .min_inputs = 2,
    .max_inputs = 5,
    .overwrites = 1 << LOGITS,
    .infer = infer_grad,
    .scratch = scratch,
    .run = run_grad,
};

/* Soft labels may come from a teacher that learns too. */
static value *emit_label_grad(builder *b, const node *n, value *d_terms) {
  const cross_entropy_settings *settings = n->settings;
  int rank = value_rank(d_terms);
  value *gain = emit_scale(b, emit_regroup(b, d_terms, rank, rank - 1, MOONLET_SHAPE(1)),
                           settings->label_smoothing - 1);
  value *d = emit_mul(b, emit_log_softmax(b, n->in[LOGITS], -1), gain);
  return n->in[CLASS_WEIGHTS] ? emit_mul(b, d, n->in[CLASS_WEIGHTS]) : d;
}

static void grad(builder *b, const node *n, value *const *dy, value **dx) {
  if (!dy[0])
    return;
  if (n->in[LABELS]->type.dtype == MOONLET_F32)
    dx[LABELS] = emit_label_grad(b, n, dy[0]);
  dx[LOGITS] = EMIT(b, &op_cross_entropy_grad, n->settings, n->in[LOGITS], n->in[LABELS],
                    n->in[CLASS_WEIGHTS], output_of(n, 1), dy[0]);
}

/* Only the gradient reads the summaries, and the streamed op has a gradient of its own. */
static bool simplify(builder *b, const node *n, value **out) {
  const cross_entropy_settings *settings = n->settings;
  if (n->in[LABELS]->type.dtype == MOONLET_F32 || n->in[CLASS_WEIGHTS] ||
      settings->label_smoothing > 0)
    return false;
  out[0] = out[1] = emit_streamed_loss(b, settings, n->in[LOGITS], n->in[LABELS]);
  return out[0] != NULL;
}

const op op_cross_entropy = {
    .name = "cross_entropy",
    .options = cross_entropy_options,
    .settings_size = sizeof(cross_entropy_settings),
    .min_inputs = 2,
    .max_inputs = 3,
    .outputs = 2,
    .exact_outputs = 1 << 1,
    .infer = infer,
    .scratch = scratch,
    .run = run,
    .grad = grad,
    .simplify = simplify,
};

static moonlet_status infer_count(const op_call *call, moonlet_error *error) {
  TRY(expect_ids(&call->in[0], "the labels", error));
  return call->in[1].present ? expect_f32(&call->in[1], 1, "the class weights", error) : MOONLET_OK;
}

/* An id out of range is left for op_cross_entropy to report. */
static moonlet_status run_count(const op_call *call, moonlet_error *error) {
  (void)error;
  const cross_entropy_settings *settings = call->settings;
  const operand *labels = &call->in[0], *weights = &call->in[1];
  double total = 0;
  for (int64_t i = 0, count = operand_count(labels); i < count; i++) {
    int64_t id = element_id(labels->dtype, labels->data, i);
    if (id == settings->ignore)
      continue;
    bool weighted = weights->present && id >= 0 && id < operand_dim(weights, 0);
    total += weighted ? ((const float *)weights->data)[id] : 1;
  }
  *(float *)call->out[0].data = (float)total;
  return MOONLET_OK;
}

const op op_count_labels = {
    .name = "count_labels",
    .options = cross_entropy_options,
    .settings_size = sizeof(cross_entropy_settings),
    .min_inputs = 1,
    .max_inputs = 2,
    .infer = infer_count,
    .run = run_count,
};

const op *const cross_entropy_ops[] = {&op_cross_entropy, &op_count_labels, NULL};
