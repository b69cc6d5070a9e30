#include "ops/product.h"

#include "kernels/gemm_parts.h"
#include "ops/arrange.h"
#include "ops/elementwise.h"
#include "ops/families.h"
#include "ops/permuted.h"
#include "ops/quantized.h"
#include "ops/reduce.h"

#include <inttypes.h>

/* Each swaps the last two axes of that input. */
typedef struct {
  bool transpose_x, transpose_y;
} matmul_settings;

static const op op_matmul;

static const option_spec options[] = {
    {OPTION(BOOL, matmul_settings, transpose_x)},
    {OPTION(BOOL, matmul_settings, transpose_y)},
    {0},
};

/* An input as a stack of matrices. A vector is one row on the left, one column on the right. */
typedef struct {
  moonlet_shape stack;
  int64_t rows, cols;
  matrix first;
} factor;

static factor transposed(factor f) {
  return (factor){f.stack, f.cols, f.rows, matrix_transposed(f.first)};
}

static factor factor_of(const op_call *call, int input) {
  const matmul_settings *s = call->settings;
  const operand *x = &call->in[input];
  bool is_vector = x->shape.rank == 1;
  factor f = {x->shape, is_vector ? 1 : operand_dim(x, -2), operand_dim(x, -1)};
  f.stack.rank -= is_vector ? 1 : 2;
  f.first = (matrix){x->data, f.cols, 1};
  bool swaps = input == 0 ? s->transpose_x : s->transpose_y;
  return (is_vector ? input == 1 : swaps) ? transposed(f) : f;
}

/* Counting from the end, as broadcasting does; 1 for an axis that it lacks. */
static int64_t size_from_end(const moonlet_shape *shape, int back) {
  return back < shape->rank ? shape->dims[shape->rank - 1 - back] : 1;
}

static bool broadcast_stacks(const factor *x, const factor *y, moonlet_shape *stack) {
  stack->rank = (int)max64(x->stack.rank, y->stack.rank);
  for (int back = 0; back < stack->rank; back++) {
    int64_t of_x = size_from_end(&x->stack, back), of_y = size_from_end(&y->stack, back);
    if (of_x != of_y && of_x != 1 && of_y != 1)
      return false;
    stack->dims[stack->rank - 1 - back] = of_x == 1 ? of_y : of_x;
  }
  return true;
}

static moonlet_status refuse_shapes(const op_call *call, const char *why, moonlet_error *error) {
  const matmul_settings *s = call->settings;
  return invalid(error, "cannot multiply %s%s by %s%s: %s", OPERAND_TEXT(&call->in[0]),
                 s->transpose_x ? " transposed" : "", OPERAND_TEXT(&call->in[1]),
                 s->transpose_y ? " transposed" : "", why);
}

static moonlet_status infer(const op_call *call, moonlet_error *error) {
  TRY(expect_f32(&call->in[0], ANY_RANK, "the first factor", error));
  TRY(expect_f32(&call->in[1], ANY_RANK, "the second factor", error));
  if (call->in[0].shape.rank == 0 || call->in[1].shape.rank == 0)
    return refuse_shapes(call, "each needs at least one axis", error);
  factor x = factor_of(call, 0), y = factor_of(call, 1);
  moonlet_shape *shape = &call->out[0].shape;
  if (x.cols != y.rows)
    return refuse_shapes(call, "the inner sizes differ", error);
  if (!broadcast_stacks(&x, &y, shape))
    return refuse_shapes(call, "the leading axes do not broadcast", error);
  if (call->in[0].shape.rank > 1)
    shape->dims[shape->rank++] = x.rows;
  if (call->in[1].shape.rank > 1)
    shape->dims[shape->rank++] = y.cols;
  return MOONLET_OK;
}

/* `count` products of one size, whose results are adjacent. */
typedef struct {
  factor x, y;
  moonlet_shape stack;
  int64_t count;
  gemm first;
  char *scratch;
  int64_t dealt; /* how many go whole to one thread each; all threads share each of the rest */
} product_stack;

static product_stack products_of(const op_call *call) {
  product_stack s = {factor_of(call, 0), factor_of(call, 1), .scratch = call->scratch};
  if (call->in[1].shape.rank == 1) {
    /* The results must be rows, since an epilogue runs along the output's last axis. */
    factor vector = transposed(s.y);
    s.y = transposed(s.x);
    s.x = vector;
  } else if (moonlet_shape_count(&s.y.stack) == 1 && s.x.first.col_stride == 1 &&
             s.x.first.row_stride == s.x.cols) {
    s.x.rows *= moonlet_shape_count(&s.x.stack);
    s.x.stack.rank = 0;
  }
  broadcast_stacks(&s.x, &s.y, &s.stack);
  s.count = moonlet_shape_count(&s.stack);
  s.first = (gemm){s.x.rows,  s.y.cols,          s.x.cols, s.x.first,
                   s.y.first, call->out[0].data, s.y.cols, .finish = call->finish};
  return s;
}

