#include "tensor/tensor.h"

#include "kernels/copy.h"
#include "kernels/integers.h"
#include "tensor/quantized.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>

moonlet_tensor tensor_over(moonlet_dtype dtype, const layout *where, void *base) {
  return (moonlet_tensor){.dtype = dtype, .layout = *where, .base = base, .borrowed = true};
}

moonlet_tensor tensor_over_whole(moonlet_dtype dtype, const moonlet_shape *shape, int64_t group,
                                 void *base) {
  layout where = layout_contiguous(shape);
  moonlet_tensor view = tensor_over(dtype, &where, base);
  if (moonlet_dtype_is_quantized(dtype))
    view.stored = matrix_over(dtype, shape, group, base);
  return view;
}

/* A large result would otherwise spend longer in page faults than in being computed. */
static void ask_for_huge_pages(char *data, int64_t bytes) {
  enum { HUGE_PAGE = 2 << 20 };
  int64_t before = (int64_t)(-(uintptr_t)data % HUGE_PAGE);
  if (bytes - before >= HUGE_PAGE)
    madvise(data + before, (size_t)((bytes - before) / HUGE_PAGE * HUGE_PAGE), MADV_HUGEPAGE);
}

moonlet_status tensor_new(moonlet_dtype dtype, const moonlet_shape *shape, int64_t group,
                          moonlet_tensor **tensor, moonlet_error *error) {
  *tensor = NULL;
  int64_t bytes = dtype_bytes(dtype, shape, group);
  /* Aligned by hand, because aligned_alloc misses malloc's fast path for small blocks. */
  moonlet_tensor *made =
      bytes < PTRDIFF_MAX / 2 ? malloc(sizeof *made + CACHE_LINE + (size_t)bytes) : NULL;
  if (!made)
    return fail(error, MOONLET_NO_MEMORY, "out of memory for a %s %s tensor (%s)",
                SHAPE_TEXT(shape), moonlet_dtype_names[dtype], BYTES_TEXT(bytes));
  char *after = (char *)(made + 1);
  *made = tensor_over_whole(dtype, shape, group, after + -(uintptr_t)after % CACHE_LINE);
  made->references = 1;
  made->borrowed = false;
  ask_for_huge_pages(made->base, bytes);
  for (int64_t i = dtype_scale_count(dtype, shape, group); i-- > 0;)
    ((float *)made->base)[i] = 1;
  if (dtype == MOONLET_INT4 && moonlet_shape_count(shape))
    ((char *)made->base)[bytes - 1] = 0; /* half of it may be spare */
  *tensor = made;
  return MOONLET_OK;
}

moonlet_status moonlet_tensor_new(moonlet_dtype dtype, const moonlet_shape *shape,
                                  moonlet_tensor **tensor, moonlet_error *error) {
  *tensor = NULL;
  TRY(dtype_check_shape(dtype, shape, error));
  return tensor_new(dtype, shape, usual_group(dtype, shape), tensor, error);
}

moonlet_status tensor_map(moonlet_dtype dtype, const moonlet_shape *shape, int64_t group,
                          mapped_file *file, int64_t offset, moonlet_tensor **tensor,
                          moonlet_error *error) {
  moonlet_tensor *made = *tensor = malloc(sizeof *made);
  if (!made)
    return out_of_memory(error);
  *made = tensor_over_whole(dtype, shape, group, file->bytes + offset);
  made->references = 1;
  made->borrowed = false;
  made->file = mapped_file_retain(file);
  return MOONLET_OK;
}

moonlet_status moonlet_tensor_check(const moonlet_tensor *tensor, moonlet_error *error) {
  const mapped_file *file = tensor->owner ? tensor->owner->file : tensor->file;
  return file ? mapped_file_check(file, error) : MOONLET_OK;
}

