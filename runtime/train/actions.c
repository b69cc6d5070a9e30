#include "train/actions.h"

#include "ops/elementwise.h"

enum { WEIGHT, GRADIENT, FIRST_MOMENT, SECOND_MOMENT };

static moonlet_status infer_nothing(const op_call *call, moonlet_error *error) {
  (void)call, (void)error;
  return MOONLET_OK;
}

typedef struct {
  optimizer_slot *slot;
  bool may_reorder; /* its gradient comes from outside, and the weight has an order of its own */
} update_settings;

static size_t update_scratch(const op_call *call, int threads, bool lean) {
  (void)threads, (void)lean;
  const update_settings *s = call->settings;
  return s->may_reorder ? (size_t)operand_bytes(&call->in[GRADIENT]) : 0;
}

static const float *gradient_as_stored(const op_call *call) {
  const update_settings *s = call->settings;
  const trainer *t = call->state->trainer;
  if (!s->may_reorder || !t->in_users_order)
    return call->in[GRADIENT].data;
  layout stored = parameter_layout(s->slot->weight), given = layout_contiguous(&stored.shape);
  moonlet_tensor to = tensor_over(MOONLET_F32, &stored, call->scratch);
  moonlet_tensor from = tensor_over(MOONLET_F32, &given, call->in[GRADIENT].data);
  tensor_copy(&to, &from);
  return call->scratch;
}

static moonlet_status run_update(const op_call *call, moonlet_error *error) {
  optimizer_slot *slot = ((const update_settings *)call->settings)->slot;
  trainer *t = call->state->trainer;
  const operand *in = call->in;
  if (!in[GRADIENT].data)
    return MOONLET_OK;
  update_rule rule = optimizer_rule(t->optimizer, slot, t->rate);
  rule.gradient_scale =
      (float)(t->gradient_scale * clip_factor(slot->weight->clip_norm, t->own_norm));
  if (t->rehearsal)
    rule = (update_rule){rule.method, .shrink = 1, .keep1 = 1, .keep2 = 1, .eps = 1};
  update_target target = {operand_count(&in[WEIGHT]), gradient_as_stored(call), in[WEIGHT].data,
                          in[FIRST_MOMENT].data, in[SECOND_MOMENT].data};
  bool finite = KERNELS(update)->apply(&rule, &target);
  if (t->rehearsal)
    return MOONLET_OK;
  t->updated = true;
  slot->updates++;
  return finite ? MOONLET_OK
                : fail(error, MOONLET_NOT_FINITE, "the gradient of '%s' is not finite",
                       slot->weight->name);
}

static double update_flops(const op_call *call) {
  return (double)operand_count(call->in) * (call->in[SECOND_MOMENT].present ? 14 : 6);
}

static const op op_update = {
    .name = "update",
    .settings_size = sizeof(update_settings),
    .min_inputs = 2,
    .max_inputs = 4,
    .optional_outputs = 1,
    .mutates = 1 << WEIGHT | 1 << FIRST_MOMENT | 1 << SECOND_MOMENT,
    .infer = infer_nothing,
    .scratch = update_scratch,
    .run = run_update,
    .flops = update_flops,
};

value *emit_update(builder *b, moonlet_optimizer *optimizer, value *weight, value *gradient) {
  optimizer_slot *slot;
  if (b->failed ||
      !builder_check(b, optimizer_slot_for(optimizer, weight->node->parameter, &slot, b->error)))
    return weight;
  parameter *p = weight->node->parameter;
  p->away &= p->swap != NULL; /* the file that it was loaded from is only read */
  value *inputs[] = {weight, gradient, NULL, NULL};
  int moments = optimizer_moment_count(optimizer);
  for (int m = 0; m < moments; m++)
    inputs[FIRST_MOMENT + m] = emit_parameter(b, slot->moments[m]);
  layout stored = parameter_layout(p);
  update_settings settings = {slot, made_by(gradient, &op_input) && !layout_is_contiguous(&stored)};
  return emit(b, &op_update, &settings, inputs, FIRST_MOMENT + moments);
}

