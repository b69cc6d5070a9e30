#include "train/metrics.h"

#include "base/numbers.h"
#include "ops/cross_entropy.h"

#include <inttypes.h>

enum { USUAL_IGNORED_LABEL = -100, MOST_CONFUSED_CLASSES = 4096 };

static bool loss_is(const moonlet_loss *loss, const char *name) {
  return loss && loss->kind && !strcmp(loss->kind->about.name, name);
}

static bool is_regression_loss(const moonlet_loss *loss) {
  return loss_is(loss, "mse") || loss_is(loss, "l1") || loss_is(loss, "huber");
}

static bool loss_reads_probabilities(const moonlet_loss *loss) {
  const option_spec *spec = loss && loss->kind ? loss->kind->about.options : NULL;
  for (; spec && spec->name; spec++)
    if (spec->type == MOONLET_OPTION_BOOL && !strcmp(spec->name, "probabilities"))
      return options_get(spec, loss->settings, NULL).number != 0;
  return false;
}

static bool has_builtin_loss(const comparison *c) {
  return c->loss && c->loss->kind;
}

static inline double number_at(const moonlet_tensor *tensor, const void *data, int64_t index) {
  return tensor->dtype == MOONLET_F32 ? ((const float *)data)[index]
                                      : element_number(tensor->dtype, data, index);
}

typedef struct {
  metric_totals *totals;
  const metric_settings *settings;
  const comparison *batch;
  const void *outputs, *labels;
  int64_t rows, classes;
} tally;

static double output_at(const tally *t, int64_t index) {
  return number_at(t->batch->output, t->outputs, index);
}

static double label_at(const tally *t, int64_t index) {
  return number_at(t->batch->label, t->labels, index);
}

static moonlet_status prepare_confusion(const tally *t, int64_t classes, moonlet_error *error) {
  moonlet_tensor **matrix = &t->totals->confusion;
  if (!t->settings->confusion || (*matrix && (*matrix)->layout.shape.dims[0] == classes))
    return MOONLET_OK;
  if (*matrix)
    return invalid(error, "the number of classes changed, so there is no one confusion matrix");
  if (classes > MOST_CONFUSED_CLASSES)
    return invalid(error, "a confusion matrix has at most %d classes, but the output has %" PRId64,
                   MOST_CONFUSED_CLASSES, classes);
  TRY(moonlet_tensor_new(MOONLET_I64, &MOONLET_SHAPE(classes, classes), matrix, error));
  moonlet_tensor_fill(*matrix, 0);
  return MOONLET_OK;
}

/* An output with a NaN predicts nothing, and is wrong. */
static void judge(const tally *t, int64_t truth, int64_t predicted, bool has_nan) {
  metric_totals *totals = t->totals;
  totals->judged++;
  totals->right += !has_nan && predicted == truth;
  if (totals->confusion && !has_nan)
    ((int64_t *)
         totals->confusion->base)[truth * totals->confusion->layout.strides[0] + predicted]++;
}

/* Of equal scores the first wins, as with argmax. */
static void judge_row(const tally *t, int64_t row, int64_t truth) {
  int64_t start = row * t->classes, predicted = 0, ahead = 0;
  double best = -INFINITY, true_score = output_at(t, start + truth);
  bool has_nan = false;
  for (int64_t id = 0; id < t->classes; id++) {
    double score = output_at(t, start + id);
    has_nan |= isnan(score);
    ahead += id < truth ? score >= true_score : score > true_score;
    if (score > best) {
      best = score;
      predicted = id;
    }
  }
  judge(t, truth, predicted, has_nan);
  t->totals->ranked += t->settings->top_k > 0;
  t->totals->near += !has_nan && ahead < t->settings->top_k;
}

static moonlet_status add_ids(const tally *t, moonlet_error *error) {
  const comparison *c = t->batch;
  double ignored = loss_is(c->loss, "cross_entropy")
                       ? (double)((const cross_entropy_settings *)c->loss->settings)->ignore
                       : USUAL_IGNORED_LABEL;
  TRY(prepare_confusion(t, t->classes, error));
  for (int64_t row = 0; row < t->rows; row++) {
    double id = label_at(t, row);
    if (id == ignored)
      continue;
    if (id >= 0 && id < (double)t->classes && is_exact_integer(id)) {
      judge_row(t, row, (int64_t)id);
    } else if (c->loss) { /* it took this label, so it reads something else into it */
      t->totals->not_classes = true;
    } else {
      int64_t sample = row / (t->rows / c->label->layout.shape.dims[0]);
      return invalid(error, "sample %" PRId64 " has the label %s, but ids go from 0 to %" PRId64,
                     c->sample_ids[sample] + 1, NUMBER_TEXT(id), t->classes - 1);
    }
  }
  return MOONLET_OK;
}

