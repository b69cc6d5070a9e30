/* A graph holds "recurrent". Planning turns it into a forward op that also gives what its backward
 * op needs, and into the changes of any carried state. */
#include "ops/recurrent.h"

#include "ops/families.h"
#include "ops/ids.h"
#include "ops/product.h"
#include "ops/reduce.h"

typedef struct {
  int cell;
  bool reverse;
} recurrent_settings;

static const option_spec options[] = {
    {OPTION(CHOICE, recurrent_settings, cell), .required = true,
     .choices = (const char *const[]){"tanh", "relu", "lstm", "gru", NULL}},
    {OPTION(BOOL, recurrent_settings, reverse)},
    {0},
};

static const op op_recurrent_backward;

/* The inputs of every op here start alike. */
enum { IN_WIDE, IN_WEIGHT, IN_LENGTHS };
enum { IN_BIAS = IN_LENGTHS + 1, IN_H, IN_C, FORWARD_INPUTS };
enum { IN_KEPT = IN_LENGTHS + 1, IN_PREVIOUS, IN_D_SEQUENCE, IN_D_LAST_H, BACKWARD_INPUTS };
enum { OUT_GATES, OUT_SEQUENCE, OUT_LAST_H, OUT_LAST_C, OUT_PREVIOUS, OUT_KEPT, FORWARD_OUTPUTS };

static recurrence recurrence_of(const op_call *call, bool lean) {
  const recurrent_settings *s = call->settings;
  const operand *wide = &call->in[IN_WIDE], *weight = &call->in[IN_WEIGHT];
  return (recurrence){.cell = (cell_kind)s->cell,
                      .batch = operand_dim(wide, 0),
                      .steps = operand_dim(wide, 1),
                      .units = operand_dim(weight, 1),
                      .reverse = s->reverse,
                      .lean = lean,
                      .weight = weight->data};
}

static moonlet_status expect_lengths(const operand *lengths, int64_t batch, moonlet_error *error) {
  TRY(expect_ids(lengths, "the lengths", error));
  if (lengths->shape.rank == 0 || operand_dim(lengths, 0) != batch ||
      operand_count(lengths) != batch)
    return invalid(error, "the lengths must be one integer for each sample, not %s",
                   OPERAND_TEXT(lengths));
  return MOONLET_OK;
}

static moonlet_status check_inputs(const op_call *call, moonlet_error *error) {
  const operand *in = call->in;
  TRY(expect_f32(&in[IN_WIDE], 3, "the input", error));
  TRY(expect_f32(&in[IN_WEIGHT], 2, "the weight", error));
  recurrence r = recurrence_of(call, false);
  int64_t width = cell_gates(r.cell) * r.units;
  TRY(expect_shape(&in[IN_WEIGHT], &MOONLET_SHAPE(width, r.units), "the weight", error));
  TRY(expect_shape(&in[IN_WIDE], &MOONLET_SHAPE(r.batch, r.steps, width), "the input", error));
  if (in[IN_LENGTHS].present)
    TRY(expect_lengths(&in[IN_LENGTHS], r.batch, error));
  if (in[IN_BIAS].present) {
    TRY(expect_f32(&in[IN_BIAS], 1, "the bias", error));
    TRY(expect_shape(&in[IN_BIAS], &MOONLET_SHAPE(width), "the bias", error));
  }
  for (int i = IN_H; i <= IN_C; i++)
    if (in[i].present) {
      TRY(expect_f32(&in[i], 2, "the state", error));
      TRY(expect_shape(&in[i], &MOONLET_SHAPE(operand_dim(&in[i], 0), r.units), "the state",
                       error));
    }
  return MOONLET_OK;
}

static moonlet_status infer_recurrent(const op_call *call, moonlet_error *error) {
  TRY(check_inputs(call, error));
  recurrence r = recurrence_of(call, false);
  call->out[0].shape = MOONLET_SHAPE(r.batch, r.steps, r.units);
  call->out[1].shape = MOONLET_SHAPE(r.batch, r.units);
  return MOONLET_OK;
}

