/* Convolution and its two gradients, in fp32.
 *
 * Images are batch x rows x cols x channels. Weights are kernel rows x kernel cols x
 * (in_channels / groups) x out_channels. */
#ifndef KERNELS_CONV_H
#define KERNELS_CONV_H

#include "kernels/epilogue.h"
#include "kernels/isa.h"

#include <stdint.h>

/* Output position o reads the inputs o * stride - pad + k * dilation, for each k below `kernel`.
 * Those outside the image count as zero, so `out` implies the padding at the end. */
typedef struct {
  int64_t in, out, kernel, stride, dilation, pad;
} conv_axis;

typedef enum {
  CONV_FORWARD,     /* the output, from the input and the weights */
  CONV_INPUT_GRAD,  /* the input's gradient, from the output's and the weights */
  CONV_WEIGHT_GRAD, /* the weights' gradient, from the input and the output's gradient */
} conv_pass;

/* Every size but `batch` is at least 1. */
typedef struct {
  conv_pass pass;
  int64_t batch, in_channels, out_channels, groups;
  conv_axis rows, cols;
  const float *source, *factor; /* the pass's two operands, in the order above */
  float *result;
  epilogue finish; /* columns are channels; not for CONV_WEIGHT_GRAD */
  bool lean;       /* trades speed for less scratch */
} convolution;

typedef struct {
  /* Bytes that `run` needs on up to `threads` threads. It reads no pointer. */
  size_t (*scratch)(const convolution *conv, int threads);
  void (*run)(const convolution *conv, void *scratch);
} conv_kernels;

KERNEL_FAMILY(conv)

/* As the definition counts them, whichever method runs. */
static inline double conv_flops(const convolution *conv) {
  int64_t group_channels = conv->in_channels / conv->groups;
  return 2.0 * conv->batch * conv->rows.out * conv->cols.out * conv->rows.kernel *
         conv->cols.kernel * group_channels * conv->out_channels;
}

#endif
