#include "base/options.h"
#include "kernels/copy.h"
#include "tensor/tensor.h"

#include <string.h>

const char *const moonlet_dtype_names[] = {"f32", "f16", "bf16", "i32", "i64", "u8", NULL};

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