static moonlet_status infer_forward(const op_call *call, moonlet_error *error) {
  TRY(check_inputs(call, error));
  recurrence r = recurrence_of(call, false);
  operand *out = call->out;
  out[OUT_GATES].shape = call->in[IN_WIDE].shape;
  out[OUT_SEQUENCE].shape = out[OUT_PREVIOUS].shape = out[OUT_KEPT].shape =
      MOONLET_SHAPE(r.batch, r.steps, r.units);
  out[OUT_LAST_H].shape = out[OUT_LAST_C].shape = MOONLET_SHAPE(r.batch, r.units);
  return MOONLET_OK;
}

static moonlet_status infer_backward(const op_call *call, moonlet_error *error) {
  (void)error;
  call->out[0].shape = call->out[1].shape = call->in[IN_WIDE].shape;
  return MOONLET_OK;
}

/* The scratch starts with the lengths, as i64. */
static size_t lengths_bytes(const op_call *call) {
  return (size_t)round_up(operand_dim(&call->in[IN_WIDE], 0) * (int64_t)sizeof(int64_t),
                          CACHE_LINE);
}

static size_t scratch(const op_call *call, int threads, bool lean) {
  recurrence r = recurrence_of(call, lean);
  bool backward = call->op == &op_recurrent_backward;
  return lengths_bytes(call) + KERNELS(recurrent)->scratch(&r, backward, threads);
}

static moonlet_status prepare(const op_call *call, recurrence *r, moonlet_error *error) {
  *r = recurrence_of(call, call->lean);
  const operand *given = &call->in[IN_LENGTHS];
  if (!given->present)
    return MOONLET_OK;
  TRY(check_lengths(call, given, r->steps, error));
  int64_t *lengths = call->scratch;
  for (int64_t i = 0; i < r->batch; i++)
    lengths[i] = element_id(given->dtype, given->data, i);
  r->lengths = lengths;
  return MOONLET_OK;
}

static float *floats_of(const operand *x) {
  return x->present ? x->data : NULL;
}

static moonlet_status run_forward(const op_call *call, moonlet_error *error) {
  recurrence r;
  TRY(prepare(call, &r, error));
  recurrent_forward io = {
      .projected = floats_of(&call->in[IN_WIDE]),
      .bias = floats_of(&call->in[IN_BIAS]),
      .first_h = floats_of(&call->in[IN_H]),
      .first_c = floats_of(&call->in[IN_C]),
      .sequence = floats_of(&call->out[OUT_SEQUENCE]),
      .last_h = floats_of(&call->out[OUT_LAST_H]),
      .last_c = floats_of(&call->out[OUT_LAST_C]),
      .gates = floats_of(&call->out[OUT_GATES]),
      .previous = floats_of(&call->out[OUT_PREVIOUS]),
      .kept = floats_of(&call->out[OUT_KEPT]),
  };
  KERNELS(recurrent)->forward(&r, &io, (char *)call->scratch + lengths_bytes(call));
  return MOONLET_OK;
}

static moonlet_status run_backward(const op_call *call, moonlet_error *error) {
  recurrence r;
  TRY(prepare(call, &r, error));
  recurrent_backward io = {
      .gates = floats_of(&call->in[IN_WIDE]),
      .kept = floats_of(&call->in[IN_KEPT]),
      .previous = floats_of(&call->in[IN_PREVIOUS]),
      .d_sequence = floats_of(&call->in[IN_D_SEQUENCE]),
      .d_last_h = floats_of(&call->in[IN_D_LAST_H]),
      .d_projected = floats_of(&call->out[0]),
      .d_recurrent = floats_of(&call->out[1]),
  };
  KERNELS(recurrent)->backward(&r, &io, (char *)call->scratch + lengths_bytes(call));
  return MOONLET_OK;
}

static double flops(const op_call *call) {
  return 2.0 * (double)operand_count(&call->in[IN_WIDE]) *
         (double)operand_dim(&call->in[IN_WEIGHT], 1);
}

