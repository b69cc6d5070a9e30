/* The thin vector layer. `vec` and `ivec` take C's operators; comparing gives an `ivec` mask. */
#ifndef KERNELS_VECTOR_VEC_H
#define KERNELS_VECTOR_VEC_H

#include "kernels/integers.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

#define PASTE_SUFFIX(name, suffix) name##_##suffix
#define EXPAND_SUFFIX(name, suffix) PASTE_SUFFIX(name, suffix)
/* Every external name in this folder goes through PER_ISA, since each file is built many times. */
#define PER_ISA(name) EXPAND_SUFFIX(name, ISA_SUFFIX)

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 32")

#if defined(FOR_ISA_AVX512) || defined(FOR_ISA_WIDE)
#define LANES 16
#define REGISTERS 32
#elif defined(FOR_ISA_AVX2)
#define LANES 8
#define REGISTERS 16
#elif defined(FOR_ISA_NEON)
#define LANES 4
#define REGISTERS 32
#else
#define LANES 4
#define REGISTERS 16
#endif

typedef float vec __attribute__((vector_size(LANES * 4)));
typedef int32_t ivec __attribute__((vector_size(LANES * 4)));
typedef uint32_t uvec __attribute__((vector_size(LANES * 4)));
typedef float unaligned_vec __attribute__((vector_size(LANES * 4), aligned(4)));

INLINE vec vec_load(const float *from) {
  return *(const unaligned_vec *)from;
}

INLINE void vec_store(float *to, vec v) {
  *(unaligned_vec *)to = v;
}

INLINE vec vec_zero(void) {
  return (vec){0};
}

INLINE vec vec_splat(float x) {
  return x - (vec){0};
}

/* 0, 1, 2, ... */
INLINE ivec vec_lane_numbers(void) {
  ivec numbers;
  UNROLL for (int i = 0; i < LANES; i++) numbers[i] = i;
  return numbers;
}

/* Each of these defines:
 *   vec_fma(a, b, c)               a * b + c
 *   vec_max(a, b), vec_min(a, b)   NaN where b is NaN; where only a is, either NaN or b
 *   vec_select(mask, yes, no), vec_any(mask), vec_sqrt(v)
 *   vec_sum(v), vec_largest(v)     across the lanes
 *   vec_load_first(from, n)        touches n <= LANES floats; the other lanes are 0
 *   vec_store_first(to, v, n)
 *   vec_transpose(rows)            a LANES x LANES block, in place */
#if defined(FOR_ISA_AVX512)
#include "kernels/vector/vec_avx512.h"
#elif defined(FOR_ISA_AVX2)
#include "kernels/vector/vec_avx2.h"
#elif defined(FOR_ISA_NEON)
#include "kernels/vector/vec_neon.h"
#else
#include "kernels/vector/vec_plain.h"
#endif

/* A whole vector if `left` floats allow it, else the first `left`. */
INLINE vec vec_load_upto(const float *from, int64_t left) {
  return __builtin_expect(left >= LANES, 1) ? vec_load(from) : vec_load_first(from, (int)left);
}

INLINE void vec_store_upto(float *to, vec v, int64_t left) {
  if (__builtin_expect(left >= LANES, 1))
    vec_store(to, v);
  else
    vec_store_first(to, v, (int)left);
}

/* For a loop that streams through `here`: the processor's own prefetching lags, most of all behind
 * stores. What it asks for need not exist. */
INLINE void fetch_onward(const void *here) {
  enum { DISTANCE = 1024 };
  __builtin_prefetch((const char *)here + DISTANCE);
}

INLINE vec vec_abs(vec v) {
  return (vec)((ivec)v & 0x7fffffff);
}

/* `v` where `mask` is set, else 0. */
INLINE vec vec_keep(ivec mask, vec v) {
  return (vec)(mask & (ivec)v);
}

/* NaN stays NaN, so that a bad input shows in the loss. */
INLINE vec vec_clamp(vec v, vec low, vec high) {
  return vec_min(high, vec_max(low, v));
}

#endif
