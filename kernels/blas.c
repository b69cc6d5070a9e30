#include "kernels/blas.h"

#include <cblas.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

/* Only the builds of OpenBLAS that have a pool define it. They restart the pool on demand. */
extern int blas_thread_shutdown_(void) __attribute__((weak));

/* OpenBLAS starts its pool as it is loaded, and those threads then spin against ours. */
__attribute__((constructor)) static void stop_pool(void) {
  openblas_set_num_threads(1);
  if (blas_thread_shutdown_)
    blas_thread_shutdown_();
}

typedef struct {
  enum CBLAS_TRANSPOSE order;
  int64_t stride;
} blas_layout;

/* BLAS refuses a stride that is shorter than the lines that it separates. */
static blas_layout layout_of(matrix m, int64_t rows, int64_t cols) {
  if (m.col_stride == 1 && m.row_stride >= cols)
    return (blas_layout){CblasNoTrans, m.row_stride};
  return (blas_layout){CblasTrans, m.row_stride == 1 && m.col_stride >= rows ? m.col_stride : 0};
}

static bool fits(int64_t size) {
  return size > 0 && size <= INT_MAX;
}

bool blas_accepts(const gemm *p) {
  return fits(p->rows) && fits(p->cols) && fits(p->depth) && fits(p->c_stride) &&
         fits(layout_of(p->a, p->rows, p->depth).stride) &&
         fits(layout_of(p->b, p->depth, p->cols).stride);
}

void blas_multiply(const gemm *p) {
  blas_layout a = layout_of(p->a, p->rows, p->depth), b = layout_of(p->b, p->depth, p->cols);
  cblas_sgemm(CblasRowMajor, a.order, b.order, (int)p->rows, (int)p->cols, (int)p->depth, 1,
              p->a.data, (int)a.stride, p->b.data, (int)b.stride, p->accumulate ? 1 : 0, p->c,
              (int)p->c_stride);
}

static char description[128];

static void describe(void) {
  char version[32] = "";
  sscanf(openblas_get_config(), "OpenBLAS %31s", version);
  snprintf(description, sizeof description, "OpenBLAS %s, %s core, %s", version,
           openblas_get_corename(),
           KERNELS(gemm)->uses_blas ? "used for large products" : "bypassed by own kernels");
}

const char *blas_description(void) {
  static pthread_once_t described = PTHREAD_ONCE_INIT;
  pthread_once(&described, describe);
  return description;
}
