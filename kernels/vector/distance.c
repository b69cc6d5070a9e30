#include "kernels/distance.h"

#include "kernels/threads.h"
#include "kernels/vector/vec.h"

enum { POINTS = 4, CENTRES = 2 };

typedef struct {
  const float *points[POINTS], *centres[CENTRES];
  vec squares[POINTS][CENTRES];
} tile;

INLINE void add_squares(tile *t, int64_t at, int64_t left) {
  UNROLL for (int p = 0; p < POINTS; p++) {
    vec point = vec_load_upto(t->points[p] + at, left);
    UNROLL for (int c = 0; c < CENTRES; c++) {
      vec gap = point - vec_load_upto(t->centres[c] + at, left);
      t->squares[p][c] = vec_fma(gap, gap, t->squares[p][c]);
    }
  }
}

/* A tile that overhangs repeats the last row. */
static void measure_tile(const distance_job *job, int64_t point, int64_t centre) {
  tile t = {0};
  UNROLL for (int p = 0; p < POINTS; p++) {
    t.points[p] = job->point_rows + min64(point + p, job->points - 1) * job->width;
  }
  UNROLL for (int c = 0; c < CENTRES; c++) {
    t.centres[c] = job->centre_rows + min64(centre + c, job->centres - 1) * job->width;
  }
  int64_t at = 0;
  for (; at + LANES <= job->width; at += LANES)
    add_squares(&t, at, LANES);
  if (at < job->width)
    add_squares(&t, at, job->width - at);
  UNROLL for (int p = 0; p < POINTS; p++) {
    UNROLL for (int c = 0; c < CENTRES; c++) {
      if (point + p < job->points && centre + c < job->centres)
        job->distances[(point + p) * job->centres + centre + c] = sqrtf(vec_sum(t.squares[p][c]));
    }
  }
}

static void measure_share(void *context, worker self) {
  const distance_job *job = context;
  span mine = worker_share(self, job->points, POINTS);
  for (int64_t point = mine.begin; point < mine.end; point += POINTS)
    for (int64_t centre = 0; centre < job->centres; centre += CENTRES)
      measure_tile(job, point, centre);
}

static void run(const distance_job *job) {
  threads_run(job->points * job->centres * job->width / 2, measure_share, (void *)job);
}

const distance_kernels PER_ISA(distance_kernels) = {.run = run};
