/* Making tensors. */
#include "bindings/lists.h"
#include "bindings/options.h"
#include "bindings/parts.h"

#include <math.h>
#include <string.h>

static int ml_tensor(lua_State *L) {
  moonlet_dtype dtype = check_dtype(L, 2, "tensor", MOONLET_F32);
  if (test_object(L, 1, TYPE_VALUE))
    push_clone(L, check_tensor(L, 1, "tensor"), dtype);
  else
    push_list_as_tensor(L, 1, dtype, "tensor");
  return 1;
}

/* From the shape at `index` and the dtype after it. */
static moonlet_tensor *push_shaped(lua_State *L, int index, moonlet_dtype usual, const char *what) {
  moonlet_shape shape = check_shape(L, index, what);
  return new_tensor(L, check_dtype(L, index + 1, what, usual), &shape, what);
}

static int ml_zeros(lua_State *L) {
  moonlet_tensor_fill(push_shaped(L, 1, MOONLET_F32, "zeros"), 0);
  return 1;
}

static int ml_ones(lua_State *L) {
  moonlet_tensor_fill(push_shaped(L, 1, MOONLET_F32, "ones"), 1);
  return 1;
}

static int ml_full(lua_State *L) {
  moonlet_shape shape = check_shape(L, 1, "full");
  check_number(L, 2, "full: value");
  moonlet_dtype dtype = check_dtype(L, 3, "full", MOONLET_F32);
  const moonlet_tensor *value = push_list_as_tensor(L, 2, dtype_for_lists(dtype), "full");
  moonlet_error error;
  check(L, moonlet_tensor_assign(new_tensor(L, dtype, &shape, "full"), value, &error), &error);
  return 1;
}

static moonlet_tensor *push_floats(lua_State *L, const char *what) {
  moonlet_tensor *tensor = push_shaped(L, 1, MOONLET_F32, what);
  if (!moonlet_dtype_is_float(moonlet_tensor_dtype(tensor)))
    raise_error(L, "%s: needs a float dtype; ml.randint gives integers", what);
  return tensor;
}

static int ml_rand(lua_State *L) {
  moonlet_tensor *tensor = push_floats(L, "rand");
  moonlet_tensor_fill_uniform(tensor, 0, 1, next_seed(L));
  return 1;
}

static int ml_randn(lua_State *L) {
  moonlet_tensor *tensor = push_floats(L, "randn");
  moonlet_tensor_fill_normal(tensor, 0, 1, next_seed(L));
  return 1;
}

static void check_fits(lua_State *L, double number, moonlet_dtype dtype, const char *what) {
  int64_t element;
  lua_pushnumber(L, number);
  bool exact = moonlet_dtype_is_float(dtype) || fabs(number) <= 0x1p53;
  if (!exact || moonlet_dtype_is_quantized(dtype) || !store_element(L, -1, dtype, &element, 0))
    raise_error(L, "%s: cannot make %.17g as %s", what, number, moonlet_dtype_names[dtype]);
  lua_pop(L, 1);
}

static int ml_randint(lua_State *L) {
  lua_Integer count = check_integer(L, 1, "randint");
  if (count < 1)
    raise_error(L, "randint: needs at least 1 id to choose from, got %lld", count);
  moonlet_tensor *tensor = push_shaped(L, 2, MOONLET_I64, "randint");
  if (moonlet_dtype_is_float(moonlet_tensor_dtype(tensor)))
    raise_error(L, "randint: needs an integer dtype");
  check_fits(L, (double)(count - 1), moonlet_tensor_dtype(tensor), "randint");
  moonlet_tensor_fill_uniform(tensor, 0, (double)count, next_seed(L));
  return 1;
}

/* arange([first,] stop [, step] [, dtype]) */
static int ml_arange(lua_State *L) {
  if (test_object(L, 1, TYPE_VALUE))
    return apply_named(L, "arange");
  double numbers[3] = {check_number(L, 1, "arange"), 0, 1};
  int given = 0;
  bool whole = true;
  for (; given < 3 && lua_type(L, given + 1) == LUA_TNUMBER; given++) {
    numbers[given] = lua_tonumber(L, given + 1);
    whole = whole && lua_isinteger(L, given + 1);
  }
  moonlet_dtype dtype = check_dtype(L, given + 1, "arange", whole ? MOONLET_I64 : MOONLET_F32);
  double first = given > 1 ? numbers[0] : 0, stop = numbers[given > 1], step = numbers[2];
  double count = ceil((stop - first) / step);
  if (!isfinite(step) || !(fabs(count) < 0x1p62))
    raise_error(L, "arange: cannot count from %g to %g in steps of %g", first, stop, step);
  for (int i = 0; i < 2 && i < count; i++)
    check_fits(L, first + i * step, dtype, "arange");
  if (count > 2)
    check_fits(L, first + (count - 1) * step, dtype, "arange");
  moonlet_shape shape = MOONLET_SHAPE((int64_t)fmax(count, 0));
  moonlet_tensor_fill_range(new_tensor(L, dtype, &shape, "arange"), first, step);
  return 1;
}

static int ml_frombytes(lua_State *L) {
  if (lua_type(L, 1) != LUA_TSTRING)
    raise_expected(L, 1, "frombytes", "a string");
  size_t length;
  const char *bytes = lua_tolstring(L, 1, &length);
  moonlet_dtype dtype = check_dtype(L, 2, "frombytes", MOONLET_F32);
  moonlet_shape shape = lua_isnoneornil(L, 3) && !moonlet_dtype_is_quantized(dtype)
                            ? MOONLET_SHAPE((int64_t)(length / moonlet_dtype_size(dtype)))
                            : check_shape(L, 3, "frombytes");
  option_list options;
  moonlet_tensor *tensor;
  moonlet_error error;
  if (moonlet_tensor_new_scaled(dtype, &shape, read_options(L, &options, 4, "frombytes"), &tensor,
                                &error))
    raise_error(L, "frombytes: %s", error.text);
  push_tensors(L, &tensor, 1);
  if (moonlet_tensor_bytes(tensor) != length)
    raise_error(L, "frombytes: %s %s takes %zu bytes, got %zu", moonlet_dtype_names[dtype],
                SHAPE_TEXT(&shape), moonlet_tensor_bytes(tensor), length);
  if (length > 0)
    memcpy(moonlet_tensor_data(tensor), bytes, length);
  return 1;
}

static int ml_input(lua_State *L) {
  moonlet_shape sample = check_shape(L, 1, "input");
  moonlet_dtype dtype = check_dtype(L, 2, "input", MOONLET_F32);
  moonlet_error error;
  check(L, moonlet_input(dtype, &sample, &new_object(L, TYPE_VALUE)->value, &error), &error);
  return 1;
}

void open_constructors(lua_State *L) {
  static const luaL_Reg functions[] = {{"tensor", ml_tensor},
                                       {"zeros", ml_zeros},
                                       {"ones", ml_ones},
                                       {"full", ml_full},
                                       {"rand", ml_rand},
                                       {"randn", ml_randn},
                                       {"randint", ml_randint},
                                       {"arange", ml_arange},
                                       {"frombytes", ml_frombytes},
                                       {"input", ml_input},
                                       {0}};
  add_functions(L, ML, functions);
}
