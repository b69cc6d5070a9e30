/* The Box-Muller transform. Its arguments lie in narrow ranges, where short series are enough. */
#include "kernels/normal.h"

#include "kernels/counter_random.h"
#include "kernels/vector/vec.h"

enum { PAIRS = NORMAL_BLOCK / 2, MANTISSA_BITS = 23, ROOT_HALF_BITS = 0x3f3504f3 };

INLINE vec to_floats(ivec whole) {
  return __builtin_convertvector(whole, vec);
}

/* sqrt(-2 ln u) for u in (0, 1], with ln m = 2 atanh((m - 1) / (m + 1)) for m near 1. */
INLINE vec radius_of(uvec bits) {
  vec u = (to_floats((ivec)(bits >> 1)) + 0.5F) * 0x1p-31F;
  ivec exponent = ((ivec)u - ROOT_HALF_BITS) >> MANTISSA_BITS;
  vec m = (vec)((ivec)u - exponent * (1 << MANTISSA_BITS));
  vec s = (m - 1) / (m + 1), s2 = s * s;
  vec series = s * (1 + s2 * (1.0F / 3 + s2 * (1.0F / 5 + s2 * (1.0F / 7))));
  return vec_sqrt(vec_abs(4 * series + to_floats(exponent) * (float)(2 * M_LN2)));
}

static void draw(float *to, uint64_t key, int64_t first, int64_t count, float mean,
                 float deviation) {
  for (int64_t block = first; block < first + count; block++, to += NORMAL_BLOCK)
    for (int pair = 0; pair < PAIRS; pair += LANES) {
      uvec low, high;
      UNROLL for (int i = 0; i < LANES; i++) {
        uint64_t bits = random_at(key, (uint64_t)(block * PAIRS + pair + i));
        low[i] = (uint32_t)bits;
        high[i] = (uint32_t)(bits >> 32);
      }
      /* An angle within a quarter turn of 0; the lowest bit adds half a turn. */
      vec a = to_floats((ivec)high) * (float)(M_PI * 0x1p-32), a2 = a * a;
      vec radius = (vec)((uvec)(radius_of(low) * deviation) ^ (high << 31));
      vec sine = vec_splat(1), cosine = sine;
      UNROLL for (int n = 12; n > 0; n -= 2) {
        sine = 1 - sine * a2 * (1.0F / (float)(n * (n + 1)));
        cosine = 1 - cosine * a2 * (1.0F / (float)(n * (n - 1)));
      }
      vec_store(to + pair, radius * cosine + mean);
      vec_store(to + PAIRS + pair, radius * sine * a + mean);
    }
}

const normal_kernels PER_ISA(normal_kernels) = {draw};
