#include "kernels/vector/convert.h"

#include "kernels/vector/vec_narrow.h"

enum { CHUNK = 256 };

/* These two take whole vectors. */
static void widen(float *to, const void *from, element type, int64_t count) {
  const uint16_t *halves = from;
  if (type == ELEMENT_F16)
    for (int64_t i = 0; i < count; i += LANES)
      vec_store(to + i, vec_load_f16(halves + i));
  else if (type == ELEMENT_BF16)
    for (int64_t i = 0; i < count; i += LANES)
      vec_store(to + i, vec_load_bf16(halves + i));
  else if (type == ELEMENT_U8)
    for (int64_t i = 0; i < count; i += LANES)
      vec_store(to + i, __builtin_convertvector(vec_load_u8((const uint8_t *)from + i), vec));
  else if (type == ELEMENT_I32)
    for (int64_t i = 0; i < count; i += LANES) {
      ivec whole;
      memcpy(&whole, (const int32_t *)from + i, sizeof whole);
      vec_store(to + i, __builtin_convertvector(whole, vec));
    }
  else
    for (int64_t i = 0; i < count; i++)
      to[i] = (float)((const int64_t *)from)[i];
}

INLINE ivec truncate_between(vec v, float low, float high) {
  vec bounded = vec_clamp(vec_keep(~vec_is_nan(v), v), vec_splat(low), vec_splat(high));
  return __builtin_convertvector(bounded, ivec);
}

static int64_t truncate_to_i64(float x) {
  if (fabsf(x) < 0x1p63F)
    return (int64_t)x;
  return isnan(x) ? 0 : x > 0 ? INT64_MAX : INT64_MIN;
}

static void narrow(void *to, element type, const float *from, int64_t count) {
  uint16_t *halves = to;
  if (type == ELEMENT_F16)
    for (int64_t i = 0; i < count; i += LANES)
      vec_store_f16(halves + i, vec_load(from + i));
  else if (type == ELEMENT_BF16)
    for (int64_t i = 0; i < count; i += LANES)
      vec_store_bf16(halves + i, vec_load(from + i));
  else if (type == ELEMENT_U8)
    for (int64_t i = 0; i < count; i += LANES)
      vec_store_u8((uint8_t *)to + i, truncate_between(vec_load(from + i), 0, UINT8_MAX));
  else if (type == ELEMENT_I32)
    for (int64_t i = 0; i < count; i += LANES) {
      vec v = vec_load(from + i); /* no float equals INT32_MAX, so its low bits are put back */
      ivec whole = truncate_between(v, -0x1p31F, 0x1.fffffep30F) | ((v >= 0x1p31F) & INT32_MAX);
      memcpy((int32_t *)to + i, &whole, sizeof whole);
    }
  else
    for (int64_t i = 0; i < count; i++)
      ((int64_t *)to)[i] = truncate_to_i64(from[i]);
}

static void convert_vectors(char *to, element to_type, const char *from, element from_type,
                            int64_t count) {
  if (to_type == ELEMENT_F32) {
    widen((float *)to, from, from_type, count);
  } else if (from_type == ELEMENT_F32) {
    narrow(to, to_type, (const float *)from, count);
  } else {
    float floats[CHUNK];
    for (int64_t done = 0; done < count; done += CHUNK) {
      int64_t part = min64(CHUNK, count - done);
      widen(floats, from + done * element_size(from_type), from_type, part);
      narrow(to + done * element_size(to_type), to_type, floats, part);
    }
  }
}

static void convert_integers(void *to, element to_type, const void *from, element from_type,
                             int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    int64_t x = from_type == ELEMENT_I64   ? ((const int64_t *)from)[i]
                : from_type == ELEMENT_I32 ? ((const int32_t *)from)[i]
                                           : ((const uint8_t *)from)[i];
    if (to_type == ELEMENT_I64)
      ((int64_t *)to)[i] = x;
    else if (to_type == ELEMENT_I32)
      ((int32_t *)to)[i] = (int32_t)max64(INT32_MIN, min64(x, INT32_MAX));
    else
      ((uint8_t *)to)[i] = (uint8_t)max64(0, min64(x, UINT8_MAX));
  }
}

void convert_elements(void *to, element to_type, const void *from, element from_type,
                      int64_t count) {
  int64_t to_size = element_size(to_type), from_size = element_size(from_type);
  if (count == 0)
    return;
  if (to_type == from_type) {
    memmove(to, from, (size_t)(count * to_size));
    return;
  }
  if (to_type >= ELEMENT_I32 && from_type >= ELEMENT_I32) {
    convert_integers(to, to_type, from, from_type, count);
    return;
  }
  int64_t tail = count % LANES, whole = count - tail;
  convert_vectors(to, to_type, from, from_type, whole);
  if (tail) {
    _Alignas(int64_t) char given[LANES * sizeof(int64_t)] = {0}, made[sizeof given];
    memcpy(given, (const char *)from + whole * from_size, (size_t)(tail * from_size));
    convert_vectors(made, to_type, given, from_type, LANES);
    memcpy((char *)to + whole * to_size, made, (size_t)(tail * to_size));
  }
}
