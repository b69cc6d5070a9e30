#include "layers/loss.h"

#include "ops/arrange.h"
#include "ops/elementwise.h"
#include "ops/reduce.h"

#include <math.h>

static const option_spec common_options[] = {
    {OPTION(NUMBER, moonlet_loss, weight), .fallback = "1", .min = -1e30, .max = 1e30,
     .doc = "Its factor in the total loss."},
    {0},
};

static moonlet_loss *loss_allocate(void) {
  moonlet_loss *loss = calloc(1, sizeof *loss);
  if (loss)
    atomic_init(&loss->references, 1);
  return loss;
}

/* Hands over the loss, or releases it if filling it failed. */
static moonlet_status deliver(moonlet_status status, moonlet_loss *loss, moonlet_loss **made) {
  if (status == MOONLET_OK)
    *made = loss;
  else
    moonlet_loss_release(loss);
  return status;
}

static moonlet_status keep_class_weights(moonlet_loss *loss, const moonlet_tensor *given,
                                         moonlet_error *error) {
  const moonlet_shape *shape = moonlet_tensor_shape(given);
  if (loss->kind->about.max_inputs < 3)
    return invalid(error, "this loss takes no class weights");
  if (shape->rank != 1)
    return invalid(error, "the class weights must be a vector, but they are %s", SHAPE_TEXT(shape));
  TRY(moonlet_tensor_clone(given, MOONLET_F32, &loss->class_weights, error));
  const float *weights = moonlet_tensor_data(loss->class_weights);
  for (int64_t id = 0; id < shape->dims[0]; id++)
    if (!isfinite(weights[id]) || weights[id] < 0)
      return invalid(error, "the weight of class %lld is %g; it must be finite and not negative",
                     (long long)id, weights[id]);
  return MOONLET_OK;
}

static moonlet_status fill_builtin(moonlet_loss *loss, const moonlet_option *options,
                                   const moonlet_tensor *class_weights, moonlet_error *error) {
  loss->settings = calloc(1, loss->kind->settings_size + 1);
  if (!loss->settings)
    return out_of_memory(error);
  option_target targets[] = {{loss->kind->about.options, loss->settings}, {common_options, loss}};
  TRY(options_parse_into(targets, COUNT_OF(targets), options, error));
  return class_weights ? keep_class_weights(loss, class_weights, error) : MOONLET_OK;
}

moonlet_status moonlet_loss_new(const char *kind, const moonlet_option *options,
                                const moonlet_tensor *class_weights, moonlet_loss **made,
                                moonlet_error *error) {
  const moonlet_kind *about;
  TRY(moonlet_kind_find(MOONLET_LOSSES, kind, &about, error));
  moonlet_loss *loss = loss_allocate();
  if (!loss)
    return out_of_memory(error);
  loss->kind = (const layer_kind *)about;
  moonlet_status status = fill_builtin(loss, options, class_weights, error);
  return deliver(status == MOONLET_OK ? status : error_within(error, "%s", kind), loss, made);
}

moonlet_status moonlet_loss_new_custom(moonlet_value *const *inputs, int count, int output_count,
                                       moonlet_value *result, const moonlet_option *options,
                                       moonlet_loss **made, moonlet_error *error) {
  if (output_count < 1 || output_count > count || count > MOONLET_MAX_VALUES)
    return invalid(error, "a loss cannot have %d outputs among %d inputs", output_count, count);
  if (moonlet_value_tensor(result))
    return invalid(error, "the loss does not depend on the model's outputs");
  if (!moonlet_dtype_is_float(result->type.dtype))
    return invalid(error, "the loss is %s, which has no gradient; it must be a float",
                   moonlet_dtype_names[result->type.dtype]);
  moonlet_loss *loss = loss_allocate();
  if (!loss)
    return out_of_memory(error);
  loss->output_count = output_count;
  moonlet_status status = options_parse(common_options, options, loss, error);
  if (status == MOONLET_OK)
    status = graph_new(inputs, count, &result, 1, &loss->custom, error);
  return deliver(status, loss, made);
}

moonlet_loss *loss_retain(moonlet_loss *loss) {
  if (loss)
    reference_add(&loss->references);
  return loss;
}

void moonlet_loss_release(moonlet_loss *loss) {
  if (!loss || !reference_drop(&loss->references))
    return;
  if (loss->custom)
    graph_free(loss->custom);
  moonlet_tensor_release(loss->class_weights);
  free(loss->settings);
  free(loss);
}

int loss_label_count(const moonlet_loss *loss) {
  return loss->custom ? loss->custom->inputs.count - loss->output_count : 1;
}

bool loss_mixes_samples(const moonlet_loss *loss) {
  return loss->custom ? graph_mixes_samples(loss->custom)
                      : ((const loss_formula *)loss->kind->variant)->mixes_samples;
}

const char *loss_saved_name(const moonlet_loss *loss) {
  const loss_formula *formula = loss->kind->variant;
  return formula->saved_name ? formula->saved_name : loss->kind->about.name;
}

moonlet_shape loss_usual_label_shape(const moonlet_loss *loss, const value *output) {
  const loss_formula *formula = loss->kind->variant;
  moonlet_shape shape = output->type.shape;
  shape.rank -= loss->kind->takes_ids && shape.rank > 0;
  if (formula->shape_label)
    formula->shape_label(loss->kind, loss->settings, output, &shape);
  return shape;
}

