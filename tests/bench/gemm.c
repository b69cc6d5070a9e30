/* Prints the GFLOP/s of our matrix products beside OpenBLAS's, on the same threads. */
#include "kernels/blas.h"
#include "kernels/gemm_parts.h"
#include "moonlet/base.h"

#include <stdio.h>
#include <stdlib.h>

static void run_ours(const gemm *p, void *scratch) {
  KERNELS(gemm)->run(p, scratch);
}

/* Each thread takes a part of the output's longer side. */
static void blas_share(void *context, worker self) {
  gemm p = *(const gemm *)context;
  span part = worker_share(self, max64(p.rows, p.cols), 8);
  p = p.rows >= p.cols ? gemm_rows(p, part) : gemm_columns(p, part);
  if (blas_accepts(&p))
    blas_multiply(&p);
}

static void run_blas(const gemm *p, void *scratch) {
  (void)scratch;
  threads_run(gemm_cost(p), blas_share, (void *)p);
}

static void print_rates(gemm p) {
  void (*const runs[])(const gemm *, void *) = {run_ours, run_blas};
  void *scratch = aligned_alloc(CACHE_LINE, KERNELS(gemm)->scratch(&p, threads_count()));
  double best[] = {1e9, 1e9};
  for (double end = moonlet_clock() + 0.05; moonlet_clock() < end;)
    for (int turn = 0; turn < 6; turn++) {
      double start = moonlet_clock();
      runs[turn / 3](&p, scratch);
      double seconds = moonlet_clock() - start;
      best[turn / 3] = seconds < best[turn / 3] ? seconds : best[turn / 3];
    }
  double work = 2e-9 * (double)(p.rows * p.cols * p.depth);
  printf("  %6.1f %6.1f", work / best[0], work / best[1]);
  free(scratch);
}

static float *filled(int64_t count) {
  float *x = aligned_alloc(CACHE_LINE, (size_t)round_up(count * 4, CACHE_LINE));
  for (int64_t i = 0; x && i < count; i++)
    x[i] = (float)(i % 17) / 8 - 1;
  return x;
}

/* The three products of a linear layer. */
static void time_layer(int64_t rows, int64_t in, int64_t out) {
  float *x = filled(rows * in), *w = filled(out * in), *y = filled(rows * out);
  float *result = filled(max64(rows * max64(in, out), out * in));
  if (x && w && y && result) {
    printf("%6d %5d %5d", (int)rows, (int)in, (int)out);
    print_rates((gemm){rows, out, in, {x, in, 1}, {w, 1, in}, result, out});
    print_rates((gemm){rows, in, out, {y, out, 1}, {w, in, 1}, result, in});
    print_rates((gemm){out, in, rows, {y, 1, out}, {x, in, 1}, result, in});
    putchar('\n');
  }
  free(x);
  free(w);
  free(y);
  free(result);
}

int main(void) {
  static const int64_t layers[][3] = {
      {1024, 256, 1024}, {1024, 1024, 256}, {1024, 256, 256}, {1000, 333, 777}, {1024, 1024, 1024},
      {256, 784, 512},   {64, 784, 512},    {64, 512, 256},   {32, 400, 120},   {32, 1024, 1024},
      {50, 700, 300},    {8, 1024, 1024},   {1, 2048, 2048},  {64, 256, 10},    {2048, 64, 1024},
      {36864, 32, 16},   {36864, 16, 96},   {9216, 144, 24},  {9216, 24, 144},  {2304, 32, 192},
      {576, 384, 64},    {144, 160, 960},   {144, 320, 1280},
  };
  printf("%s on %d threads; %s\n", isa_name(isa_current()), threads_count(), blas_description());
  printf("%18s  %13s  %13s  %13s\n", "", "x * w'", "dy * w", "dy' * x");
  printf("  rows    in   out    ours   BLAS    ours   BLAS    ours   BLAS\n");
  for (int i = 0; i < COUNT_OF(layers); i++)
    time_layer(layers[i][0], layers[i][1], layers[i][2]);
  return 0;
}