moonlet_status tensor_view(const moonlet_tensor *tensor, const layout *where, moonlet_tensor **view,
                           moonlet_error *error) {
  *view = malloc(sizeof **view);
  if (!*view)
    return out_of_memory(error);
  moonlet_tensor *owner = tensor->owner ? tensor->owner : (moonlet_tensor *)tensor;
  **view = (moonlet_tensor){.references = 1,
                            .dtype = tensor->dtype,
                            .layout = *where,
                            .base = tensor->base,
                            .owner = tensor->borrowed ? NULL : moonlet_tensor_retain(owner),
                            .borrowed = tensor->borrowed,
                            .stored = tensor->stored};
  return MOONLET_OK;
}

moonlet_status moonlet_tensor_wrap(moonlet_dtype dtype, const moonlet_shape *shape, void *data,
                                   moonlet_tensor **tensor, moonlet_error *error) {
  *tensor = NULL;
  TRY(dtype_check_shape(dtype, shape, error));
  if ((uintptr_t)data % (uintptr_t)dtype_alignment(dtype) || (!data && moonlet_shape_count(shape)))
    return invalid(error, "the data is NULL or not aligned for %s", moonlet_dtype_names[dtype]);
  moonlet_tensor callers = tensor_over_whole(dtype, shape, usual_group(dtype, shape), data);
  return tensor_view(&callers, &callers.layout, tensor, error);
}

moonlet_tensor *moonlet_tensor_retain(moonlet_tensor *tensor) {
  if (tensor)
    reference_add(&tensor->references);
  return tensor;
}

void moonlet_tensor_release(moonlet_tensor *tensor) {
  while (tensor && reference_drop(&tensor->references)) {
    moonlet_tensor *owner = tensor->owner;
    if (tensor->file) {
      int64_t begin = (uint8_t *)tensor->base - tensor->file->bytes;
      mapped_file_drop(tensor->file, begin, begin + (int64_t)moonlet_tensor_bytes(tensor));
      mapped_file_release(tensor->file);
    }
    free(tensor);
    tensor = owner;
  }
}

moonlet_dtype moonlet_tensor_dtype(const moonlet_tensor *tensor) {
  return tensor->dtype;
}

const moonlet_shape *moonlet_tensor_shape(const moonlet_tensor *tensor) {
  return &tensor->layout.shape;
}

const int64_t *moonlet_tensor_strides(const moonlet_tensor *tensor) {
  return tensor->layout.strides;
}

void *moonlet_tensor_data(const moonlet_tensor *tensor) {
  if (!tensor->layout.offset)
    return tensor->base;
  if (moonlet_dtype_is_quantized(tensor->dtype))
    return (char *)tensor->base + quant_bytes(tensor->stored.format, tensor->layout.offset);
  return (char *)tensor->base + tensor->layout.offset * (int64_t)moonlet_dtype_size(tensor->dtype);
}

size_t moonlet_tensor_bytes(const moonlet_tensor *tensor) {
  return (size_t)dtype_bytes(tensor->dtype, &tensor->layout.shape, tensor->stored.group);
}

bool moonlet_tensor_is_contiguous(const moonlet_tensor *tensor) {
  const moonlet_shape *shape = &tensor->layout.shape;
  /* Part of an int4 or int8 tensor lies apart from its scales. */
  if (dtype_has_scales(tensor->dtype))
    return moonlet_shape_count(shape) == tensor->stored.rows * tensor->stored.cols;
  return moonlet_dtype_is_quantized(tensor->dtype) ? shape->rank > 0
                                                   : layout_is_contiguous(&tensor->layout);
}

bool moonlet_tensor_is_view(const moonlet_tensor *tensor) {
  return tensor->borrowed || (tensor->owner && tensor->owner->references > 1);
}

layout layout_row(const layout *where, int64_t index) {
  layout row = {.shape.rank = where->shape.rank - 1,
                .offset = where->offset + index * where->strides[0]};
  for (int i = 0; i < row.shape.rank; i++) {
    row.shape.dims[i] = where->shape.dims[i + 1];
    row.strides[i] = where->strides[i + 1];
  }
  return row;
}

