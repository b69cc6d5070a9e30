/* Integer products on the calling thread. */
#ifndef KERNELS_VECTOR_QUANT_TILES_H
#define KERNELS_VECTOR_QUANT_TILES_H

#include "kernels/vector/quant/rounding.h"

/* A tile multiplies a strip of inputs, [run][STRIP_ROWS], by a panel, [run][PANEL_VECS]. */
#if defined(FOR_ISA_NEON) && defined(DOT_SUFFIX)
enum { PANEL_VECS = 4 };
#else
enum { PANEL_VECS = 2 };
#endif
enum { STRIP_ROWS = 4, PANEL_COLS = PANEL_VECS * LANES, DIRECT_ROWS = 16 };

/* Of `out`, these read the sizes, c, `accumulate` and `finish`. */
typedef struct {
  /* Those columns of up to DIRECT_ROWS rows, [run][out->rows], straight from the weights. */
  void (*direct)(const quant_matrix *w, const input_run *inputs, const gemm *out, span columns);
  /* The panel of the rows of `w` from `first`, over whole blocks. */
  void (*pack)(const quant_matrix *w, int64_t first, span depths, weight_run *panel);
  /* Up to STRIP_ROWS rows from `row`, and up to PANEL_COLS columns. */
  void (*tile)(const input_run *strip, const weight_run *panel, const gemm *out, int64_t row);
} format_kernels;

#define tile_kernels PER_DOT_ISA(tile_kernels)
extern const format_kernels tile_kernels[QUANT_FORMAT_COUNT];

#endif