typedef struct {
  int group, weight;
} gather_settings;

static gathered_gradient *sum_of(const op_call *call) {
  const gather_settings *s = call->settings;
  const trainer *t = call->state->trainer;
  return accumulation_at(t->gathered, s->group, s->weight);
}

static moonlet_status run_gather(const op_call *call, moonlet_error *error) {
  const trainer *t = call->state->trainer;
  gathered_gradient *to = sum_of(call);
  float *sum = moonlet_tensor_data(to->sum);
  bool counts = !t->rehearsal && !call->state->stands_in;
  if (sum != call->in->data || !counts)
    KERNELS(update)->blend(sum, to->filled, call->in->data, counts, operand_count(call->in));
  to->filled |= !t->rehearsal;
  (void)error;
  return MOONLET_OK;
}

static const op op_gather = {
    .name = "gather_gradient",
    .settings_size = sizeof(gather_settings),
    .min_inputs = 1,
    .max_inputs = 1,
    .optional_outputs = 1,
    .infer = infer_nothing,
    .run = run_gather,
};

void *empty_sum_for(const op_call *call) {
  if (call->op != &op_gather || sum_of(call)->filled)
    return NULL;
  return moonlet_tensor_data(sum_of(call)->sum);
}

value *emit_accumulate(builder *b, int group, int weight, value *gradient) {
  return EMIT(b, &op_gather, (&(gather_settings){group, weight}), gradient);
}

/* The output is never made, and only tells a reader of the plan the bucket's size. */
static moonlet_status infer_all_reduce(const op_call *call, moonlet_error *error) {
  (void)error;
  call->out->shape = MOONLET_SHAPE(((const bucket *)call->settings)->floats);
  return MOONLET_OK;
}

static moonlet_status run_all_reduce(const op_call *call, moonlet_error *error) {
  (void)error;
  const trainer *t = call->state->trainer;
  if (t->sums)
    t->sums->ready = ((const bucket *)call->settings)->end;
  return MOONLET_OK;
}

const op op_all_reduce = {
    .name = "all_reduce",
    .settings_size = sizeof(bucket),
    .min_inputs = 1,
    .max_inputs = 1,
    .optional_outputs = 1,
    .shape_only = 1,
    .infer = infer_all_reduce,
    .run = run_all_reduce,
};

value *emit_all_reduce(builder *b, bucket which, value *last) {
  return EMIT(b, &op_all_reduce, &which, last);
}

static moonlet_status run_whole_count(const op_call *call, moonlet_error *error) {
  (void)error;
  const trainer *t = call->state->trainer;
  *(float *)call->out->data =
      (float)(t->counts ? t->counts[*(const int *)call->settings]
                        : element_number(call->in->dtype, call->in->data, 0));
  return MOONLET_OK;
}

/* It takes the sum only so as not to be folded, where the count is a constant. */
static const op op_whole_count = {.name = "whole_count",
                                  .settings_size = sizeof(int),
                                  .min_inputs = 2,
                                  .max_inputs = 2,
                                  .infer = infer_nothing,
                                  .run = run_whole_count};

value *emit_whole_count(builder *b, int loss, value *count, value *sum) {
  return EMIT(b, &op_whole_count, &loss, count, sum);
}

static moonlet_status infer_copy(const op_call *call, moonlet_error *error) {
  call->out->shape = call->in->shape;
  return expect_f32(call->in, ANY_RANK, "a gradient", error);
}

static moonlet_status run_copy(const op_call *call, moonlet_error *error) {
  (void)error;
  memcpy(call->out->data, call->in->data, (size_t)operand_bytes(call->in));
  return MOONLET_OK;
}

static const op op_copy = {
    .name = "copy", .min_inputs = 1, .max_inputs = 1, .infer = infer_copy, .run = run_copy};

value *emit_own_gradient(builder *b, value *gradient) {
  gradient = emit_cast(b, gradient, MOONLET_F32);
  return value_parameter(gradient) ? EMIT(b, &op_copy, NULL, gradient) : gradient;
}
