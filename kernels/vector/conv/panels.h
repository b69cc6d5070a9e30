/* The direct methods cut the target's channels into panels of up to TILE_COLS, none of which spans
 * two groups. */
#ifndef KERNELS_VECTOR_CONV_PANELS_H
#define KERNELS_VECTOR_CONV_PANELS_H

#include "kernels/vector/conv/method.h"

typedef struct {
  int64_t group_depth, group_width; /* a group's channels in the source and in the target */
  int64_t group_panels, panels;
} panel_layout;

/* Adjacent panels of one group. */
typedef struct {
  int64_t group, column, cols, panels;
} panel_run;

static inline panel_layout lay_out_panels(const convolution *conv) {
  int64_t width = conv_target(conv).channels / conv->groups, panels = ceil_div(width, TILE_COLS);
  return (panel_layout){conv_source(conv).channels / conv->groups, width, panels,
                        panels * conv->groups};
}

static inline panel_run panels_from(const panel_layout *layout, int64_t first, int64_t most) {
  int64_t column = first % layout->group_panels * TILE_COLS;
  int64_t cols = min64(most * TILE_COLS, layout->group_width - column);
  return (panel_run){first / layout->group_panels, column, cols, ceil_div(cols, TILE_COLS)};
}

#endif
