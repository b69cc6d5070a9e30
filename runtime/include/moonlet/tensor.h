/* Tensors: typed, strided views of shared storage. Axes and indices here start at 0. */
#ifndef MOONLET_TENSOR_H
#define MOONLET_TENSOR_H

#include "moonlet/base.h"

typedef enum {
  MOONLET_F32,
  MOONLET_F16,
  MOONLET_BF16,
  MOONLET_I32,
  MOONLET_I64,
  MOONLET_U8,
  /* Quantized: ggml's blocks along the last axis, then integers with scales. */
  MOONLET_Q4_0,
  MOONLET_Q4_1,
  MOONLET_Q5_0,
  MOONLET_Q5_1,
  MOONLET_Q8_0,
  MOONLET_Q4_K,
  MOONLET_Q5_K,
  MOONLET_Q6_K,
  MOONLET_INT8,
  MOONLET_INT4,
  MOONLET_DTYPE_COUNT
} moonlet_dtype;

/* "f32", "f16", ..., then NULL. */
extern const char *const moonlet_dtype_names[];
moonlet_status moonlet_dtype_parse(const char *name, moonlet_dtype *dtype, moonlet_error *error);
/* Of an element; 0 for a quantized dtype. */
size_t moonlet_dtype_size(moonlet_dtype dtype);
bool moonlet_dtype_is_float(moonlet_dtype dtype);
bool moonlet_dtype_is_quantized(moonlet_dtype dtype);

/* MOONLET_OPEN is the size of an axis that is known only when data arrives. */
enum { MOONLET_MAX_RANK = 8, MOONLET_OPEN = -1, MOONLET_SHAPE_TEXT_SIZE = 192 };

typedef struct {
  int rank;
  int64_t dims[MOONLET_MAX_RANK];
} moonlet_shape;

#define MOONLET_SHAPE(...)                                                                         \
  ((moonlet_shape){sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), {__VA_ARGS__}})

int64_t moonlet_shape_count(const moonlet_shape *shape);
bool moonlet_shape_equal(const moonlet_shape *a, const moonlet_shape *b);
/* Such as "2x3", "?x10" with an open axis, or "scalar". Returns `text`. */
const char *moonlet_shape_format(const moonlet_shape *shape, char text[MOONLET_SHAPE_TEXT_SIZE]);

typedef struct moonlet_tensor moonlet_tensor;

/* Contiguous, with undefined contents. */
moonlet_status moonlet_tensor_new(moonlet_dtype dtype, const moonlet_shape *shape,
                                  moonlet_tensor **tensor, moonlet_error *error);
/* The same, with the options `scheme` and `group` of int4 and int8, whose scales start as 1. */
moonlet_status moonlet_tensor_new_scaled(moonlet_dtype dtype, const moonlet_shape *shape,
                                         const moonlet_option *options, moonlet_tensor **tensor,
                                         moonlet_error *error);
/* An int4 or int8 tensor of whole `values` times `scales`, with the same options. */
moonlet_status moonlet_tensor_quantized(const moonlet_tensor *values, const moonlet_tensor *scales,
                                        moonlet_dtype dtype, const moonlet_option *options,
                                        moonlet_tensor **tensor, moonlet_error *error);
/* A view of the caller's contiguous memory, which must outlive every use of it. */
moonlet_status moonlet_tensor_wrap(moonlet_dtype dtype, const moonlet_shape *shape, void *data,
                                   moonlet_tensor **tensor, moonlet_error *error);
moonlet_tensor *moonlet_tensor_retain(moonlet_tensor *tensor);
void moonlet_tensor_release(moonlet_tensor *tensor);

moonlet_dtype moonlet_tensor_dtype(const moonlet_tensor *tensor);
const moonlet_shape *moonlet_tensor_shape(const moonlet_tensor *tensor);
/* In elements. */
const int64_t *moonlet_tensor_strides(const moonlet_tensor *tensor);
/* The first element. A quantized tensor must be contiguous, and any scales come first. */
void *moonlet_tensor_data(const moonlet_tensor *tensor);
size_t moonlet_tensor_bytes(const moonlet_tensor *tensor);
bool moonlet_tensor_is_contiguous(const moonlet_tensor *tensor);
/* Whether it lies over memory that another tensor, or the caller, still holds. */
bool moonlet_tensor_is_view(const moonlet_tensor *tensor);
/* Fails if it lies over a file that has been written to since it was read. */
moonlet_status moonlet_tensor_check(const moonlet_tensor *tensor, moonlet_error *error);
/* A copy of those of an int4 or int8 tensor. */
moonlet_status moonlet_tensor_scales(const moonlet_tensor *tensor, moonlet_tensor **scales,
                                     moonlet_error *error);

/* A view of entry `index` of the first axis, without that axis. */
moonlet_status moonlet_tensor_row(const moonlet_tensor *tensor, int64_t index, moonlet_tensor **row,
                                  moonlet_error *error);
/* A new contiguous tensor with the same values as `dtype`. */
moonlet_status moonlet_tensor_clone(const moonlet_tensor *tensor, moonlet_dtype dtype,
                                    moonlet_tensor **clone, moonlet_error *error);
/* Converts and broadcasts `from` into `to`. They may overlap. int4 and int8 keep their scales. */
moonlet_status moonlet_tensor_assign(moonlet_tensor *to, const moonlet_tensor *from,
                                     moonlet_error *error);

/* These fill a contiguous tensor; only the first takes a quantized one. */
void moonlet_tensor_fill(moonlet_tensor *tensor, double value);
void moonlet_tensor_fill_range(moonlet_tensor *tensor, double first, double step);
/* From `low` up to but not including `high`; whole numbers for an integer dtype. */
void moonlet_tensor_fill_uniform(moonlet_tensor *tensor, double low, double high, uint64_t seed);
void moonlet_tensor_fill_normal(moonlet_tensor *tensor, double mean, double deviation,
                                uint64_t seed);

/* Aligned rows for people to read, with long axes elided. The caller frees `text`. */
moonlet_status moonlet_tensor_format(const moonlet_tensor *tensor, char **text,
                                     moonlet_error *error);

#endif
