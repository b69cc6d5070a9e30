/* Cross-entropy straight from the input of a frozen output layer. The classes pass a tile at a
 * time, so the logits never exist whole, and rows whose label is ignored cost nothing. */
#include "ops/cross_entropy.h"

#include "kernels/cross_entropy.h"
#include "kernels/quant_gemm.h"
#include "kernels/streamed_softmax.h"
#include "kernels/update.h"
#include "ops/arrange.h"
#include "ops/elementwise.h"
#include "ops/product.h"
#include "ops/quantized.h"

#include <math.h>

enum { FEATURES, WEIGHT, LABELS };
enum { TERMS, SLOPES }; /* a row's slope is the gradient of its term with respect to its features */
enum { FEWEST_CLASSES = 4096, CLASS_TILE = 1024, ROW_TILE = 512, LEAN_ROW_TILE = 128 };

typedef struct {
  int64_t *ids, *places; /* of all rows; of the tile's rows among them */
  streamed_row *state;
  float *features, *logits, *gathered;
  void *weights, *product;
  int64_t most_rows, bytes;
} workspace;

static quant_forward scoring(const workspace *w, int64_t rows, quant_matrix tile) {
  return (quant_forward){rows, w->features, tile.cols, 1, {{tile, w->logits, tile.rows}}};
}

static quant_backward gathering(const workspace *w, int64_t rows, quant_matrix tile, bool adds) {
  return (quant_backward){rows, w->gathered, tile.cols,
                          adds, .count = 1,  .parts = {{tile, w->logits, tile.rows}}};
}

/* Without a base, it only counts the bytes of all but `product`. */
static workspace workspace_at(const op_call *call, bool lean, char *base) {
  int64_t rows = operand_count(&call->in[LABELS]), width = operand_dim(&call->in[WEIGHT], 1);
  workspace w = {.most_rows = min64(rows, lean ? LEAN_ROW_TILE : ROW_TILE)};
  int64_t column = w.most_rows * (int64_t)sizeof(float);
  w.ids = scratch_take(base, &w.bytes, rows * (int64_t)sizeof(int64_t));
  w.places = scratch_take(base, &w.bytes, w.most_rows * (int64_t)sizeof(int64_t));
  w.state = scratch_take(base, &w.bytes, w.most_rows * (int64_t)sizeof(streamed_row));
  w.features = scratch_take(base, &w.bytes, column * width);
  w.logits = scratch_take(base, &w.bytes, column * CLASS_TILE);
  w.gathered = call->out[SLOPES].present ? scratch_take(base, &w.bytes, column * width) : NULL;
  w.weights =
      scratch_take(base, &w.bytes, (int64_t)operand_rows_room(&call->in[WEIGHT], CLASS_TILE));
  w.product = scratch_take(base, &w.bytes, 0);
  return w;
}

/* How many rows have a label is known only in a run, and fewer rows may take more scratch. */
static size_t scratch(const op_call *call, int threads, bool lean) {
  workspace w = workspace_at(call, lean, NULL);
  quant_matrix tile = operand_matrix(&call->in[WEIGHT]);
  int64_t sizes[] = {CLASS_TILE, (tile.rows - 1) % CLASS_TILE + 1}, most = 0;
  for (int i = 0; i < COUNT_OF(sizes); i++)
    for (int64_t rows = 1; rows <= w.most_rows; rows++) {
      tile.rows = sizes[i];
      quant_forward forward = scoring(&w, rows, tile);
      quant_backward backward = gathering(&w, rows, tile, true);
      most = max64(most, (int64_t)KERNELS(quant_gemm)->forward_scratch(&forward, threads, lean));
      if (call->out[SLOPES].present)
        most =
            max64(most, (int64_t)KERNELS(quant_gemm)->backward_scratch(&backward, threads, lean));
    }
  return (size_t)(w.bytes + most);
}

static moonlet_status pass_classes(const op_call *call, const workspace *w, int64_t rows,
                                   moonlet_error *error) {
  int64_t classes = operand_dim(&call->in[WEIGHT], 0);
  for (int64_t first = 0; first < classes; first += CLASS_TILE) {
    quant_matrix tile;
    TRY(operand_rows(&call->in[WEIGHT], (span){first, min64(first + CLASS_TILE, classes)},
                     w->weights, &tile, error));
    quant_forward forward = scoring(w, rows, tile);
    KERNELS(quant_gemm)->forward(&forward, w->product, call->lean);
    KERNELS(streamed_softmax)
        ->absorb(
            &(softmax_tile){rows, first, tile.rows, w->logits, w->state, w->gathered, tile.cols});
    quant_backward backward = gathering(w, rows, tile, first > 0);
    if (w->gathered)
      KERNELS(quant_gemm)->backward(&backward, w->product, call->lean);
  }
  return MOONLET_OK;
}

