/* Ops that tell the steps of an N x T x F sequence where they are. */
#ifndef OPS_POSITION_H
#define OPS_POSITION_H

#include "ops/builder.h"

/* What to add to x, as T x F: the first rows of `learned`, or sinusoids if that is NULL. */
value *emit_positions(builder *b, value *x, value *learned);

typedef struct {
  int64_t heads;
  double base;
  bool interleaved;
} rotary_settings;

extern const option_spec rotary_options[];

value *emit_rotary(builder *b, value *x, const rotary_settings *settings);

/* Takes x and a table of turns. Of its rotary_settings, only `interleaved` counts. */
extern const option_spec rotate_by_options[];
extern const op op_rotate_by;

#endif
