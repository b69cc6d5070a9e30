/* A quantized tensor is a dense matrix, and its views are ranges of that: rows, or one value. */
#ifndef TENSOR_QUANTIZED_H
#define TENSOR_QUANTIZED_H

#include "base/options.h"
#include "tensor/tensor.h"

/* Bytes that are laid out as dtype_bytes counts them. The dtype is a float or quantized one. */
quant_matrix matrix_over(moonlet_dtype dtype, const moonlet_shape *shape, int64_t group,
                         const void *bytes);

/* Of an int4 or int8 tensor or view. */
const float *quantized_first_scale(const moonlet_tensor *tensor);

/* tensor_copy, if either is quantized. int4 and int8 keep their scales, and saturate. */
void quantized_copy(const moonlet_tensor *to, const moonlet_tensor *from);
/* Fails if `from` holds a value that a quantized dtype cannot. */
moonlet_status quantized_check_values(moonlet_dtype dtype, const moonlet_tensor *from,
                                      moonlet_error *error);
/* tensor_copy, but int4 and int8, which must be whole tensors, get scales that fit. */
void tensor_overwrite(const moonlet_tensor *to, const moonlet_tensor *from);
/* A new contiguous tensor. */
moonlet_status tensor_convert(const moonlet_tensor *from, moonlet_dtype dtype, int64_t group,
                              moonlet_tensor **converted, moonlet_error *error);

/* One scale for each row of int4 and int8. */
static inline int64_t usual_group(moonlet_dtype dtype, const moonlet_shape *shape) {
  return dtype_has_scales(dtype) ? max64(shape_width(shape), 1) : 0;
}

/* How the values of int4 and int8 share scales. Zeroed, it is the default. */
typedef struct {
  int scheme;
  int64_t group;
} scale_settings;

extern const char *const scale_schemes[];
/* The rows of an option table, for settings that start with `offset` bytes of others. */
#define SCALE_OPTIONS(offset)                                                                      \
  {"scheme",                                                                                       \
   MOONLET_OPTION_CHOICE,                                                                          \
   (offset) + offsetof(scale_settings, scheme),                                                    \
   .fallback = "default",                                                                          \
   .choices = scale_schemes,                                                                       \
   .doc = "What shares a scale in int4 and int8: by default a channel, which is a row."},          \
  {                                                                                                \
    "group", MOONLET_OPTION_INT, (offset) + offsetof(scale_settings, group),                       \
        .min = 0, .max = INT32_MAX, .doc = "The values in a group, 32 by default."                 \
  }

/* Refuses settings that do not apply to the dtype. */
moonlet_status scale_group(scale_settings settings, moonlet_dtype dtype, const moonlet_shape *shape,
                           int64_t *group, moonlet_error *error);
moonlet_status scale_group_from_options(const moonlet_option *options, moonlet_dtype dtype,
                                        const moonlet_shape *shape, int64_t *group,
                                        moonlet_error *error);

#endif
