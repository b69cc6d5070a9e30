#include "kernels/narrow.h"

#include "kernels/threads.h"
#include "kernels/vector/vec.h"

typedef struct {
  float *wide;
  void *packed;
  int64_t count;
  element type;
  bool narrows;
} job;

/* Brings the largest magnitude to between 2^13 and 2^14, well below f16's limit. */
static float scale_for(const float *x, int64_t count) {
  enum { TOP_EXPONENT = 14, WIDEST_SHIFT = 120 };
  vec largest = vec_zero();
  for (int64_t at = 0; at < count; at += LANES) {
    vec magnitude = vec_abs(vec_load_upto(x + at, count - at));
    largest = vec_max(largest, vec_keep(magnitude < INFINITY, magnitude));
  }
  int exponent;
  frexpf(vec_largest(largest), &exponent);
  return ldexpf(1, (int)min64(TOP_EXPONENT - exponent, WIDEST_SHIFT));
}

static void multiply(float *to, const float *from, float factor, int64_t count) {
  for (int64_t at = 0; at < count; at += LANES)
    vec_store_upto(to + at, vec_load_upto(from + at, count - at) * factor, count - at);
}

static void convert_block(const job *j, int64_t first, int64_t count) {
  const copy_kernels *copy = &PER_ISA(copy_kernels);
  float *wide = j->wide + first, *scale = (float *)j->packed + first / NARROW_BLOCK;
  void *narrow = (char *)j->packed + narrow_scales_bytes(j->count) + 2 * first;
  bool scaled = j->type == ELEMENT_F16;
  if (j->narrows) {
    float staged[NARROW_BLOCK];
    if (scaled)
      multiply(staged, wide, *scale = scale_for(wide, count), count);
    copy->convert(narrow, j->type, scaled ? staged : wide, ELEMENT_F32, count);
  } else {
    copy->convert(wide, ELEMENT_F32, narrow, j->type, count);
    if (scaled)
      multiply(wide, wide, 1 / *scale, count);
  }
}

static void task(void *context, worker self) {
  const job *j = context;
  span part = worker_share(self, j->count, NARROW_BLOCK);
  for (int64_t at = part.begin; at < part.end; at += NARROW_BLOCK)
    convert_block(j, at, min64(NARROW_BLOCK, part.end - at));
}

static void narrow(void *packed, const float *from, int64_t count, element type) {
  threads_run(2 * count, task, &(job){(float *)from, packed, count, type, true});
}

static void widen(float *to, const void *packed, int64_t count, element type) {
  threads_run(2 * count, task, &(job){to, (void *)packed, count, type, false});
}

const narrow_kernels PER_ISA(narrow_kernels) = {narrow, widen};