moonlet_status moonlet_tensor_row(const moonlet_tensor *tensor, int64_t index, moonlet_tensor **row,
                                  moonlet_error *error) {
  *row = NULL;
  const moonlet_shape *shape = &tensor->layout.shape;
  if (shape->rank == 0)
    return invalid(error, "a scalar has no rows");
  if (index < 0 || index >= shape->dims[0])
    return invalid(error, "index %" PRId64 " (from 0) is outside a %s tensor", index,
                   SHAPE_TEXT(shape));
  layout where = layout_row(&tensor->layout, index);
  return tensor_view(tensor, &where, row, error);
}

static strided strided_of(const moonlet_tensor *tensor) {
  return (strided){moonlet_tensor_data(tensor), (element)tensor->dtype, tensor->layout.strides};
}

void tensor_copy(const moonlet_tensor *to, const moonlet_tensor *from) {
  const moonlet_shape *shape = &to->layout.shape;
  if (moonlet_dtype_is_quantized(to->dtype) || moonlet_dtype_is_quantized(from->dtype))
    quantized_copy(to, from);
  else if (moonlet_shape_count(shape))
    KERNELS(copy)->copy(shape->rank, shape->dims, strided_of(to), strided_of(from));
}

typedef struct {
  uintptr_t first, end;
} address_range;

static address_range addresses_of(const moonlet_tensor *tensor) {
  const quant_matrix *whole = &tensor->stored;
  if (moonlet_dtype_is_quantized(tensor->dtype))
    return (address_range){(uintptr_t)tensor->base,
                           (uintptr_t)whole->data +
                               (uintptr_t)quant_bytes(whole->format, whole->rows * whole->cols)};
  int64_t size = (int64_t)moonlet_dtype_size(tensor->dtype), below = 0, above = size;
  for (int i = 0; i < tensor->layout.shape.rank; i++) {
    int64_t reach = (tensor->layout.shape.dims[i] - 1) * tensor->layout.strides[i] * size;
    below += min64(reach, 0);
    above += max64(reach, 0);
  }
  uintptr_t data = (uintptr_t)moonlet_tensor_data(tensor);
  return (address_range){data + (uintptr_t)below, data + (uintptr_t)above};
}

static moonlet_status broadcast_into(moonlet_tensor *to, const moonlet_tensor *from,
                                     moonlet_error *error) {
  const layout *source = &from->layout;
  layout spread = {.shape = to->layout.shape, .offset = source->offset};
  for (int i = 0; i < source->shape.rank; i++) {
    int axis = i + spread.shape.rank - source->shape.rank;
    if (source->shape.dims[i] == 1)
      continue;
    if (axis < 0 || source->shape.dims[i] != spread.shape.dims[axis])
      return invalid(error, "cannot assign a %s tensor to a %s one", SHAPE_TEXT(&source->shape),
                     SHAPE_TEXT(&spread.shape));
    spread.strides[axis] = source->strides[i];
  }
  moonlet_tensor view = tensor_over(from->dtype, &spread, from->base);
  tensor_copy(to, moonlet_dtype_is_quantized(from->dtype) ? from : &view);
  return MOONLET_OK;
}

moonlet_status moonlet_tensor_assign(moonlet_tensor *to, const moonlet_tensor *from,
                                     moonlet_error *error) {
  address_range written = addresses_of(to), read = addresses_of(from);
  bool quantized = moonlet_dtype_is_quantized(from->dtype);
  bool widens = quantized && (!from->layout.shape.rank ||
                              !moonlet_shape_equal(&from->layout.shape, &to->layout.shape));
  TRY(quantized_check_values(to->dtype, from, error));
  if (!widens && (written.end <= read.first || read.end <= written.first))
    return broadcast_into(to, from, error);
  moonlet_tensor *aside;
  TRY(moonlet_tensor_clone(from, widens ? MOONLET_F32 : from->dtype, &aside, error));
  moonlet_status status = broadcast_into(to, aside, error);
  moonlet_tensor_release(aside);
  return status;
}
