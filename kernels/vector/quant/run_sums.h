/* What the integer products share. */
#ifndef KERNELS_VECTOR_QUANT_RUN_SUMS_H
#define KERNELS_VECTOR_QUANT_RUN_SUMS_H

#include "kernels/vector/quant/rounding.h"

/* Unrolling is not worth its compile time where speed does not count. */
#if defined(FOR_ISA_PLAIN) || defined(FOR_ISA_WIDE) || defined(__SANITIZE_ADDRESS__)
#define SPEED_COUNTS false
#define UNROLL_RUNS
#else
#define SPEED_COUNTS true
#define UNROLL_RUNS UNROLL
#endif

/* A run is summed in two halves if they have scales of their own, and else whole, as half 0. */
INLINE int end_word(run_form form, int half) {
  return form.has_halves && !half ? RUN_WORDS / 2 : RUN_WORDS;
}

INLINE dots start_sums(run_form form, const input_run *x, int half) {
  uint32_t all = form.has_halves && !half ? x->first_half_correction : x->correction;
  return dots_start(all, half ? x->first_half_correction : 0, form.zero / INPUT_CENTRE,
                    form.bits == 8);
}

#endif
