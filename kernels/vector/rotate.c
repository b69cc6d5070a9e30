#include "kernels/rotate.h"

#include "kernels/threads.h"
#include "kernels/vector/vec.h"

typedef struct {
  const rotation *turn;
  const float *x, *angles;
  float *y;
} rotate_job;

INLINE void rotate_halves(const float *x, const float *angles, float *y, int64_t half, float sign) {
  for (int64_t i = 0; i < half; i += LANES) {
    int64_t left = half - i;
    vec first = vec_load_upto(x + i, left), second = vec_load_upto(x + half + i, left);
    vec cosine = vec_load_upto(angles + i, left);
    vec sine = vec_load_upto(angles + half + i, left) * sign;
    vec_store_upto(y + i, vec_fma(first, cosine, -second * sine), left);
    vec_store_upto(y + half + i, vec_fma(second, cosine, first * sine), left);
  }
}

INLINE vec swap_neighbours(vec v) {
  typedef uint64_t pairs __attribute__((vector_size(sizeof(vec))));
  return (vec)((pairs)v << 32 | (pairs)v >> 32);
}

INLINE void rotate_pairs(const float *x, const float *angles, float *y, int64_t size, float sign) {
  ivec first = (vec_lane_numbers() & 1) == 0;
  for (int64_t i = 0; i < size; i += LANES) {
    vec value = vec_load_upto(x + i, size - i), angle = vec_load_upto(angles + i, size - i);
    vec other = swap_neighbours(angle);
    vec cosine = vec_select(first, angle, other), sine = vec_select(first, -other, angle) * sign;
    vec_store_upto(y + i, vec_fma(value, cosine, swap_neighbours(value) * sine), size - i);
  }
}

static void rotate_share(void *context, worker self) {
  const rotate_job job = *(const rotate_job *)context;
  const rotation turn = *job.turn;
  float sign = turn.backward ? -1 : 1;
  span rows = worker_share(self, turn.samples * turn.steps, 1);
  for (int64_t row = rows.begin; row < rows.end; row++) {
    const float *angles = job.angles + row % turn.steps * turn.head_size;
    for (int64_t head = 0; head < turn.heads; head++) {
      int64_t at = (row * turn.heads + head) * turn.head_size;
      if (turn.interleaved)
        rotate_pairs(job.x + at, angles, job.y + at, turn.head_size, sign);
      else
        rotate_halves(job.x + at, angles, job.y + at, turn.head_size / 2, sign);
    }
  }
}

static void run(const rotation *turn, const float *x, const float *angles, float *y) {
  threads_run(2 * turn->samples * turn->steps * turn->heads * turn->head_size, rotate_share,
              &(rotate_job){turn, x, angles, y});
}

const rotate_kernels PER_ISA(rotate_kernels) = {.run = run};
