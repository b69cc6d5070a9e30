#include "tensor/tensor.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

int64_t moonlet_shape_count(const moonlet_shape *shape) {
  int64_t count = 1;
  for (int i = 0; i < shape->rank; i++)
    count *= shape->dims[i];
  return count;
}

bool moonlet_shape_equal(const moonlet_shape *a, const moonlet_shape *b) {
  if (a->rank != b->rank)
    return false;
  for (int i = 0; i < a->rank; i++)
    if (a->dims[i] != b->dims[i])
      return false;
  return true;
}

const char *moonlet_shape_format(const moonlet_shape *shape, char text[MOONLET_SHAPE_TEXT_SIZE]) {
  strcpy(text, "scalar");
  size_t used = 0;
  for (int i = 0; i < shape->rank && i < MOONLET_MAX_RANK; i++) {
    char size[24] = "?";
    if (shape->dims[i] != MOONLET_OPEN)
      snprintf(size, sizeof size, "%" PRId64, shape->dims[i]);
    used += (size_t)snprintf(text + used, MOONLET_SHAPE_TEXT_SIZE - used, i ? "x%s" : "%s", size);
  }
  return text;
}

moonlet_status shape_check(const moonlet_shape *shape, moonlet_error *error) {
  if (shape->rank < 0 || shape->rank > MOONLET_MAX_RANK)
    return invalid(error, "a shape has at most %d axes, got %d", MOONLET_MAX_RANK, shape->rank);
  int64_t count = 1;
  for (int i = 0; i < shape->rank; i++) {
    int64_t size = shape->dims[i];
    if (size < 0)
      return invalid(error, "axis %d has the negative size %" PRId64, i + 1, size);
    /* An empty axis excuses nothing: the others still make strides. */
    if (__builtin_mul_overflow(count, size ? size : 1, &count) || count > SHAPE_MAX_COUNT)
      return invalid(error, "the shape %s is too large: the limit is 2^40 elements",
                     SHAPE_TEXT(shape));
  }
  return MOONLET_OK;
}

layout layout_contiguous(const moonlet_shape *shape) {
  layout where = {.shape = *shape};
  int64_t stride = 1;
  for (int i = shape->rank - 1; i >= 0; i--) {
    where.strides[i] = stride;
    stride *= shape->dims[i];
  }
  return where;
}

bool layout_is_contiguous(const layout *where) {
  int64_t stride = 1;
  bool in_order = true;
  for (int i = where->shape.rank - 1; i >= 0; i--) {
    in_order &= where->shape.dims[i] == 1 || where->strides[i] == stride;
    stride *= where->shape.dims[i];
  }
  return in_order || stride == 0;
}
