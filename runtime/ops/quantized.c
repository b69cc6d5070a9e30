#include "ops/quantized.h"

#include "tensor/quantized.h"

quant_matrix operand_matrix(const operand *x) {
  return matrix_over(x->dtype, &x->shape, x->group, x->data);
}

static moonlet_status infer(const op_call *call, moonlet_error *error) {
  (void)error;
  call->out->shape = call->in->shape;
  return MOONLET_OK;
}

static moonlet_status run(const op_call *call, moonlet_error *error) {
  (void)error;
  const operand *x = call->in;
  moonlet_tensor from = tensor_over_whole(x->dtype, &x->shape, x->group, x->data);
  moonlet_tensor to = tensor_over_whole(MOONLET_F32, &x->shape, 0, call->out->data);
  tensor_copy(&to, &from);
  return MOONLET_OK;
}

const op op_dequantize = {.name = "dequantize",
                          .min_inputs = 1,
                          .max_inputs = 1,
                          .flags = OP_QUANTIZED | OP_CHEAP,
                          .infer = infer,
                          .run = run};

value *emit_unquantized(builder *b, value *x) {
  return x && moonlet_dtype_is_quantized(x->type.dtype) ? EMIT(b, &op_dequantize, NULL, x) : x;
}

value *emit_paged(builder *b, value *weight) {
  parameter *p = weight->node->parameter;
  if (!b->planning || !p || !parameter_is_in_file(p) || dtype_has_scales(p->dtype))
    return weight;
  value *leaf = emit_parameter_leaf(b, p, weight->type.shape);
  if (!b->failed)
    leaf->type.paged = leaf->second_probe.paged = p;
  return leaf;
}

static int64_t row_bytes(const operand *x) {
  return quant_bytes(dtype_format(x->dtype), shape_width(&x->shape));
}

size_t operand_rows_room(const operand *x, int64_t rows) {
  return x->paged ? (size_t)(rows * row_bytes(x)) : 0;
}

moonlet_status operand_rows(const operand *x, span rows, void *room, quant_matrix *matrix,
                            moonlet_error *error) {
  *matrix = operand_matrix(x);
  if (x->data) {
    *matrix = quant_matrix_rows(*matrix, rows);
    return MOONLET_OK;
  }
  matrix->data = room;
  matrix->rows = rows.end - rows.begin;
  return input_file_read(&x->paged->source->file->input,
                         x->paged->entry->begin + rows.begin * row_bytes(x), room,
                         matrix->rows * row_bytes(x), error);
}
