/* Quantized products, or the mere reading of their weights, served as timing.py describes:
 *   quant forward|backward|read FORMAT ROWS WIDTH MATRICES ROW_FILE
 * FORMAT is a quant_format. Every row of the square matrices is a copy of the file. */
#include "kernels/counter_random.h"
#include "kernels/quant_gemm.h"
#include "tests/bench/serve.h"

#include <string.h>

typedef struct {
  int64_t rows, matrices, matrix_bytes;
  quant_matrix first;
  float *in, *out;
  void *scratch;
} products;

static quant_matrix matrix_number(const products *p, int64_t index) {
  quant_matrix w = p->first;
  w.data = (const char *)w.data + index * p->matrix_bytes;
  return w;
}

static quant_forward forward_product(const products *p, int64_t index) {
  int64_t width = p->first.cols;
  return (quant_forward){p->rows, p->in, width, 1, {{matrix_number(p, index), p->out, width}}};
}

static quant_backward backward_product(const products *p, int64_t index) {
  int64_t width = p->first.cols;
  return (quant_backward){
      p->rows, p->out, width, .count = 1, {{matrix_number(p, index), p->in, width}}};
}

static void run_forward(void *context) {
  const products *p = context;
  for (int64_t i = 0; i < p->matrices; i++) {
    quant_forward product = forward_product(p, i);
    KERNELS(quant_gemm)->forward(&product, p->scratch, false);
  }
}

static void run_backward(void *context) {
  const products *p = context;
  for (int64_t i = 0; i < p->matrices; i++) {
    quant_backward product = backward_product(p, i);
    KERNELS(quant_gemm)->backward(&product, p->scratch, false);
  }
}

/* One byte brings its whole cache line. */
static void read_share(void *context, worker self) {
  const products *p = context;
  span own = worker_share(self, p->matrices * p->matrix_bytes, CACHE_LINE);
  const volatile char *bytes = p->first.data;
  for (int64_t at = own.begin; at < own.end; at += CACHE_LINE)
    (void)bytes[at];
}

static void run_read(void *context) {
  threads_run(INT32_MAX, read_share, context);
}

static void give_up(const char *what) {
  perror(what);
  exit(EXIT_FAILURE);
}

static void *allocate(int64_t bytes) {
  void *memory = aligned_alloc(CACHE_LINE, (size_t)round_up(bytes, CACHE_LINE));
  if (!memory)
    give_up("aligned_alloc");
  return memory;
}

static char *repeated_file(const char *path, int64_t size, int64_t times) {
  char *bytes = allocate(size * times);
  FILE *file = fopen(path, "rb");
  if (!file || fread(bytes, (size_t)size, 1, file) != 1 || fclose(file) != 0)
    give_up(path);
  for (int64_t i = 1; i < times; i++)
    memcpy(bytes + i * size, bytes, (size_t)size);
  return bytes;
}

int main(int argc, char **argv) {
  enum { ACTION = 1, FORMAT, ROWS, WIDTH, MATRICES, ROW_FILE, ARGUMENTS };
  if (argc != ARGUMENTS) {
    (void)fprintf(stderr, "usage: %s ACTION FORMAT ROWS WIDTH MATRICES ROW_FILE\n", argv[0]);
    return EXIT_FAILURE;
  }
  int64_t width = strtol(argv[WIDTH], NULL, DECIMAL);
  static products p;
  p.rows = strtol(argv[ROWS], NULL, DECIMAL);
  p.matrices = strtol(argv[MATRICES], NULL, DECIMAL);
  p.first = (quant_matrix){(quant_format)strtol(argv[FORMAT], NULL, DECIMAL), width, width};
  int64_t row_bytes = quant_bytes(p.first.format, width);
  p.matrix_bytes = width * row_bytes;
  p.first.data = repeated_file(argv[ROW_FILE], row_bytes, width * p.matrices);
  p.in = allocate(p.rows * width * (int64_t)sizeof(float));
  p.out = allocate(p.rows * width * (int64_t)sizeof(float));
  for (int64_t i = 0; i < p.rows * width; i++)
    p.in[i] = (int8_t)random_at(1, (uint64_t)i);
  quant_forward forward = forward_product(&p, 0);
  quant_backward backward = backward_product(&p, 0);
  p.scratch =
      allocate((int64_t)(KERNELS(quant_gemm)->forward_scratch(&forward, threads_count(), false) +
                         KERNELS(quant_gemm)->backward_scratch(&backward, threads_count(), false)));
  bool reads = strcmp(argv[ACTION], "read") == 0;
  serve(reads ? run_read : strcmp(argv[ACTION], "forward") == 0 ? run_forward : run_backward, &p);
  return EXIT_SUCCESS;
}
