/* Rounds floats to bytes in runs of 32, each with a scale. */
#ifndef KERNELS_VECTOR_QUANT_ROUNDING_H
#define KERNELS_VECTOR_QUANT_ROUNDING_H

#include "kernels/gemm.h"
#include "kernels/vector/unpack.h"

/* The corrections are for weights centred on this, or on 128 in a gradient. */
enum { INPUT_CENTRE = 8 };

typedef struct {
  uint32_t words[RUN_WORDS]; /* signed bytes */
  float scale, sum;
  uint32_t correction, first_half_correction;
} input_run;

/* Fills `to`, as [run][row], with `height` rows of `x`, which has `rows` x `depth` values. Further
 * rows repeat the last, and a last run is filled with zeros. It writes a multiple of LANES runs.
 * A gradient is rounded so that 16-bit sums hold its products with round_weights' results. */
#define round_inputs PER_DOT_ISA(round_inputs)
void round_inputs(matrix x, int64_t rows, int64_t depth, int height, bool is_gradient,
                  input_run *to);

enum { MOST_COLUMN_MATRICES = 4 };

/* Rounds `count` matrices of RUN x LANES, each column as one run of `to`. Only
 * products with 8-bit weights need the limit on pairs, if the weights are centred. */
#define round_columns PER_DOT_ISA(round_columns)
void round_columns(const float *from, int count, bool limits_pairs, input_run *to);

enum { BAND_COLS = 128 };

/* Rounds `count` vectors of a matrix of RUN x BAND_COLS, each column as one run. */
#define round_weights PER_DOT_ISA(round_weights)
void round_weights(const float *from, int count, weight_run *const to[]);

#endif
