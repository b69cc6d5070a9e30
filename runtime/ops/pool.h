/* Pooling and resizing, on N x H x W x C images or N x T x C sequences. */
#ifndef OPS_POOL_H
#define OPS_POOL_H

#include "ops/builder.h"

/* A list has one number, or one for each axis that is pooled. */
typedef struct {
  int_list size; /* of the window; for adaptive pooling, of the result; for upsampling, the scale */
  int_list stride, padding;
  bool ceil_mode, count_include_pad;
  int mode; /* of upsampling */
} pool_settings;

extern const op op_max_pool, op_avg_pool, op_global_max_pool, op_adaptive_avg_pool, op_upsample;

enum { POOL_LARGEST_OPTION = 1 << 20 };
extern const char *const pool_padding_names[], *const upsample_mode_names[];

#define POOL_SIZE_OPTION(label)                                                                    \
  .name = (label), .type = MOONLET_OPTION_INTS, .offset = offsetof(pool_settings, size), .min = 1, \
  .max = POOL_LARGEST_OPTION
#define POOL_WINDOW_OPTIONS                                                                        \
  {OPTION(INTS, pool_settings, stride), .min = 1, .max = POOL_LARGEST_OPTION,                      \
   .doc = "The step from one window to the next; by default, `size`."},                            \
      {OPTION(INTS, pool_settings, padding), .fallback = "0", .max = POOL_LARGEST_OPTION,          \
       .choices = pool_padding_names,                                                              \
       .doc = "Added on each side: at most half of `size`. \"same\" pads to give length / "        \
              "stride, rounded up."},                                                              \
  {                                                                                                \
    OPTION(BOOL, pool_settings, ceil_mode), .doc = "Keeps a last window that overhangs the input." \
  }
#define POOL_COUNT_OPTION                                                                          \
  OPTION(BOOL, pool_settings, count_include_pad), .fallback = "true",                              \
                                                  .doc = "Counts padding as zeros in the average."
#define UPSAMPLE_MODE_OPTION                                                                       \
  OPTION(CHOICE, pool_settings, mode),                                                             \
      .fallback = "nearest", .choices = upsample_mode_names,                                       \
      .doc = "Bilinear treats pixels as areas, as PyTorch's align_corners=False does."

#endif
