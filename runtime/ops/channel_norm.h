/* What the lowered ops of batch and group normalisation share with those for several ranks. */
#ifndef OPS_CHANNEL_NORM_H
#define OPS_CHANNEL_NORM_H

#include "kernels/channel_norm.h"
#include "ops/elementwise.h"
#include "ops/normalize.h"

enum { MEAN = NORM_BIAS + 1, INVERSE_DEVIATION, DY };

typedef struct {
  norm_settings norm;
  bool clamped;
  clamp_settings clamp;
} norm_grad_settings;

/* Of x alone, and of all the inputs before DY. */
channel_norm norm_sizes(const op_call *call);
channel_norm norm_describe(const op_call *call);
/* With the call's first three outputs for those of x, the weight and the bias. */
channel_norm_gradients norm_gradients(const op_call *call);
size_t norm_scratch(const op_call *call, int threads, bool lean);

/* Over a batch that ranks share: the mean, the inverse deviation and the variance to record. */
void emit_shared_norm_statistics(builder *b, const norm_settings *settings, value *x,
                                 value *statistics[3]);
/* `in` goes up to DY. The weights' gradients are this rank's part, like all the others. */
void emit_shared_norm_grad(builder *b, const norm_grad_settings *settings, value *const *in,
                           value **dx);

#endif