static const op op_recurrent_backward = {
    .name = "recurrent_backward",
    .settings_size = sizeof(recurrent_settings),
    .min_inputs = IN_WEIGHT + 1,
    .max_inputs = BACKWARD_INPUTS,
    .outputs = 2,
    .optional_outputs = 1U << 1,
    .overwrites = 1U << IN_WIDE,
    .infer = infer_backward,
    .scratch = scratch,
    .run = run_backward,
    .flops = flops,
};

static void grad(builder *b, const node *n, value *const *dy, value **dx) {
  int cell = ((const recurrent_settings *)n->settings)->cell;
  value *previous = output_of(n, OUT_PREVIOUS);
  dx[IN_WIDE] =
      EMIT(b, &op_recurrent_backward, n->settings, output_of(n, OUT_GATES), n->in[IN_WEIGHT],
           n->in[IN_LENGTHS], cell == CELL_LSTM || cell == CELL_GRU ? output_of(n, OUT_KEPT) : NULL,
           cell == CELL_GRU ? previous : NULL, dy[OUT_SEQUENCE], dy[OUT_LAST_H]);
  if (b->failed)
    return;
  value *d_recurrent = sibling(dx[IN_WIDE], cell == CELL_GRU);
  dx[IN_WEIGHT] = emit_weight_gradient(b, d_recurrent, previous);
  if (n->in[IN_BIAS])
    dx[IN_BIAS] = emit_sum_to(b, d_recurrent, n->in[IN_BIAS]->type.shape);
}

static const op op_recurrent_forward = {
    .name = "recurrent_forward",
    .settings_size = sizeof(recurrent_settings),
    .min_inputs = IN_WEIGHT + 1,
    .max_inputs = FORWARD_INPUTS,
    .outputs = FORWARD_OUTPUTS,
    .optional_outputs = (1U << FORWARD_OUTPUTS) - 1,
    .overwrites = 1U << IN_WIDE,
    .infer = infer_forward,
    .scratch = scratch,
    .run = run_forward,
    .grad = grad,
    .flops = flops,
};

static void lower(builder *b, const void *settings, value *const *in, value **out) {
  moonlet_shape shape = MOONLET_SHAPE(value_dim(in[IN_WIDE], 0), value_dim(in[IN_WEIGHT], 1));
  value *h = in[IN_H] ? emit_state(b, in[IN_H], shape) : NULL;
  value *c = in[IN_C] ? emit_state(b, in[IN_C], shape) : NULL;
  value *given[FORWARD_OUTPUTS];
  emit_all(b, &op_recurrent_forward, settings,
           (value *[]){in[IN_WIDE], in[IN_WEIGHT], in[IN_LENGTHS], in[IN_BIAS], h, c},
           FORWARD_INPUTS, given);
  if (h)
    emit_blend(b, h, given[OUT_LAST_H], 1);
  if (c)
    emit_blend(b, c, given[OUT_LAST_C], 1);
  out[0] = given[OUT_SEQUENCE];
  out[1] = given[OUT_LAST_H];
}

/* A carried state has a row for each place in the whole batch. */
static bool mixes_samples(const op_call *call) {
  return call->in[IN_H].present || call->in[IN_C].present;
}

static const op op_recurrent = {
    .name = "recurrent",
    .options = options,
    .settings_size = sizeof(recurrent_settings),
    .min_inputs = IN_WEIGHT + 1,
    .max_inputs = FORWARD_INPUTS,
    .outputs = 2,
    .infer = infer_recurrent,
    .lower = lower,
    .mixes_samples = mixes_samples,
    .flops = flops,
};

const op *const recurrent_ops[] = {&op_recurrent, NULL};

recurrent_outputs emit_recurrence(builder *b, cell_kind cell, bool reverse, recurrent_inputs in) {
  recurrent_settings settings = {(int)cell, reverse};
  value *out[2];
  emit_all(b, &op_recurrent, &settings,
           (value *[]){in.projected, in.weight, in.lengths, in.bias, in.h, in.c}, FORWARD_INPUTS,
           out);
  return (recurrent_outputs){out[0], out[1]};
}