/* Where the matrix that product `index` reads starts. */
static int64_t factor_offset(const factor *f, const moonlet_shape *stack, int64_t index) {
  int64_t offset = 0, stride = f->rows * f->cols;
  for (int back = 0; back < f->stack.rank; back++) {
    int64_t size = size_from_end(&f->stack, back), whole = size_from_end(stack, back);
    offset += size == 1 ? 0 : index % whole * stride;
    index /= whole;
    stride *= size;
  }
  return offset;
}

static void multiply_each(const product_stack *s, span indices, void *scratch) {
  const gemm_kernels *kernels = KERNELS(gemm);
  for (int64_t index = indices.begin; index < indices.end; index++) {
    gemm p = s->first;
    p.a.data += factor_offset(&s->x, &s->stack, index);
    p.b.data += factor_offset(&s->y, &s->stack, index);
    p.c += index * p.rows * p.cols;
    p.finish = epilogue_at(p.finish, 0, index * p.rows * p.cols);
    kernels->run(&p, scratch);
  }
}

static void multiply_share(void *context, worker self) {
  const product_stack *s = context;
  multiply_each(s, worker_share(self, s->dealt, 1),
                s->scratch + (size_t)self.index * KERNELS(gemm)->scratch(&s->first, 1));
}

static size_t scratch(const op_call *call, int threads, bool lean) {
  (void)lean;
  product_stack s = products_of(call);
  return KERNELS(gemm)->scratch(&s.first, threads);
}

static moonlet_status run(const op_call *call, moonlet_error *error) {
  (void)error;
  product_stack s = products_of(call);
  s.dealt = s.count - s.count % threads_count();
  if (s.dealt > 0)
    threads_run(gemm_cost(&s.first) * min64(s.dealt, INT32_MAX), multiply_share, &s);
  multiply_each(&s, (span){s.dealt, s.count}, s.scratch);
  return MOONLET_OK;
}

static value *multiply(builder *b, value *x, bool transpose_x, value *y, bool transpose_y) {
  matmul_settings settings = {transpose_x, transpose_y};
  return EMIT(b, &op_matmul, &settings, x, y);
}

static value *in_shape(builder *b, value *x, moonlet_shape shape) {
  return moonlet_shape_equal(&x->type.shape, &shape) ? x : emit_reshape(b, x, shape);
}

static moonlet_shape with_matrix(moonlet_shape stack, int64_t rows, int64_t cols) {
  stack.dims[stack.rank++] = rows;
  stack.dims[stack.rank++] = cols;
  return stack;
}

static value *fold_into_rows(builder *b, value *x) {
  moonlet_shape rows = x->type.shape;
  rows.rank--;
  return in_shape(b, x, MOONLET_SHAPE(moonlet_shape_count(&rows), value_dim(x, -1)));
}

value *emit_weight_gradient(builder *b, value *dy, value *x) {
  return multiply(b, fold_into_rows(b, dy), true, fold_into_rows(b, x), false);
}

/* From the gradient of `widened`, which is `input` with an axis added if that is a vector. */
static value *gradient_of(builder *b, value *gradient, const value *widened, const value *input) {
  if (operand_count(&gradient->type) != operand_count(&input->type))
    gradient = emit_sum_to(b, gradient, widened->type.shape);
  return in_shape(b, gradient, input->type.shape);
}

static void grad(builder *b, const node *n, value *const *dy, value **dx) {
  call_frame frame;
  const op_call *call = node_call(n, &frame);
  factor left = factor_of(call, 0), right = factor_of(call, 1);
  matmul_settings s = *(const matmul_settings *)n->settings;
  value *x = n->in[0], *y = n->in[1];
  if (value_rank(x) == 1) {
    x = emit_reshape(b, x, MOONLET_SHAPE(1, left.cols));
    s.transpose_x = false;
  }
  if (value_rank(y) == 1) {
    y = emit_reshape(b, y, MOONLET_SHAPE(1, right.rows));
    s.transpose_y = true;
  }
  moonlet_shape stack;
  broadcast_stacks(&left, &right, &stack);
  value *dz = in_shape(b, dy[0], with_matrix(stack, left.rows, right.cols));

  dx[0] = s.transpose_x ? multiply(b, y, s.transpose_y, dz, true)
                        : multiply(b, dz, false, y, !s.transpose_y);
  dx[0] = gradient_of(b, dx[0], x, n->in[0]);
  if (moonlet_shape_count(&right.stack) == 1 && !s.transpose_x)
    dx[1] = s.transpose_y ? emit_weight_gradient(b, dz, x) : emit_weight_gradient(b, x, dz);
  else
    dx[1] = s.transpose_y ? multiply(b, dz, true, x, s.transpose_x)
                          : multiply(b, x, !s.transpose_x, dz, false);
  dx[1] = gradient_of(b, dx[1], y, n->in[1]);
}

