#include "ops/expert.h"

#include "kernels/quant_gemm.h"
#include "kernels/update.h"
#include "ops/families.h"
#include "ops/quantized.h"

#include <math.h>

enum { ROW_TILE = 64, MATRICES = 3 };

const option_spec expert_options[] = {
    {OPTION(INT, expert_settings, id), .required = true, .max = INT32_MAX,
     .doc = "The expert's id."},
    {0},
};

static moonlet_status check_weight(const op_call *call, int input, int64_t rows, int64_t cols,
                                   moonlet_error *error) {
  const operand *w = &call->in[input];
  int64_t id = ((const expert_settings *)call->settings)->id;
  if (w->shape.rank == 3 && id >= w->shape.dims[0])
    return invalid(error, "there is no expert %lld in weights of %s", (long long)id,
                   OPERAND_TEXT(w));
  moonlet_shape wanted =
      w->shape.rank == 3 ? MOONLET_SHAPE(w->shape.dims[0], rows, cols) : MOONLET_SHAPE(rows, cols);
  return expect_shape(w, &wanted, "an expert's weight", error);
}

static moonlet_status infer(const op_call *call, moonlet_error *error) {
  const operand *in = call->in;
  TRY(expect_f32(&in[EXPERT_X], 3, "the input", error));
  TRY(expect_f32(&in[EXPERT_SUM], 3, "the sum", error));
  TRY(expect_shape(&in[EXPERT_SUM], &in[EXPERT_X].shape, "the sum", error));
  TRY(expect_f32(&in[EXPERT_SHARES], 3, "the shares", error));
  TRY(expect_ids(&in[EXPERT_IDS], "the choices", error));
  moonlet_shape choices = in[EXPERT_X].shape;
  choices.dims[2] = operand_dim(&in[EXPERT_SHARES], 2);
  TRY(expect_shape(&in[EXPERT_SHARES], &choices, "the shares", error));
  TRY(expect_shape(&in[EXPERT_IDS], &choices, "the choices", error));
  int64_t width = operand_dim(&in[EXPERT_X], 2);
  int64_t inner = in[EXPERT_GATE].shape.rank >= 2 ? operand_dim(&in[EXPERT_GATE], -2) : 0;
  if (inner == 0 || inner % 2 != 0 || width % 2 != 0)
    return invalid(error, "an expert's widths must be even, got %s",
                   OPERAND_TEXT(&in[EXPERT_GATE]));
  TRY(check_weight(call, EXPERT_GATE, inner, width, error));
  TRY(check_weight(call, EXPERT_UP, inner, width, error));
  TRY(check_weight(call, EXPERT_DOWN, width, inner, error));
  call->out->shape = in[EXPERT_X].shape;
  return MOONLET_OK;
}

typedef struct {
  quant_matrix matrices[MATRICES];
  void *rooms[MATRICES], *product;
  float *x, *gate, *up; /* the result takes x's place */
  int64_t most_rows, bytes;
} workspace;

/* Without a base, it only counts the bytes of all but `product`. */
static workspace workspace_at(const op_call *call, char *base) {
  const operand *x = &call->in[EXPERT_X];
  workspace w = {.most_rows = min64(operand_dim(x, 0) * operand_dim(x, 1), ROW_TILE)};
  for (int i = 0; i < MATRICES; i++) {
    const operand *weight = &call->in[EXPERT_GATE + i];
    w.matrices[i] = operand_matrix(weight);
    w.matrices[i].rows = operand_dim(weight, -2);
    w.rooms[i] =
        scratch_take(base, &w.bytes, (int64_t)operand_rows_room(weight, w.matrices[i].rows));
  }
  int64_t column = w.most_rows * (int64_t)sizeof(float);
  w.x = scratch_take(base, &w.bytes, column * w.matrices[0].cols);
  w.gate = scratch_take(base, &w.bytes, column * w.matrices[0].rows);
  w.up = scratch_take(base, &w.bytes, column * w.matrices[0].rows);
  w.product = scratch_take(base, &w.bytes, 0);
  return w;
}

static quant_forward widening(const workspace *w, int64_t rows) {
  const quant_matrix *m = w->matrices;
  return (quant_forward){
      rows, w->x, m->cols, 2, {{m[0], w->gate, m->rows}, {m[1], w->up, m->rows}}};
}

static quant_forward narrowing(const workspace *w, int64_t rows) {
  const quant_matrix *down = &w->matrices[2];
  return (quant_forward){rows, w->gate, down->cols, 1, {{*down, w->x, down->rows}}};
}

