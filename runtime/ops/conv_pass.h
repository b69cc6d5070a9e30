/* The ops that run a convolution's three passes once its sizes are known. */
#ifndef OPS_CONV_PASS_H
#define OPS_CONV_PASS_H

#include "kernels/conv.h"
#include "ops/builder.h"

/* Of `sizes`, only the channels, groups and axes are read. Operands with three axes have no
 * `rows`. They are not checked: that is for the op that lowers to this. */
value *emit_conv_pass(builder *b, conv_pass pass, const convolution *sizes, value *source,
                      value *factor);

/* The shape of the pass's result, with `rank` axes. */
moonlet_shape conv_result_shape(const convolution *conv, int rank);

#endif
