#include "base/options.h"
#include "kernels/copy.h"
#include "tensor/tensor.h"

#include <string.h>

const char *const moonlet_dtype_names[] = {"f32",  "f16",  "bf16", "i32",  "i64",  "u8",
                                           "q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "q4_k",
                                           "q5_k", "q6_k", "int8", "int4", NULL};

moonlet_status moonlet_dtype_parse(const char *name, moonlet_dtype *dtype, moonlet_error *error) {
  for (*dtype = 0; *dtype < MOONLET_DTYPE_COUNT; ++*dtype)
    if (!strcmp(name, moonlet_dtype_names[*dtype]))
      return MOONLET_OK;
  return fail_unknown(error, "dtype", name, moonlet_dtype_names, MOONLET_DTYPE_COUNT);
}

size_t moonlet_dtype_size(moonlet_dtype dtype) {
  static const size_t sizes[MOONLET_DTYPE_COUNT] = {4, 2, 2, 4, 8, 1};
  return sizes[dtype];
}

bool moonlet_dtype_is_float(moonlet_dtype dtype) {
  return dtype <= MOONLET_BF16;
}

bool moonlet_dtype_is_quantized(moonlet_dtype dtype) {
  return dtype >= MOONLET_Q4_0;
}

quant_format dtype_format(moonlet_dtype dtype) {
  _Static_assert(MOONLET_INT4 - MOONLET_Q4_0 == QUANT_INT4 - QUANT_Q4_0, "they are in one order");
  return moonlet_dtype_is_float(dtype) ? (quant_format)dtype : QUANT_Q4_0 + (dtype - MOONLET_Q4_0);
}

moonlet_status dtype_check_shape(moonlet_dtype dtype, const moonlet_shape *shape,
                                 moonlet_error *error) {
  if ((unsigned)dtype >= MOONLET_DTYPE_COUNT)
    return invalid(error, "%d is not a dtype", (int)dtype);
  TRY(shape_check(shape, error));
  if (!moonlet_dtype_is_quantized(dtype) || dtype_has_scales(dtype))
    return MOONLET_OK;
  int block = quant_block_of(dtype_format(dtype)).values;
  if (shape_width(shape) % block)
    return invalid(error, "%s needs a last axis that is a multiple of %d, but the shape is %s",
                   moonlet_dtype_names[dtype], block, SHAPE_TEXT(shape));
  return MOONLET_OK;
}

int64_t dtype_scale_count(moonlet_dtype dtype, const moonlet_shape *shape, int64_t group) {
  if (!dtype_has_scales(dtype))
    return 0;
  return group ? shape_rows(shape) * ceil_div(shape_width(shape), group) : 1;
}

int64_t dtype_alignment(moonlet_dtype dtype) {
  if (!moonlet_dtype_is_quantized(dtype))
    return (int64_t)moonlet_dtype_size(dtype);
  return dtype_has_scales(dtype) ? sizeof(float) : sizeof(f16_bits);
}

int64_t dtype_bytes(moonlet_dtype dtype, const moonlet_shape *shape, int64_t group) {
  int64_t count = moonlet_shape_count(shape), scale = sizeof(float);
  if (!moonlet_dtype_is_quantized(dtype))
    return count * (int64_t)moonlet_dtype_size(dtype);
  return dtype_scale_count(dtype, shape, group) * scale + quant_bytes(dtype_format(dtype), count);
}

void elements_convert(void *to, moonlet_dtype to_dtype, const void *from, moonlet_dtype from_dtype,
                      int64_t count) {
  KERNELS(copy)->convert(to, (element)to_dtype, from, (element)from_dtype, count);
}

double element_number(moonlet_dtype dtype, const void *data, int64_t index) {
  if (dtype == MOONLET_F32)
    return ((const float *)data)[index];
  if (!moonlet_dtype_is_float(dtype))
    return (double)element_id(dtype, data, index);
  float widened;
  elements_convert(&widened, MOONLET_F32, (const uint16_t *)data + index, dtype, 1);
  return widened;
}
