/* Numbers and nested lists, to and from tensors. */
#ifndef BINDINGS_LISTS_H
#define BINDINGS_LISTS_H

#include "bindings/object.h"

/* Stands for i64 if every number is a Lua integer, else for f32. */
#define DTYPE_BY_NUMBERS MOONLET_DTYPE_COUNT

/* Of a number or a nested list, judged by its first items. */
moonlet_shape list_shape(lua_State *L, int index, const char *what);
/* Pushes the number or nested list at `index` as a tensor, and lends that. */
moonlet_tensor *push_list_as_tensor(lua_State *L, int index, moonlet_dtype dtype, const char *what);
/* The same, but a tensor is pushed as it is. */
moonlet_tensor *push_as_tensor(lua_State *L, int index, moonlet_dtype dtype, const char *what);
moonlet_tensor *push_clone(lua_State *L, const moonlet_tensor *tensor, moonlet_dtype dtype);
/* Pushes nested lists, or a number for a scalar. */
void push_tensor_as_list(lua_State *L, const moonlet_tensor *tensor);
/* Whether the value is a list with a tensor or a symbol among its first items. */
bool is_list_of_values(lua_State *L, int index);

/* Whether Lua's numbers convert to the dtype's elements without the runtime's help. */
bool is_plain_dtype(moonlet_dtype dtype);
/* In which lists are read on their way into a tensor of this dtype. */
static inline moonlet_dtype dtype_for_lists(moonlet_dtype dtype) {
  return moonlet_dtype_is_quantized(dtype) ? MOONLET_F32 : dtype;
}
/* These two take plain dtypes. Storing fails if the value is not a number that fits. */
void push_element(lua_State *L, moonlet_dtype dtype, const void *data, int64_t offset);
bool store_element(lua_State *L, int index, moonlet_dtype dtype, void *data, int64_t offset);

/* Tensors by name. The arrays, the names and the tensors are kept by what is left on the stack. */
typedef struct {
  int count;
  const char **names;
  moonlet_tensor **tensors;
} named_tensors;

/* Sorted by name. */
named_tensors check_named_tensors(lua_State *L, int index, const char *what);

#endif