/* One-hot or soft labels. A row of zeros is padding. */
static moonlet_status add_distributions(const tally *t, moonlet_error *error) {
  bool declared = has_builtin_loss(t->batch) && !is_regression_loss(t->batch->loss);
  for (int64_t row = 0; row < t->rows; row++) {
    double total = 0, least = 0, most = 0;
    int64_t truth = 0;
    for (int64_t id = 0; id < t->classes; id++) {
      double share = label_at(t, row * t->classes + id);
      total += share;
      least = share < least ? share : least;
      if (share > most) {
        most = share;
        truth = id;
      }
    }
    if (least < 0 || !(declared || total == 0 || fabs(total - 1) < 1e-2)) {
      t->totals->not_classes = true;
      break;
    }
    TRY(prepare_confusion(t, t->classes, error));
    if (total > 0)
      judge_row(t, row, truth);
  }
  return MOONLET_OK;
}

/* Each element is a yes or no of its own. */
static moonlet_status add_binary(const tally *t, moonlet_error *error) {
  const comparison *c = t->batch;
  bool declared = loss_is(c->loss, "sigmoid_cross_entropy");
  bool probabilities = c->probabilities || loss_reads_probabilities(c->loss);
  double threshold = probabilities || is_regression_loss(c->loss) ? 0.5 : 0;
  TRY(prepare_confusion(t, 2, error));
  for (int64_t i = 0; i < t->rows * t->classes && !t->totals->not_classes; i++) {
    double label = label_at(t, i), score = output_at(t, i);
    if (declared || label == 0 || label == 1)
      judge(t, label > 0.5, score > threshold, isnan(score));
    else if (label != USUAL_IGNORED_LABEL)
      t->totals->not_classes = true;
  }
  return MOONLET_OK;
}

static void add_errors(const tally *t) {
  int64_t count = t->rows * t->classes;
  double total = 0;
  for (int64_t i = 0; i < count; i++)
    total += fabs(output_at(t, i) - label_at(t, i));
  t->totals->absolute_error += total;
  t->totals->compared += count;
}

/* Whether they differ at most by axes of size 1: last ones, or those after the batch in `a`. */
static bool same_but_for_ones(moonlet_shape a, moonlet_shape b) {
  while (a.rank > b.rank && a.rank > 1 && a.dims[1] == 1)
    memmove(a.dims + 1, a.dims + 2, (size_t)(--a.rank - 1) * sizeof *a.dims);
  while (a.rank > b.rank && a.dims[a.rank - 1] == 1)
    a.rank--;
  while (b.rank > a.rank && b.dims[b.rank - 1] == 1)
    b.rank--;
  return moonlet_shape_equal(&a, &b);
}

moonlet_status metrics_add(metric_totals *totals, const metric_settings *settings,
                           const comparison *batch, moonlet_error *error) {
  const moonlet_shape *shape = &batch->output->layout.shape, *labels = &batch->label->layout.shape;
  if (shape->rank == 0 || moonlet_shape_count(shape) == 0)
    return MOONLET_OK;
  moonlet_shape rows = *shape;
  int64_t classes = rows.rank > 1 ? rows.dims[--rows.rank] : 1;
  tally t = {totals,
             settings,
             batch,
             moonlet_tensor_data(batch->output),
             moonlet_tensor_data(batch->label),
             moonlet_shape_count(&rows),
             classes};
  if (same_but_for_ones(*shape, *labels)) {
    if (!has_builtin_loss(batch) || is_regression_loss(batch->loss))
      add_errors(&t);
    bool binary = classes == 1 || loss_is(batch->loss, "sigmoid_cross_entropy");
    return binary ? add_binary(&t, error) : add_distributions(&t, error);
  }
  if (same_but_for_ones(rows, *labels))
    return add_ids(&t, error);
  if (batch->loss)
    return MOONLET_OK;
  return invalid(error, "the labels (%s) are neither ids for the output (%s) nor of its shape",
                 SHAPE_TEXT(labels), SHAPE_TEXT(shape));
}

static double ratio(double part, int64_t whole) {
  return whole ? part / (double)whole : NAN;
}

moonlet_metrics metrics_of(const metric_totals *totals) {
  moonlet_metrics metrics = {NAN, NAN, ratio(totals->absolute_error, totals->compared)};
  if (!totals->not_classes) {
    metrics.accuracy = ratio((double)totals->right, totals->judged);
    metrics.top_k = ratio((double)totals->near, totals->ranked);
    metrics.confusion = totals->confusion;
  }
  return metrics;
}
