/* Convolution along one or two axes, with the channels last. */
#ifndef OPS_CONV_H
#define OPS_CONV_H

#include "ops/builder.h"

typedef struct {
  int_list stride, padding, dilation;
  int64_t groups;
  int_list output_padding; /* of a transposed convolution */
} conv_settings;

enum { CONV_LARGEST_OPTION = 1 << 20 };

extern const char *const conv_paddings[];

/* clang-format off */
/* Rows for the table of a struct that starts with a conv_settings. */
#define CONV_STRIDE_OPTION \
  OPTION(INTS, conv_settings, stride), .fallback = "1", .min = 1, .max = CONV_LARGEST_OPTION, \
  .doc = "The step from one window to the next: a number, or one for each axis."
#define CONV_PADDING_OPTION \
  OPTION(INTS, conv_settings, padding), .fallback = "valid", .max = CONV_LARGEST_OPTION, \
  .choices = conv_paddings, \
  .doc = "Zeros around the input: a number, one for each axis, or two for each (top, bottom, " \
         "left, right). 'same' keeps the size, but for the stride; conv1d's 'causal' pads the " \
         "start alone."
#define CONV_DILATION_OPTION \
  OPTION(INTS, conv_settings, dilation), .fallback = "1", .min = 1, .max = CONV_LARGEST_OPTION, \
  .doc = "The step between the kernel's elements: a number, or one for each axis."
#define CONV_GROUPS_OPTION \
  OPTION(INT, conv_settings, groups), .fallback = "1", .min = 1, \
  .doc = "Splits the channels and filters into this many separate convolutions."
#define CONV_OUTPUT_PADDING_OPTION \
  OPTION(INTS, conv_settings, output_padding), .fallback = "0", .max = CONV_LARGEST_OPTION, \
  .doc = "Added to the output's size, at the end: a number, or one for each axis."
/* clang-format on */

/* The four options above but output_padding. */
extern const option_spec conv_options[];

/* Refuses lists that do not suit that number of axes. */
moonlet_status conv_check_settings(const conv_settings *settings, int axes, bool transposed,
                                   moonlet_error *error);
moonlet_status conv_check_list(const int_list *list, const char *name, int axes,
                               moonlet_error *error);

/* A checked list's entry for an axis. */
static inline int64_t conv_list_item(const int_list *list, int axis) {
  return list->items[list->count == 1 ? 0 : axis];
}

/* x is N x T x C or N x H x W x C. The weight has the kernel's axes, then C / groups x filters;
 * if transposed, filters / groups x C. */
value *emit_conv(builder *b, value *x, value *weight, const conv_settings *settings,
                 bool transposed);

#endif
