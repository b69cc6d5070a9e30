#include "kernels/noise.h"

#include "kernels/counter_random.h"
#include "kernels/normal.h"
#include "kernels/threads.h"
#include "kernels/vector/vec_random.h"
#include "kernels/vector/vec_rows.h"

/* Each page of draws has a key of its own, so that 32-bit lanes can count within it. */
enum { PAGE = 1 << 16, NORMALS_AT_ONCE = 32 * NORMAL_BLOCK, GRAIN = 64 };

/* Elements from `begin` that lie in the same block of `size` draws. */
static int64_t in_block(const noise *job, span left, int64_t size) {
  return min64(left.end - left.begin, size - (job->first + left.begin) % size);
}

static void drop_task(void *context, worker self) {
  const noise *job = context;
  const int32_t lowest_kept = (int32_t)llround(job->amount * 0x1p30);
  const vec scale = vec_splat(job->amount < 1 ? (float)(1 / (1 - job->amount)) : 0);
  for (span rest = worker_share(self, job->count, GRAIN); rest.begin < rest.end;) {
    int64_t draw = job->first + rest.begin, count = in_block(job, rest, PAGE);
    uint64_t key = random_at(job->key, (uint64_t)(draw / PAGE));
    uvec counters = (uvec)vec_lane_numbers() + (uint32_t)(draw % PAGE);
    const float *x = job->x + rest.begin;
    float *y = job->y + rest.begin;
    FOR_VECTORS(at, left, count, {
      ivec kept = (ivec)(scramble(counters, key) >> 2) >= lowest_kept;
      vec_store_upto(y + at, vec_load_upto(x + at, left) * vec_keep(kept, scale), left);
      counters += LANES;
    });
    rest.begin += count;
  }
}

static void add_normal_task(void *context, worker self) {
  const noise *job = context;
  float normals[NORMALS_AT_ONCE];
  for (span rest = worker_share(self, job->count, GRAIN); rest.begin < rest.end;) {
    int64_t draw = job->first + rest.begin, count = in_block(job, rest, NORMALS_AT_ONCE);
    int64_t skipped = draw % NORMAL_BLOCK, blocks = ceil_div(skipped + count, NORMAL_BLOCK);
    PER_ISA(normal_kernels)
        .draw(normals, job->key, draw / NORMAL_BLOCK, blocks, 0, (float)job->amount);
    FOR_VECTORS(at, left, count, {
      vec x = vec_load_upto(job->x + rest.begin + at, left);
      vec_store_upto(job->y + rest.begin + at, x + vec_load_upto(normals + skipped + at, left),
                     left);
    });
    rest.begin += count;
  }
}

static void drop(const noise *job) {
  threads_run(job->count * 3, drop_task, (void *)job);
}

static void add_normal(const noise *job) {
  threads_run(job->count * 16, add_normal_task, (void *)job);
}

const noise_kernels PER_ISA(noise_kernels) = {drop, add_normal};
