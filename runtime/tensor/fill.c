/* Fills. Each element depends only on its position, so threads cannot change the result. */
#include "kernels/counter_random.h"
#include "kernels/normal.h"
#include "kernels/threads.h"
#include "tensor/tensor.h"

#include <math.h>

enum { CHUNK = 32 * NORMAL_BLOCK };

typedef union {
  float floats[CHUNK];
  int64_t integers[CHUNK];
} chunk;

typedef struct fill {
  moonlet_tensor *tensor;
  /* Makes `count` elements from position `first` on, rounded up to whole NORMAL_BLOCKs. */
  void (*make)(const struct fill *job, chunk *to, int64_t first, int64_t count);
  bool integers; /* which member of the chunk it writes */
  double base, scale;
  float largest;
  uint64_t seed;
} fill;

static void fill_share(void *context, worker self) {
  const fill *job = context;
  moonlet_dtype dtype = job->tensor->dtype;
  char *data = moonlet_tensor_data(job->tensor);
  span share = worker_share(self, moonlet_shape_count(&job->tensor->layout.shape), CHUNK);
  chunk made;
  for (int64_t first = share.begin; first < share.end; first += CHUNK) {
    int64_t count = min64(CHUNK, share.end - first);
    job->make(job, &made, first, round_up(count, NORMAL_BLOCK));
    elements_convert(data + (size_t)first * moonlet_dtype_size(dtype), dtype, &made,
                     job->integers ? MOONLET_I64 : MOONLET_F32, count);
  }
}

static void run_fill(fill job) {
  enum { COST_OF_AN_ELEMENT = 8 };
  threads_run(moonlet_shape_count(&job.tensor->layout.shape) * COST_OF_AN_ELEMENT, fill_share,
              &job);
}

static int64_t number_to_integer(double x) {
  return isnan(x) ? 0 : x >= 0x1p63 ? INT64_MAX : x <= -0x1p63 ? INT64_MIN : (int64_t)x;
}

void moonlet_tensor_fill(moonlet_tensor *tensor, double value) {
  float real = (float)value;
  int64_t whole = number_to_integer(value);
  layout everywhere = {.shape = tensor->layout.shape};
  moonlet_tensor one =
      moonlet_dtype_is_float(tensor->dtype) || moonlet_dtype_is_quantized(tensor->dtype)
          ? tensor_over(MOONLET_F32, &everywhere, &real)
          : tensor_over(MOONLET_I64, &everywhere, &whole);
  tensor_copy(tensor, &one);
}

static void make_range(const fill *job, chunk *to, int64_t first, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    double x = job->base + (double)(first + i) * job->scale;
    if (job->integers)
      to->integers[i] = number_to_integer(x);
    else
      to->floats[i] = (float)x;
  }
}

void moonlet_tensor_fill_range(moonlet_tensor *tensor, double first, double step) {
  run_fill((fill){tensor, make_range, !moonlet_dtype_is_float(tensor->dtype), first, step});
}

static void make_uniform_floats(const fill *job, chunk *to, int64_t first, int64_t count) {
  float low = (float)job->base, step = (float)(job->scale * 0x1p-24), largest = job->largest;
  for (int64_t at = 0; at < count; at += NORMAL_BLOCK) {
    int32_t steps[NORMAL_BLOCK];
    for (int i = 0; i < NORMAL_BLOCK; i += 2) {
      uint64_t bits = random_at(job->seed, (uint64_t)(first + at + i) / 2);
      steps[i] = (int32_t)(bits >> 40);
      steps[i + 1] = (int32_t)(bits & 0xffffff);
    }
    for (int i = 0; i < NORMAL_BLOCK; i++) {
      float x = low + (float)steps[i] * step;
      to->floats[at + i] = x < largest ? x : largest;
    }
  }
}

static void make_uniform_integers(const fill *job, chunk *to, int64_t first, int64_t count) {
  uint64_t low = (uint64_t)number_to_integer(job->base);
  uint64_t choices = (uint64_t)max64(number_to_integer(job->scale), 1);
  for (int64_t i = 0; i < count; i++)
    to->integers[i] = (int64_t)(low + random_at(job->seed, (uint64_t)(first + i)) % choices);
}

/* The dtype's last value below `high`, so that rounding never reaches it. */
static float largest_below(moonlet_dtype dtype, double high) {
  float below = nextafterf((float)high, -INFINITY);
  if (dtype == MOONLET_F32)
    return below;
  uint16_t half;
  elements_convert(&half, dtype, &below, MOONLET_F32, 1);
  if (element_number(dtype, &half, 0) >= high)
    half = half == 0 ? 0x8001 : half & 0x8000 ? half + 1 : half - 1;
  return (float)element_number(dtype, &half, 0);
}

void moonlet_tensor_fill_uniform(moonlet_tensor *tensor, double low, double high, uint64_t seed) {
  if (!moonlet_dtype_is_float(tensor->dtype)) {
    run_fill((fill){tensor, make_uniform_integers, true, ceil(low), ceil(high) - ceil(low),
                    .seed = seed});
    return;
  }
  float largest = fmaxf(largest_below(tensor->dtype, high), (float)low);
  run_fill((fill){tensor, make_uniform_floats, false, low, high - low, largest, seed});
}

static void make_normal(const fill *job, chunk *to, int64_t first, int64_t count) {
  KERNELS(normal)->draw(to->floats, job->seed, first / NORMAL_BLOCK, count / NORMAL_BLOCK,
                        (float)job->base, (float)job->scale);
}

void moonlet_tensor_fill_normal(moonlet_tensor *tensor, double mean, double deviation,
                                uint64_t seed) {
  run_fill((fill){tensor, make_normal, false, mean, deviation, .seed = seed});
}
