#include "kernels/blas.h"

#include "kernels/integers.h"

#include <cblas.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <strings.h>
#include <sys/auxv.h>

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

/* OpenBLAS takes a CPU that is newer than itself for one of these. */
static bool core_is_below_cpu(const char *core) {
#if defined(__x86_64__)
  static const char *const without_avx[] = {"Prescott", "Core2", "Nehalem", "Barcelona"};
  for (int i = 0; i < COUNT_OF(without_avx); i++)
    if (strcasecmp(core, without_avx[i]) == 0)
      return __builtin_cpu_supports("avx");
#elif defined(__aarch64__)
  if (strcasecmp(core, "armv8") == 0)
    return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#else
  (void)core;
#endif
  return false;
}

static bool suits_cpu;
static char description[160];
static pthread_once_t examined = PTHREAD_ONCE_INIT;

static void examine(void) {
  char version[32] = "";
  const char *core = openblas_get_corename();
  suits_cpu = !core_is_below_cpu(core);
  sscanf(openblas_get_config(), "OpenBLAS %31s", version);
  snprintf(description, sizeof description, "OpenBLAS %s, %s core, %s%s", version, core,
           suits_cpu ? "" : "older than this CPU, ",
           suits_cpu && KERNELS(gemm)->uses_blas ? "used for large products"
                                                 : "bypassed by own kernels");
}

bool blas_suits_cpu(void) {
  pthread_once(&examined, examine);
  return suits_cpu;
}

const char *blas_description(void) {
  pthread_once(&examined, examine);
  return description;
}
