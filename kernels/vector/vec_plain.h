/* Part of vec.h. */
#ifndef KERNELS_VECTOR_VEC_PLAIN_H
#define KERNELS_VECTOR_VEC_PLAIN_H

INLINE vec vec_fma(vec a, vec b, vec c) {
  return a * b + c;
}

INLINE vec vec_select(ivec mask, vec yes, vec no) {
  return (vec)((mask & (ivec)yes) | (~mask & (ivec)no));
}

INLINE vec vec_max(vec a, vec b) {
  return vec_select(a > b, a, b);
}

INLINE vec vec_min(vec a, vec b) {
  return vec_select(a < b, a, b);
}

INLINE bool vec_any(ivec mask) {
  int32_t seen = 0;
  for (int i = 0; i < LANES; i++)
    seen |= mask[i];
  return seen != 0;
}

INLINE vec vec_sqrt(vec v) {
  UNROLL for (int i = 0; i < LANES; i++) v[i] = sqrtf(v[i]);
  return v;
}

INLINE float vec_sum(vec v) {
  float total = 0;
  for (int i = 0; i < LANES; i++)
    total += v[i];
  return total;
}

INLINE float vec_largest(vec v) {
  float best = v[0];
  for (int i = 1; i < LANES; i++)
    best = v[i] > best ? v[i] : best;
  return best;
}

INLINE vec vec_load_first(const float *from, int n) {
  vec v = {0};
  for (int i = 0; i < n; i++)
    v[i] = from[i];
  return v;
}

INLINE void vec_store_first(float *to, vec v, int n) {
  for (int i = 0; i < n; i++)
    to[i] = v[i];
}

INLINE void vec_transpose(vec rows[LANES]) {
  for (int i = 0; i < LANES; i++)
    for (int j = 0; j < i; j++) {
      float held = rows[i][j];
      rows[i][j] = rows[j][i];
      rows[j][i] = held;
    }
}

#endif