static moonlet_status finish_row(const op_call *call, const workspace *w, int64_t row,
                                 moonlet_error *error) {
  const streamed_row *s = &w->state[row];
  double largest = fmaxf(s->largest, s->label_logit), fade = exp(s->largest - largest);
  double others = s->sum * fade, total = others + exp(s->label_logit - largest);
  ((float *)call->out[TERMS].data)[w->places[row]] =
      (float)(log(total) + (largest - s->label_logit));
  if (!w->gathered)
    return MOONLET_OK;
  quant_matrix own;
  TRY(operand_rows(&call->in[WEIGHT], (span){s->label, s->label + 1}, w->weights, &own, error));
  float *slope = (float *)call->out[SLOPES].data + w->places[row] * own.cols;
  KERNELS(dequantize)->run(&own, (span){0, 1}, (span){0, own.cols}, slope, own.cols);
  KERNELS(update)->blend(slope, (float)(-others / total), w->gathered + row * own.cols,
                         (float)(fade / total), own.cols);
  return MOONLET_OK;
}

/* Copies the next labelled rows together, and gives their number. */
static int64_t take_rows(const op_call *call, const workspace *w, int64_t *next) {
  int64_t width = operand_dim(&call->in[WEIGHT], 1), rows = 0;
  size_t row_bytes = (size_t)width * sizeof(float);
  for (; *next < operand_count(&call->in[LABELS]) && rows < w->most_rows; ++*next) {
    if (w->ids[*next] != IGNORED_ROW) {
      memcpy(w->features + rows * width, (float *)call->in[FEATURES].data + *next * width,
             row_bytes);
      w->state[rows] = (streamed_row){w->ids[*next], .largest = -INFINITY};
      w->places[rows++] = *next;
      continue;
    }
    ((float *)call->out[TERMS].data)[*next] = 0;
    if (w->gathered)
      memset((float *)call->out[SLOPES].data + *next * width, 0, row_bytes);
  }
  return rows;
}

static moonlet_status run(const op_call *call, moonlet_error *error) {
  workspace w = workspace_at(call, call->lean, call->scratch);
  TRY(read_class_ids(call, &call->in[LABELS], operand_dim(&call->in[WEIGHT], 0), w.ids, error));
  for (int64_t next = 0, rows; (rows = take_rows(call, &w, &next)) > 0;) {
    TRY(pass_classes(call, &w, rows, error));
    for (int64_t row = 0; row < rows; row++)
      TRY(finish_row(call, &w, row, error));
  }
  return MOONLET_OK;
}

static moonlet_status infer(const op_call *call, moonlet_error *error) {
  (void)error;
  call->out[TERMS].shape = call->out[SLOPES].shape = call->in[FEATURES].shape;
  call->out[TERMS].shape.rank--;
  return MOONLET_OK;
}

static void grad(builder *b, const node *n, value *const *dy, value **dx) {
  int rank = value_rank(dy[TERMS]);
  dx[FEATURES] = emit_mul(b, output_of(n, SLOPES),
                          emit_regroup(b, dy[TERMS], rank, rank - 1, MOONLET_SHAPE(1)));
}

static double flops(const op_call *call) {
  double one_pass =
      2.0 * (double)operand_count(&call->in[FEATURES]) * (double)operand_dim(&call->in[WEIGHT], 0);
  return call->out[SLOPES].present ? 2 * one_pass : one_pass;
}

static const op op_streamed_loss = {
    .name = "streamed_cross_entropy",
    .settings_size = sizeof(cross_entropy_settings),
    .min_inputs = 3,
    .max_inputs = 3,
    .outputs = 2,
    .flags = OP_QUANTIZED,
    .optional_outputs = 1 << SLOPES,
    .infer = infer,
    .scratch = scratch,
    .run = run,
    .grad = grad,
    .flops = flops,
};

value *emit_streamed_loss(builder *b, const cross_entropy_settings *settings, const value *logits,
                          value *ids) {
  value *features, *weight;
  if (b->keeps_outputs || value_dim(logits, -1) < FEWEST_CLASSES ||
      !linear_factors(logits, &features, &weight))
    return NULL;
  const parameter *p = weight->node->parameter;
  if (!p || !p->frozen || value_rank(weight) != 2 || value_dim(weight, 1) % 2 != 0)
    return NULL;
  return EMIT(b, &op_streamed_loss, settings, features, emit_paged(b, weight), ids);
}
