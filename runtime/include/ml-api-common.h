/* Error codes, and the accessors of the tensors that nntrainer.h gives. */
#ifndef MOONLET_ML_API_COMMON_H
#define MOONLET_ML_API_COMMON_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
  ML_ERROR_NONE = 0,
  ML_ERROR_IO_ERROR = -5,
  ML_ERROR_TRY_AGAIN = -11,
  ML_ERROR_OUT_OF_MEMORY = -12,
  ML_ERROR_PERMISSION_DENIED = -13,
  ML_ERROR_INVALID_PARAMETER = -22,
  ML_ERROR_STREAMS_PIPE = -86,
  ML_ERROR_UNKNOWN = -1073741824,
  ML_ERROR_TIMED_OUT = -1073741823,
  ML_ERROR_NOT_SUPPORTED = -1073741822
} ml_error_e;

/* Every tensor here is ML_TENSOR_TYPE_FLOAT32. */
typedef enum {
  ML_TENSOR_TYPE_INT32,
  ML_TENSOR_TYPE_UINT32,
  ML_TENSOR_TYPE_INT16,
  ML_TENSOR_TYPE_UINT16,
  ML_TENSOR_TYPE_INT8,
  ML_TENSOR_TYPE_UINT8,
  ML_TENSOR_TYPE_FLOAT64,
  ML_TENSOR_TYPE_FLOAT32,
  ML_TENSOR_TYPE_INT64,
  ML_TENSOR_TYPE_UINT64,
  ML_TENSOR_TYPE_FLOAT16,
  ML_TENSOR_TYPE_UNKNOWN
} ml_tensor_type_e;

#define ML_TENSOR_RANK_LIMIT 16
#define ML_TENSOR_SIZE_LIMIT 256

/* Batch, channels, height and width, then zeros. */
typedef unsigned int ml_tensor_dimension[ML_TENSOR_RANK_LIMIT];

typedef void *ml_tensors_info_h;
typedef void *ml_tensors_data_h;

int ml_tensors_info_get_count(ml_tensors_info_h info, unsigned int *count);
int ml_tensors_info_get_tensor_dimension(ml_tensors_info_h info, unsigned int index,
                                         ml_tensor_dimension dimension);
int ml_tensors_info_get_tensor_type(ml_tensors_info_h info, unsigned int index,
                                    ml_tensor_type_e *type);
/* The caller frees `name`. It is NULL for a model's input or output. */
int ml_tensors_info_get_tensor_name(ml_tensors_info_h info, unsigned int index, char **name);
/* In bytes; of all the tensors together if `index` is negative. */
int ml_tensors_info_get_tensor_size(ml_tensors_info_h info, int index, size_t *size);
int ml_tensors_info_destroy(ml_tensors_info_h info);

/* `values` is lent until `data` is destroyed; `size` is in bytes. */
int ml_tensors_data_get_tensor_data(ml_tensors_data_h data, unsigned int index, void **values,
                                    size_t *size);
int ml_tensors_data_destroy(ml_tensors_data_h data);

#ifdef __cplusplus
}
#endif

#endif
