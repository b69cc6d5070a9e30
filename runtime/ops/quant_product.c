/* Products with frozen weights as they are stored, forward and backward. */
#include "kernels/quant_gemm.h"
#include "ops/families.h"
#include "ops/quantized.h"

static moonlet_status infer_forward(const op_call *call, moonlet_error *error) {
  const operand *x = call->in;
  TRY(expect_f32(x, ANY_RANK, "the input", error));
  for (int i = 1; i < call->input_count; i++) {
    const operand *weight = &call->in[i];
    if (!weight->present || weight->shape.rank != 2 || weight->open || x->shape.rank == 0 ||
        operand_dim(weight, 1) != operand_dim(x, -1) || operand_count(weight) == 0 ||
        !(moonlet_dtype_is_float(weight->dtype) || moonlet_dtype_is_quantized(weight->dtype)))
      return invalid(error, "cannot multiply %s by a %s %s weight", OPERAND_TEXT(x),
                     OPERAND_TEXT(weight), moonlet_dtype_names[weight->dtype]);
    call->out[i - 1].shape = x->shape;
    call->out[i - 1].shape.dims[x->shape.rank - 1] = operand_dim(weight, 0);
  }
  return MOONLET_OK;
}

static quant_forward forward_of(const op_call *call) {
  const operand *x = call->in;
  quant_forward product = {shape_rows(&x->shape), x->data, operand_dim(x, -1)};
  for (int i = 0; i + 1 < call->input_count; i++)
    if (call->out[i].present)
      product.parts[product.count++] =
          (quant_output){operand_matrix(&call->in[i + 1]), call->out[i].data,
                         operand_dim(&call->out[i], -1), i ? (epilogue){0} : call->finish};
  return product;
}

static size_t forward_scratch(const op_call *call, int threads, bool lean) {
  quant_forward product = forward_of(call);
  return product.rows ? KERNELS(quant_gemm)->forward_scratch(&product, threads, lean) : 0;
}

static moonlet_status run_forward(const op_call *call, moonlet_error *error) {
  (void)error;
  quant_forward product = forward_of(call);
  if (product.rows)
    KERNELS(quant_gemm)->forward(&product, call->scratch, call->lean);
  return MOONLET_OK;
}

static double forward_flops(const op_call *call) {
  double weights = 0;
  for (int i = 1; i < call->input_count; i++)
    weights += call->out[i - 1].present ? (double)operand_count(&call->in[i]) : 0;
  return 2 * weights * (double)shape_rows(&call->in->shape);
}

static moonlet_status infer_backward(const op_call *call, moonlet_error *error) {
  (void)error;
  moonlet_shape *shape = &call->out->shape;
  *shape = call->in->shape;
  shape->dims[shape->rank - 1] = operand_dim(&call->in[1], 1);
  return MOONLET_OK;
}

static quant_backward backward_of(const op_call *call) {
  const operand *dx = call->out;
  quant_backward product = {shape_rows(&dx->shape), dx->data, operand_dim(dx, -1),
                            .finish = call->finish};
  for (const operand *dy = call->in; dy < call->in + call->input_count; dy += 2)
    product.parts[product.count++] =
        (quant_gradient){operand_matrix(dy + 1), dy->data, operand_dim(dy, -1)};
  return product;
}

static size_t backward_scratch(const op_call *call, int threads, bool lean) {
  quant_backward product = backward_of(call);
  return KERNELS(quant_gemm)->backward_scratch(&product, threads, lean);
}

static moonlet_status run_backward(const op_call *call, moonlet_error *error) {
  (void)error;
  quant_backward product = backward_of(call);
  KERNELS(quant_gemm)->backward(&product, call->scratch, call->lean);
  return MOONLET_OK;
}

static double backward_flops(const op_call *call) {
  double weights = 0;
  for (int i = 1; i < call->input_count; i += 2)
    weights += (double)operand_count(&call->in[i]);
  return 2 * weights * (double)shape_rows(&call->out->shape);
}

/* Takes pairs: the gradient of an output, and that output's weight. */
static const op op_quant_product_grad = {.name = "quant_product_grad",
                                         .min_inputs = 2,
                                         .max_inputs = 2 * QUANT_MOST_PARTS,
                                         .flags = OP_QUANTIZED | OP_EPILOGUE,
                                         .infer = infer_backward,
                                         .scratch = backward_scratch,
                                         .run = run_backward,
                                         .flops = backward_flops};

static void grad(builder *b, const node *n, value *const *dy, value **dx) {
  value *pairs[2 * QUANT_MOST_PARTS];
  int count = 0;
  for (int i = 1; i < n->input_count; i++)
    if (dy[i - 1]) {
      pairs[count++] = dy[i - 1];
      pairs[count++] = n->in[i];
    }
  dx[0] = emit(b, &op_quant_product_grad, NULL, pairs, count);
}

const op op_quant_product = {.name = "quant_product",
                             .min_inputs = 2,
                             .max_inputs = 1 + QUANT_MOST_PARTS,
                             .outputs = QUANT_MOST_PARTS,
                             .flags = OP_QUANTIZED | OP_EPILOGUE,
                             .optional_outputs = (1U << QUANT_MOST_PARTS) - 1,
                             .infer = infer_forward,
                             .scratch = forward_scratch,
                             .run = run_forward,
                             .grad = grad,
                             .flops = forward_flops};

const op *const quant_product_ops[] = {&op_quant_product, NULL};

/* A product far back would make its new output wait too long for its reader. */
static node *recent_product(const builder *b, const value *x) {
  enum { FARTHEST = 96 };
  for (int i = b->nodes.count - 1; i >= max64(b->nodes.count - FARTHEST, 0); i--) {
    node *n = b->nodes.items[i];
    if (n->op == &op_quant_product && n->in[0] == x && n->phase == b->phase &&
        n->input_count <= QUANT_MOST_PARTS)
      return n;
  }
  return NULL;
}

/* Joining comes before differentiation, so the backward products are joined too. A leaf is ready
 * at any time, so an earlier node can take one more without a change of order. */
value *emit_quant_product(builder *b, value *x, value *weight) {
  node *joined =
      b->planning && !b->failed && node_is_leaf(weight->node) ? recent_product(b, x) : NULL;
  if (!joined)
    return EMIT(b, &op_quant_product, NULL, x, weight);
  node_set_input(joined, joined->input_count++, weight);
  builder_check(b, node_infer(joined, b->error));
  return &joined->out[joined->input_count - 2];
}
