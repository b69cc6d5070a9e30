#ifndef OPS_AUGMENT_H
#define OPS_AUGMENT_H

#include "ops/builder.h"

typedef struct {
  bool flip_vertically, flip_horizontally; /* each for half of the samples */
  double fraction;                         /* the longest shift, as a share of the axis */
} augment_settings;

/* In training, flips and shifts each of N x C x H x W images by its own draw. */
value *emit_augment(builder *b, value *x, const augment_settings *settings);

#endif
