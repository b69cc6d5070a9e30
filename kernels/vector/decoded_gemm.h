/* Products in fp32 with weights of any format, decoded a tile at a time on the calling thread. */
#ifndef KERNELS_VECTOR_DECODED_GEMM_H
#define KERNELS_VECTOR_DECODED_GEMM_H

#include "kernels/gemm.h"
#include "kernels/quant_formats.h"
#include "kernels/vector/gemm_block.h"

enum {
  DECODED_DEPTH = 256,
  DECODED_COLS = 128,
  DECODED_SCRATCH = (DECODED_COLS + TILE_COLS) * DECODED_DEPTH * sizeof(float),
};

/* Those columns of a product whose b is the transpose of `w`. */
#define decoded_forward PER_ISA(decoded_forward)
void decoded_forward(const gemm *product, const quant_matrix *w, span columns, float *scratch);

/* Those columns of a product whose b is `w`. They start at a multiple of QUANT_BLOCK. */
#define decoded_backward PER_ISA(decoded_backward)
void decoded_backward(const gemm *product, const quant_matrix *w, span columns, float *scratch);

#endif
