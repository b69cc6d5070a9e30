/* What the ways of computing a convolution have in common. */
#ifndef KERNELS_VECTOR_CONV_METHOD_H
#define KERNELS_VECTOR_CONV_METHOD_H

#include "kernels/conv.h"
#include "kernels/threads.h"
#include "kernels/vector/gemm_block.h"
#include "kernels/vector/lookahead.h"

/* A thread's place among those that divide the pixels, and among those that divide the columns
 * (the channels of the target, below). One of the two groups is that thread alone. */
typedef struct {
  worker pixels, columns;
} conv_share;

typedef struct {
  int64_t (*scratch_floats)(const convolution *conv); /* for one thread */
  void (*run)(const convolution *conv, conv_share share, float *scratch);
  bool adds; /* to the weights' gradient, which must then start as zeros */
} conv_method;

/* The direct method has a form of its own for the gradient of the weights. */
#define conv_direct PER_ISA(conv_direct)
#define conv_direct_weights PER_ISA(conv_direct_weights)
#define conv_depthwise PER_ISA(conv_depthwise)
#define conv_narrow PER_ISA(conv_narrow)
#define conv_winograd PER_ISA(conv_winograd)
extern const conv_method conv_direct, conv_direct_weights, conv_depthwise, conv_narrow,
    conv_winograd;

/* Whether the method applies and should beat the direct one. */
#define conv_narrow_pays PER_ISA(conv_narrow_pays)
bool conv_narrow_pays(const convolution *conv);
#define conv_winograd_pays PER_ISA(conv_winograd_pays)
bool conv_winograd_pays(const convolution *conv);

typedef struct {
  int64_t rows, cols, channels;
} image_size;

static inline image_size conv_image(const convolution *conv, bool input) {
  return input ? (image_size){conv->rows.in, conv->cols.in, conv->in_channels}
               : (image_size){conv->rows.out, conv->cols.out, conv->out_channels};
}

/* A pass visits each pixel of its target, and reads around it in its source. */
static inline image_size conv_source(const convolution *conv) {
  return conv_image(conv, conv->pass != CONV_INPUT_GRAD);
}

static inline image_size conv_target(const convolution *conv) {
  return conv_image(conv, conv->pass == CONV_INPUT_GRAD);
}

static inline int64_t conv_taps(const convolution *conv) {
  return conv->rows.kernel * conv->cols.kernel;
}

/* The weights of one tap. */
static inline int64_t conv_tap_floats(const convolution *conv) {
  return conv->in_channels / conv->groups * conv->out_channels;
}

/* One tap's weights, from a group's source `channel` down and its target `column` across. */
static inline matrix conv_tap_matrix(const convolution *conv, int64_t tap, int64_t group,
                                     int64_t channel, int64_t column) {
  int64_t stride = conv->out_channels;
  const float *first = conv->factor + tap * conv_tap_floats(conv) + group * (stride / conv->groups);
  return conv->pass == CONV_FORWARD ? (matrix){first + channel * stride + column, stride, 1}
                                    : (matrix){first + column * stride + channel, 1, stride};
}

/* The size of the fewest equal pieces, none over `limit`, in multiples of `grain` if it allows. */
static inline int64_t even_piece(int64_t total, int64_t limit, int64_t grain) {
  if (total <= limit)
    return max64(total, 1);
  if (limit < grain)
    return max64(limit, 1);
  return round_up(ceil_div(total, ceil_div(total, limit / grain * grain)), grain);
}

#endif
