/* Frozen weights that stay in 16 bits or fewer. While planning, such a parameter is its leaf
 * followed by op_dequantize; an op that can do without the fp32 copy reads the leaf instead. */
#ifndef OPS_QUANTIZED_H
#define OPS_QUANTIZED_H

#include "ops/builder.h"

extern const op op_dequantize;
/* Takes x and then weights. Output i is x times the transpose of weight i. */
extern const op op_quant_product;

/* What `weight` was widened from, or else itself. */
static inline value *stored_weight(value *weight) {
  return made_by(weight, &op_dequantize) ? weight->node->in[0] : weight;
}

/* As fp32 if it is quantized; anything else, even NULL, as it is. */
value *emit_unquantized(builder *b, value *x);
/* x · weightᵀ for a matrix of any float or quantized dtype, which gets no gradient. While planning,
 * products that read one x become a single call. */
value *emit_quant_product(builder *b, value *x, value *weight);

/* Of a float or quantized operand. All axes but the last make its rows. */
quant_matrix operand_matrix(const operand *x);

/* For an op that reads only some rows of a stored weight, through operand_rows. Under a budget, a
 * weight that has no other readers is then never brought in whole. */
value *emit_paged(builder *b, value *weight);
/* The bytes that operand_rows may need for so many rows. */
size_t operand_rows_room(const operand *x, int64_t rows);
/* Gives them where they are, or reads them into `room`. In int4 they must start on a whole byte. */
moonlet_status operand_rows(const operand *x, span rows, void *room, quant_matrix *matrix,
                            moonlet_error *error);

#endif