static size_t scratch(const op_call *call, int threads, bool lean) {
  workspace w = workspace_at(call, NULL);
  int64_t most = 0;
  for (int64_t rows = 1; rows <= w.most_rows; rows++) {
    const quant_forward products[] = {widening(&w, rows), narrowing(&w, rows)};
    for (int i = 0; i < COUNT_OF(products); i++)
      most =
          max64(most, (int64_t)KERNELS(quant_gemm)->forward_scratch(&products[i], threads, lean));
  }
  return (size_t)(w.bytes + most);
}

static moonlet_status fetch_weights(const op_call *call, workspace *w, moonlet_error *error) {
  for (int i = 0; i < MATRICES; i++) {
    const operand *weight = &call->in[EXPERT_GATE + i];
    int64_t rows = operand_dim(weight, -2);
    int64_t first =
        weight->shape.rank == 3 ? ((const expert_settings *)call->settings)->id * rows : 0;
    TRY(operand_rows(weight, (span){first, first + rows}, w->rooms[i], &w->matrices[i], error));
  }
  return MOONLET_OK;
}

/* `chosen` has places among the ids. */
static void serve(const op_call *call, const workspace *w, const int64_t *chosen, int64_t count) {
  int64_t width = w->matrices[0].cols, choices = operand_dim(&call->in[EXPERT_IDS], 2);
  const float *x = call->in[EXPERT_X].data, *shares = call->in[EXPERT_SHARES].data;
  for (int64_t i = 0; i < count; i++)
    memcpy(w->x + i * width, x + chosen[i] / choices * width, (size_t)width * sizeof(float));
  quant_forward product = widening(w, count);
  KERNELS(quant_gemm)->forward(&product, w->product, call->lean);
  for (int64_t i = 0; i < count * w->matrices[0].rows; i++)
    w->gate[i] = w->gate[i] / (1 + expf(-w->gate[i])) * w->up[i];
  product = narrowing(w, count);
  KERNELS(quant_gemm)->forward(&product, w->product, call->lean);
  for (int64_t i = 0; i < count; i++)
    KERNELS(update)->blend((float *)call->out->data + chosen[i] / choices * width, 1,
                           w->x + i * width, shares[chosen[i]], width);
}

static moonlet_status run(const op_call *call, moonlet_error *error) {
  const operand *ids = &call->in[EXPERT_IDS];
  int64_t own = ((const expert_settings *)call->settings)->id, total = operand_count(ids), next = 0;
  if (call->out->data != call->in[EXPERT_SUM].data)
    memcpy(call->out->data, call->in[EXPERT_SUM].data, (size_t)operand_bytes(call->out));
  while (next < total && element_id(ids->dtype, ids->data, next) != own)
    next++;
  if (next == total)
    return MOONLET_OK;
  workspace w = workspace_at(call, call->scratch);
  TRY(fetch_weights(call, &w, error));
  while (next < total) {
    int64_t chosen[ROW_TILE], count = 0;
    for (; next < total && count < w.most_rows; next++)
      if (element_id(ids->dtype, ids->data, next) == own)
        chosen[count++] = next;
    if (count)
      serve(call, &w, chosen, count);
  }
  return MOONLET_OK;
}

static const op op_paged_expert = {
    .name = "expert",
    .settings_size = sizeof(expert_settings),
    .min_inputs = EXPERT_INPUTS,
    .max_inputs = EXPERT_INPUTS,
    .flags = OP_QUANTIZED,
    .overwrites = 1 << EXPERT_SUM,
    .infer = infer,
    .scratch = scratch,
    .run = run,
};

static void lower(builder *b, const void *settings, value *const *in, value **out) {
  value *inputs[EXPERT_INPUTS];
  if (b->training)
    builder_fail(b, "a mixture of experts is for inference, and cannot be trained");
  for (int i = 0; i < EXPERT_INPUTS; i++)
    inputs[i] = i < EXPERT_GATE ? in[i] : emit_paged(b, stored_weight(in[i]));
  *out = emit(b, &op_paged_expert, settings, inputs, EXPERT_INPUTS);
}

static moonlet_status infer_model_op(const op_call *call, moonlet_error *error) {
  for (int i = EXPERT_GATE; i < EXPERT_INPUTS; i++)
    TRY(expect_f32(&call->in[i], ANY_RANK, "an expert's weight", error));
  return infer(call, error);
}

const op op_expert = {
    .name = "expert",
    .options = expert_options,
    .settings_size = sizeof(expert_settings),
    .min_inputs = EXPERT_INPUTS,
    .max_inputs = EXPERT_INPUTS,
    .infer = infer_model_op,
    .lower = lower,
};

const op *const expert_ops[] = {&op_expert, NULL};
