/* The backward product for a few rows, on the calling thread. */
#ifndef KERNELS_VECTOR_QUANT_FEW_GRADIENTS_H
#define KERNELS_VECTOR_QUANT_FEW_GRADIENTS_H

#include "kernels/vector/quant/rounding.h"

enum { FEW_GRADIENT_ROWS = 8 }; /* too few to repay rounding the weights */

/* Sets `sums`, which is dense, to what those rows of `w` give to dy · w. `w` lies in runs. */
#define sum_few_gradients PER_DOT_ISA(sum_few_gradients)
void sum_few_gradients(const quant_matrix *w, span depths, matrix dy, int64_t rows, float *sums);

#endif
