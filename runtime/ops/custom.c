/* A registered kind in graphs and plans: shapes, lowering and the gradient rule. */
#include "ops/custom.h"

#include "ops/added_loss.h"
#include "ops/arrange.h"
#include "ops/elementwise.h"

#include <stdio.h>

static _Atomic(const custom_ops *) latest;

static const moonlet_custom_kind *kind_of(const op *which) {
  return &((const custom_ops *)which->variant)->kind;
}

static moonlet_shape without_last_ones(moonlet_shape shape) {
  while (shape.rank > 1 && shape.dims[shape.rank - 1] == 1)
    shape.rank--;
  return shape;
}

static moonlet_status check_label(const moonlet_custom_kind *kind, const operand *label,
                                  const moonlet_shape *wanted, moonlet_error *error) {
  if (kind->label == MOONLET_ID_LABEL)
    TRY(expect_ids(label, "the labels", error));
  moonlet_shape given = without_last_ones(label->shape), bare = without_last_ones(*wanted);
  return moonlet_shape_equal(&given, &bare) ? MOONLET_OK
                                            : expect_shape(label, wanted, "the labels", error);
}

static moonlet_status check_weights(const op_call *call, const moonlet_setup *setup,
                                    moonlet_error *error) {
  int first = custom_first_weight(kind_of(call->op));
  if (call->input_count != first + setup->weight_count)
    return invalid(error, "it has %d weights, but %s.setup asks for %d",
                   (int)max64(call->input_count - first, 0), kind_of(call->op)->name,
                   setup->weight_count);
  for (int i = 0; i < setup->weight_count; i++) {
    const moonlet_weight_request *wanted = &setup->weights[i];
    const operand *given = &call->in[first + i];
    if (!given->present || given->dtype != MOONLET_F32)
      return invalid(error, "its weight '%s' is missing", wanted->name);
    if (!moonlet_shape_equal(&given->shape, &wanted->shape))
      return invalid(error,
                     "its weight '%s' is %s, but %s.setup now asks for %s; a weight's shape must "
                     "not depend on the batch or another open axis",
                     wanted->name, OPERAND_TEXT(given), kind_of(call->op)->name,
                     SHAPE_TEXT(&wanted->shape));
  }
  return MOONLET_OK;
}

static moonlet_status infer_declared(const op_call *call, moonlet_error *error) {
  const moonlet_custom_kind *kind = kind_of(call->op);
  moonlet_setup setup;
  TRY(custom_set_up(kind, call->settings, call->in, &setup, error));
  if (kind->label && call->in[kind->max_inputs].present)
    TRY(check_label(kind, &call->in[kind->max_inputs], &setup.label, error));
  for (int i = 0; i < kind->outputs; i++)
    call->out[i].shape = setup.outputs[i];
  return check_weights(call, &setup, error);
}

static value *emit_label(builder *b, const moonlet_custom_kind *kind, value *label,
                         const moonlet_setup *setup) {
  if (!label) {
    b->asked_for_labels |= b->training;
    label = b->labels;
  }
  if (!label || b->failed ||
      !builder_check(b, check_label(kind, &label->type, &setup->label, b->error)))
    return NULL;
  return emit_cast(b, label, kind->label == MOONLET_ID_LABEL ? MOONLET_I64 : MOONLET_F32);
}

static void gather_inputs(builder *b, const moonlet_custom_kind *kind, const moonlet_setup *setup,
                          value *const *in, value **inputs) {
  custom_places at = custom_places_of(kind, setup->weight_count);
  for (int i = 0; i < setup->input_count; i++)
    inputs[i] = emit_cast(b, in[i], kind->id_inputs >> i & 1 ? MOONLET_I64 : MOONLET_F32);
  if (kind->label)
    inputs[kind->max_inputs] = emit_label(b, kind, in[kind->max_inputs], setup);
  for (int i = 0; i < setup->weight_count; i++) {
    value *weight = inputs[at.weights + i] = in[at.weights + i];
    if (kind->reads_moments && b->emit_moment && made_by(weight, &op_parameter)) {
      inputs[at.first_moments + i] = b->emit_moment(b, weight->node->parameter, 0);
      inputs[at.second_moments + i] = b->emit_moment(b, weight->node->parameter, 1);
    }
  }
}