static bool swaps_last_axes(const value *v) {
  int rank = value_rank(v), axes[MOONLET_MAX_RANK];
  if (rank < 2 || !permuted_source(v, axes))
    return false;
  for (int i = 0; i < rank - 2; i++)
    if (axes[i] != i)
      return false;
  return axes[rank - 1] == rank - 2;
}

static bool fits_quant_product(const value *weight) {
  return weight->type.dtype != MOONLET_F32 && value_rank(weight) == 2 &&
         operand_count(&weight->type) > 0;
}

static bool simplify(builder *b, const node *n, value **out) {
  const matmul_settings *s = n->settings;
  value *x = n->in[0], *y = n->in[1];
  if (!s->transpose_x && s->transpose_y && fits_quant_product(stored_weight(y))) {
    out[0] = emit_quant_product(b, x, stored_weight(y));
    return true;
  }
  /* A stack that shares one matrix is better copied: then it is a single product, both ways. */
  bool absorbs_x = swaps_last_axes(x) && value_rank(x) <= max64(2, value_rank(y));
  bool absorbs_y = swaps_last_axes(y);
  if (!absorbs_x && !absorbs_y)
    return false;
  out[0] = multiply(b, absorbs_x ? x->node->in[0] : x, s->transpose_x != absorbs_x,
                    absorbs_y ? y->node->in[0] : y, s->transpose_y != absorbs_y);
  return true;
}

static bool mixes_samples(const op_call *call) {
  const matmul_settings *s = call->settings;
  int x_rank = call->in[0].shape.rank, y_rank = call->in[1].shape.rank;
  bool x_leads = x_rank >= y_rank && (x_rank > 2 || (x_rank == 2 && !s->transpose_x));
  bool y_leads = y_rank >= x_rank && y_rank > 2;
  return (!x_leads && call->in[0].open & 1) || (!y_leads && call->in[1].open & 1);
}

static double flops(const op_call *call) {
  return 2.0 * (double)operand_count(&call->out[0]) * (double)factor_of(call, 0).cols;
}

static const op op_matmul = {
    .name = "matmul",
    .options = options,
    .settings_size = sizeof(matmul_settings),
    .min_inputs = 2,
    .max_inputs = 2,
    .flags = OP_EPILOGUE,
    .infer = infer,
    .scratch = scratch,
    .run = run,
    .grad = grad,
    .simplify = simplify,
    .mixes_samples = mixes_samples,
    .flops = flops,
};

const op *const product_ops[] = {&op_matmul, NULL};

static value *widen(builder *b, value *x) {
  return moonlet_dtype_is_float(x->type.dtype) ? emit_cast(b, x, MOONLET_F32) : x;
}

value *emit_matmul(builder *b, value *x, value *y) {
  return multiply(b, widen(b, x), false, widen(b, y), false);
}

value *emit_linear(builder *b, value *x, value *weight, value *bias) {
  if (value_rank(weight) != 2)
    return builder_fail(b, "the weight must be outputs x inputs, not %s",
                        OPERAND_TEXT(&weight->type));
  if (value_rank(x) == 0 || value_dim(x, -1) != value_dim(weight, 1))
    return builder_fail(b, "the input is %s, but a %s weight needs %" PRId64 " on its last axis",
                        OPERAND_TEXT(&x->type), OPERAND_TEXT(&weight->type), value_dim(weight, 1));
  if (bias && (value_rank(bias) != 1 || value_dim(bias, 0) != value_dim(weight, 0)))
    return builder_fail(b, "the bias is %s, but a %s weight needs a vector of %" PRId64,
                        OPERAND_TEXT(&bias->type), OPERAND_TEXT(&weight->type),
                        value_dim(weight, 0));
  bool as_stored = moonlet_dtype_is_quantized(weight->type.dtype) ||
                   (moonlet_dtype_is_float(weight->type.dtype) && made_by(weight, &op_constant));
  value *y = as_stored && fits_quant_product(weight)
                 ? emit_quant_product(b, widen(b, x), weight)
                 : multiply(b, widen(b, x), false, widen(b, weight), true);
  return bias ? emit_add(b, y, widen(b, bias)) : y;
}

bool linear_factors(const value *y, value **x, value **weight) {
  const node *n = y->node;
  const matmul_settings *s = n->settings;
  if (n->op != &op_quant_product &&
      (n->op != &op_matmul || s->transpose_x || !s->transpose_y || value_rank(n->in[1]) != 2))
    return false;
  *x = n->in[0];
  *weight = n->in[1 + y->slot];
  return true;
}
