/* OpenBLAS, always on the calling thread alone. */
#ifndef KERNELS_BLAS_H
#define KERNELS_BLAS_H

#include "kernels/gemm.h"

/* False if it has chosen kernels for an older CPU than this one. */
bool blas_suits_cpu(void);
/* Whether the sizes and strides are ones that the BLAS interface can express. */
bool blas_accepts(const gemm *product);
/* Leaves out product->finish. */
void blas_multiply(const gemm *product);
/* The library, the core that it chose, and whether the current build uses it. */
const char *blas_description(void);

#endif