static void emit_forward(builder *b, const custom_ops *ops, const custom_settings *s,
                         value *const *in, value **results) {
  const moonlet_setup *setup = &s->setup;
  custom_places at = custom_places_of(&ops->kind, setup->weight_count);
  value *inputs[OP_MAX_INPUTS] = {0};
  gather_inputs(b, &ops->kind, setup, in, inputs);
  emit_all(b, &ops->forward, s, inputs, at.saved, results);
  if (ops->kind.adds_loss)
    builder_add_to_loss(b, results[at.loss_slot]);
  for (int i = 0, slot = at.statistic_slots; s->training && i < setup->weight_count; i++)
    if (setup->weights[i].statistic)
      emit_blend(b, inputs[at.weights + i], results[slot++], 1);
}

static void lower(builder *b, const void *settings, value *const *in, value **out) {
  const custom_ops *ops = b->lowering->variant;
  const moonlet_custom_kind *kind = &ops->kind;
  operand types[MOONLET_CUSTOM_MAX_INPUTS];
  for (int i = 0; i < kind->max_inputs; i++)
    types[i] = in[i] ? in[i]->type : (operand){0};
  custom_settings *s = malloc(ops->forward.settings_size);
  value *results[OP_MAX_OUTPUTS] = {0};
  if (!s) {
    builder_check(b, out_of_memory(b->error));
  } else if (builder_check(b, custom_set_up(kind, settings, types, &s->setup, b->error))) {
    s->training = b->training;
    s->stream = builder_random_stream(b);
    memcpy(s->own, settings, kind->settings_size);
    emit_forward(b, ops, s, in, results);
  }
  memcpy(out, results, (size_t)kind->outputs * sizeof(value *));
  free(s);
}

static moonlet_status infer_forward(const op_call *call, moonlet_error *error) {
  const moonlet_custom_kind *kind = kind_of(call->op);
  const custom_settings *s = call->settings;
  const moonlet_setup *setup = &s->setup;
  custom_places at = custom_places_of(kind, setup->weight_count);
  if (setup->saved_bytes > SHAPE_MAX_COUNT || setup->scratch_bytes > SHAPE_MAX_COUNT)
    return invalid(error, "%s.setup asks for over %s of scratch or saved memory", kind->name,
                   BYTES_TEXT(SHAPE_MAX_COUNT));
  for (int i = 0; i < kind->outputs; i++)
    call->out[i].shape = setup->outputs[i];
  call->out[at.saved_slot].dtype = MOONLET_U8;
  call->out[at.saved_slot].shape = MOONLET_SHAPE((int64_t)setup->saved_bytes);
  int slot = at.statistic_slots;
  for (int i = 0; s->training && i < setup->weight_count; i++)
    if (setup->weights[i].statistic)
      call->out[slot++].shape = setup->weights[i].shape;
  while (slot < call->op->outputs)
    call->out[slot++].shape = MOONLET_SHAPE(0);
  return MOONLET_OK;
}

/* The outputs of `backward` are the gradients of the inputs' places, then those of the weights. */
static int input_of_gradient(const moonlet_custom_kind *kind, int slot) {
  return slot < kind->max_inputs ? slot : slot - kind->max_inputs + custom_first_weight(kind);
}

static int gradient_count(const op *which, const custom_settings *s) {
  return kind_of(which)->max_inputs + s->setup.weight_count;
}

static moonlet_status infer_backward(const op_call *call, moonlet_error *error) {
  (void)error;
  for (int slot = 0; slot < call->op->outputs; slot++)
    call->out[slot].shape = slot < gradient_count(call->op, call->settings)
                                ? call->in[input_of_gradient(kind_of(call->op), slot)].shape
                                : MOONLET_SHAPE(0);
  return MOONLET_OK;
}

