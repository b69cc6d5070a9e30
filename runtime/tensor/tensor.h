#ifndef TENSOR_TENSOR_H
#define TENSOR_TENSOR_H

#include "base/error.h"
#include "base/mapped_file.h"
#include "kernels/quant_formats.h"
#include "moonlet/tensor.h"

/* Where each element of a shape lies, in elements from some base. */
typedef struct {
  moonlet_shape shape;
  int64_t strides[MOONLET_MAX_RANK];
  int64_t offset;
} layout;

layout layout_contiguous(const moonlet_shape *shape);
bool layout_is_contiguous(const layout *where);
/* Entry `index` of the first axis, without that axis. */
layout layout_row(const layout *where, int64_t index);
/* Refuses negative sizes, too many axes, and more than SHAPE_MAX_COUNT elements. */
moonlet_status shape_check(const moonlet_shape *shape, moonlet_error *error);
#define SHAPE_MAX_COUNT ((int64_t)1 << 40)
/* For messages; the text lasts to the end of the enclosing block. */
#define SHAPE_TEXT(shape) moonlet_shape_format(shape, (char[MOONLET_SHAPE_TEXT_SIZE]){0})

/* Any shape as a matrix: its last axis, and all the others together. */
static inline int64_t shape_width(const moonlet_shape *shape) {
  return shape->rank ? shape->dims[shape->rank - 1] : 1;
}

static inline int64_t shape_rows(const moonlet_shape *shape) {
  int64_t rows = 1;
  for (int i = 0; i < shape->rank - 1; i++)
    rows *= shape->dims[i];
  return rows;
}

/* Whether its scales lie apart from its values. A `group` says how many values of a row share
 * one; 0 means one for the whole tensor. */
static inline bool dtype_has_scales(moonlet_dtype dtype) {
  return dtype == MOONLET_INT8 || dtype == MOONLET_INT4;
}

/* Of a float or quantized dtype. */
quant_format dtype_format(moonlet_dtype dtype);
/* As shape_check, and refuses a width that the dtype's block does not divide. */
moonlet_status dtype_check_shape(moonlet_dtype dtype, const moonlet_shape *shape,
                                 moonlet_error *error);
int64_t dtype_scale_count(moonlet_dtype dtype, const moonlet_shape *shape, int64_t group);
/* What the address of a tensor's data must be a multiple of. */
int64_t dtype_alignment(moonlet_dtype dtype);
/* Of a whole tensor: its scales, if they lie apart, and then its values. */
int64_t dtype_bytes(moonlet_dtype dtype, const moonlet_shape *shape, int64_t group);

struct moonlet_tensor {
  references references;
  moonlet_dtype dtype;
  layout layout;         /* from `base` */
  void *base;            /* aligned to a cache line unless it is the caller's */
  moonlet_tensor *owner; /* the tensor whose memory a view shares */
  bool borrowed;         /* the memory is the caller's */
  mapped_file *file;     /* that the memory lies in */
  quant_matrix stored;   /* all that lies at `base`, if it is quantized */
};

/* These take a shape that has been checked. */
moonlet_status tensor_new(moonlet_dtype dtype, const moonlet_shape *shape, int64_t group,
                          moonlet_tensor **tensor, moonlet_error *error);
moonlet_status tensor_map(moonlet_dtype dtype, const moonlet_shape *shape, int64_t group,
                          mapped_file *file, int64_t offset, moonlet_tensor **tensor,
                          moonlet_error *error);
/* Another layout over the same memory. */
moonlet_status tensor_view(const moonlet_tensor *tensor, const layout *where, moonlet_tensor **view,
                           moonlet_error *error);
/* A view for the stack: it holds no reference and must not be retained or released. */
moonlet_tensor tensor_over(moonlet_dtype dtype, const layout *where, void *base);
/* The same over contiguous data, which may be quantized. */
moonlet_tensor tensor_over_whole(moonlet_dtype dtype, const moonlet_shape *shape, int64_t group,
                                 void *base);
/* Converts between tensors of one shape that do not overlap. Allocates nothing. */
void tensor_copy(const moonlet_tensor *to, const moonlet_tensor *from);

/* Converts adjacent elements, on the calling thread. */
void elements_convert(void *to, moonlet_dtype to_dtype, const void *from, moonlet_dtype from_dtype,
                      int64_t count);
/* Element `index` of adjacent elements of any dtype. */
double element_number(moonlet_dtype dtype, const void *data, int64_t index);

/* The same for the integer dtypes, exactly. */
static inline int64_t element_id(moonlet_dtype dtype, const void *data, int64_t index) {
  return dtype == MOONLET_I64   ? ((const int64_t *)data)[index]
         : dtype == MOONLET_I32 ? ((const int32_t *)data)[index]
                                : ((const uint8_t *)data)[index];
}

#endif
