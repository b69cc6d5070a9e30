#ifndef KERNELS_VECTOR_CONVERT_H
#define KERNELS_VECTOR_CONVERT_H

#include "kernels/copy.h"
#include "kernels/vector/vec.h"

static inline int64_t element_size(element type) {
  static const int64_t sizes[] = {[ELEMENT_F32] = 4, [ELEMENT_F16] = 2, [ELEMENT_BF16] = 2,
                                  [ELEMENT_I32] = 4, [ELEMENT_I64] = 8, [ELEMENT_U8] = 1};
  return sizes[type];
}

/* copy_kernels.convert */
#define convert_elements PER_ISA(convert_elements)
void convert_elements(void *to, element to_type, const void *from, element from_type,
                      int64_t count);

#endif