static void grad(builder *b, const node *n, value *const *dy, value **dx) {
  const custom_ops *ops = n->op->variant;
  const moonlet_custom_kind *kind = &ops->kind;
  const custom_settings *s = n->settings;
  if (!kind->backward) {
    builder_fail(b,
                 "%s has no backward function, but training needs its gradient: give it one, "
                 "or detach its output",
                 kind->name);
    return;
  }
  custom_places at = custom_places_of(kind, s->setup.weight_count);
  value *inputs[OP_MAX_INPUTS], *results[OP_MAX_OUTPUTS];
  memcpy(inputs, n->in, sizeof inputs);
  inputs[at.saved] = output_of(n, at.saved_slot);
  if (kind->adds_loss)
    inputs[at.loss_gradient] = dy[at.loss_slot];
  for (int i = 0; i < kind->outputs; i++) {
    inputs[at.output_gradients + i] = dy[i] ? dy[i] : emit_zeros(b, n->out[i].type.shape);
    if (kind->backward_reads_outputs)
      inputs[at.outputs + i] = output_of(n, i);
  }
  emit_all(b, &ops->backward, s, inputs, at.end, results);
  for (int slot = 0; slot < gradient_count(n->op, s); slot++)
    dx[input_of_gradient(kind, slot)] = results[slot];
}

static size_t scratch(const op_call *call, int threads, bool lean) {
  (void)threads, (void)lean;
  return ((const custom_settings *)call->settings)->setup.scratch_bytes;
}

static double flops(const op_call *call) {
  const double usual_for_an_element = 10;
  const moonlet_setup *setup = &((const custom_settings *)call->settings)->setup;
  double forward =
      setup->flops > 0 ? setup->flops : usual_for_an_element * (double)operand_count(call->in);
  return call->op->grad ? forward : 2 * forward;
}

static bool always_mixes(const op_call *call) {
  return kind_of(call->op)->mixing == MOONLET_MIXES_SAMPLES;
}

bool custom_mixes_in_training(const op *declared) {
  return declared->lower == lower && kind_of(declared)->mixing != MOONLET_KEEPS_SAMPLES_APART;
}

static bool mixes_in_training(const op_call *call) {
  return custom_mixes_in_training(&((const custom_ops *)call->op->variant)->declared);
}

void custom_ops_publish(custom_ops *ops, const moonlet_custom_kind *kind) {
  bool weighted = kind->catalogue == MOONLET_LAYERS;
  int gradients = weighted ? MOONLET_CUSTOM_MAX_INPUTS : kind->max_inputs;
  ops->kind = *kind;
  snprintf(ops->name, sizeof ops->name, CUSTOM_OP_PREFIX "%s", kind->name);
  snprintf(ops->backward_name, sizeof ops->backward_name, CUSTOM_OP_PREFIX "%s_grad", kind->name);
  ops->declared = (op){.name = ops->name,
                       .options = kind->options,
                       .settings_size = kind->settings_size,
                       .min_inputs = kind->min_inputs + (kind->catalogue == MOONLET_LOSSES),
                       .max_inputs = input_of_gradient(kind, gradients),
                       .outputs = kind->outputs,
                       .flags = kind->adds_loss ? OP_ADDS_LOSS : 0,
                       .variant = ops,
                       .infer = infer_declared,
                       .lower = lower,
                       .mixes_samples = always_mixes};
  ops->forward = ops->backward =
      (op){.name = ops->name,
           .settings_size = sizeof(custom_settings) + kind->settings_size,
           .max_inputs = weighted ? OP_MAX_INPUTS : custom_places_of(kind, 0).end,
           .variant = ops,
           .scratch = scratch,
           .flops = flops};
  ops->forward.outputs = weighted ? OP_MAX_OUTPUTS : custom_places_of(kind, 0).statistic_slots;
  ops->forward.infer = infer_forward;
  ops->forward.run = custom_run_forward;
  ops->forward.grad = grad;
  ops->forward.mixes_samples = mixes_in_training;
  ops->backward.name = ops->backward_name;
  ops->backward.outputs = gradients;
  ops->backward.optional_outputs = (1U << gradients) - 1;
  ops->backward.shape_only = kind->backward_skips_inputs ? (1U << kind->max_inputs) - 1 : 0;
  ops->backward.infer = infer_backward;
  ops->backward.run = custom_run_backward;
  ops->earlier = latest;
  latest = ops;
}

const op *custom_op_find(const char *name) {
  for (const custom_ops *ops = latest; ops; ops = ops->earlier)
    if (!strcmp(ops->name, name))
      return &ops->declared;
  return NULL;
}