/* Adds or drops a last axis of size 1, if that gives x the rank of `model`. */
static value *match_rank(builder *b, value *x, const value *model) {
  int rank = value_rank(x);
  if (rank + 1 == value_rank(model) && value_dim(model, -1) == 1)
    return emit_regroup(b, x, rank, rank - 1, MOONLET_SHAPE(1));
  if (rank - 1 == value_rank(model) && value_dim(x, -1) == 1)
    return emit_regroup(b, x, rank - 1, rank - 1, (moonlet_shape){0});
  return x;
}

value *emit_fitted_label(builder *b, value *label, const value *output) {
  value *fitted = match_rank(b, label, output);
  if (!moonlet_shape_equal(&fitted->type.shape, &output->type.shape))
    return builder_fail(b, "the labels (%s) must have the shape of the output (%s)",
                        OPERAND_TEXT(&label->type), OPERAND_TEXT(&output->type));
  return emit_cast(b, fitted, MOONLET_F32);
}

/* A label in the form of the symbol that a custom loss was traced on. */
static value *emit_declared_label(builder *b, value *label, const value *declared) {
  value *fitted = match_rank(b, label, declared);
  bool fits = value_rank(fitted) == value_rank(declared);
  for (int axis = 0; fits && axis < value_rank(declared); axis++)
    fits = value_is_open(declared, axis) || value_dim(fitted, axis) == value_dim(declared, axis);
  if (!fits)
    return builder_fail(b, "the loss takes labels of shape %s, but got %s",
                        OPERAND_TEXT(&declared->type), OPERAND_TEXT(&label->type));
  if (moonlet_dtype_is_float(declared->type.dtype))
    return emit_cast(b, fitted, declared->type.dtype);
  if (moonlet_dtype_is_float(label->type.dtype))
    return builder_fail(b, "the loss takes integer labels, but got %s",
                        moonlet_dtype_names[label->type.dtype]);
  return fitted;
}

static value *emit_custom_terms(builder *b, const moonlet_loss *loss, value *const *outputs,
                                value *const *labels) {
  const graph *g = loss->custom;
  value *inputs[MOONLET_MAX_VALUES], *result = NULL;
  for (int i = 0; i < g->inputs.count; i++)
    inputs[i] = i < loss->output_count
                    ? outputs[i]
                    : emit_declared_label(b, labels[i - loss->output_count], g->inputs.items[i]);
  graph_replay(b, g, inputs, &result, NULL);
  return b->failed ? outputs[0] : emit_cast(b, result, MOONLET_F32);
}

static value *emit_builtin_terms(builder *b, const moonlet_loss *loss, value *output, value *label,
                                 value **count) {
  const loss_formula *formula = loss->kind->variant;
  value *in[] = {output, label, loss->class_weights ? emit_constant(b, loss->class_weights) : NULL};
  layer_call call = {b, loss->kind, loss->settings, in, loss->class_weights ? 3 : 2};
  return formula->terms(&call, count);
}

static value *emit_weighted(builder *b, value *terms, value *weights) {
  if (value_rank(terms) == 0)
    return builder_fail(b, "sample weights need a loss that gives a value for each sample, but "
                           "this one gives a scalar: leave out its final mean");
  moonlet_shape given = weights->type.shape, spread = terms->type.shape;
  while (given.rank > 1 && given.dims[given.rank - 1] == 1)
    given.rank--;
  bool fits = given.rank >= 1 && given.rank <= spread.rank;
  for (int axis = 0; fits && axis < spread.rank; axis++) {
    if (axis < given.rank)
      fits = given.dims[axis] == spread.dims[axis];
    else
      spread.dims[axis] = 1;
  }
  if (!fits)
    return builder_fail(b, "the sample weights (%s) must match the first axes of the terms (%s)",
                        OPERAND_TEXT(&weights->type), OPERAND_TEXT(&terms->type));
  return emit_mul(b, terms, emit_reshape(b, emit_cast(b, weights, MOONLET_F32), spread));
}

loss_parts emit_loss(builder *b, const moonlet_loss *loss, value *const *outputs,
                     value *const *labels, value *sample_weights) {
  bool failed_before = b->failed;
  value *count = NULL;
  value *terms = loss->custom ? emit_custom_terms(b, loss, outputs, labels)
                              : emit_builtin_terms(b, loss, outputs[0], labels[0], &count);
  double factor = loss->weight, term_count = (double)operand_count(&terms->type);
  if (value_rank(terms) == 0 && !count) { /* already a mean over the batch */
    term_count = (double)value_dim(outputs[0], 0);
    factor *= term_count;
  }
  if (sample_weights)
    terms = emit_weighted(b, terms, sample_weights);
  value *sum = emit_sum(b, terms, all_axes(terms), false);
  if (b->failed && !failed_before)
    error_within(b->error, "%s", loss->custom ? "loss" : loss->kind->about.name);
  return (loss_parts){factor == 1 ? sum : emit_scale(b, sum, factor),
                      count ? count : emit_number(b, term_count)};
}

loss_parts emit_added_terms(builder *b, int64_t samples) {
  value *total = emit_number(b, 0);
  for (int i = 0; i < b->terms.count; i++) {
    value *term = emit_cast(b, b->terms.items[i], MOONLET_F32);
    total = emit_add(b, total, emit_mean(b, term, all_axes(term), false));
  }
  return (loss_parts){emit_scale(b, total, (double)samples), emit_number(b, (double)samples)};
}
