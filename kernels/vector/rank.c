/* Keeps the best k of a line in a heap whose root is the worst of them. */
#include "kernels/reduce.h"
#include "kernels/vector/convert.h"

/* An integer that is larger for a better element. */
INLINE int64_t key_at(const ranking *job, int64_t index) {
  int64_t key;
  if (job->type == ELEMENT_F32) {
    int32_t bits;
    memcpy(&bits, (const float *)job->x + index, sizeof bits);
    key = bits & INT32_MAX;
    if (key > 0x7f800000)
      return job->nan_wins ? INT64_MAX : INT64_MIN;
    key = bits < 0 ? -key : key;
  } else {
    key = integer_at(job->x, job->type, index);
  }
  return job->largest ? key : ~key;
}

INLINE bool is_worse(ranked a, ranked b) {
  return a.key < b.key || (a.key == b.key && a.id > b.id);
}

static void sift_down(ranked *heap, int64_t count, int64_t at, ranked entry) {
  for (int64_t child; (child = 2 * at + 1) < count; at = child) {
    child += child + 1 < count && is_worse(heap[child + 1], heap[child]);
    if (!is_worse(heap[child], entry))
      break;
    heap[at] = heap[child];
  }
  heap[at] = entry;
}

/* Most vectors of a long row hold nothing better than the root. Gives the first that may. */
INLINE int64_t skip_losers(const ranking *job, const float *row, int64_t at, int64_t root) {
  vec sign = vec_splat(job->largest ? 1 : -1), bar = sign * row[root];
  while (at + LANES <= job->along.length && !vec_any(~(sign * vec_load(row + at) <= bar)))
    at += LANES;
  return at;
}

static void select_best(const ranking *job, int64_t start, ranked *heap) {
  int64_t k = job->k, length = job->along.length, inner = job->along.inner;
  for (int64_t id = k - 1; id >= 0; id--)
    sift_down(heap, k, id, (ranked){key_at(job, start + id * inner), id});
  bool skips = job->type == ELEMENT_F32 && inner == 1;
  ranked worst = *heap;
  for (int64_t id = k; id < length;) {
    if (skips)
      id = skip_losers(job, (const float *)job->x + start, id, worst.id);
    for (int64_t end = skips ? min64(id + LANES, length) : length; id < end; id++) {
      int64_t key = key_at(job, start + id * inner);
      if (k == 1) { /* without a branch, which short lines would mispredict */
        worst.id = key > worst.key ? id : worst.id;
        worst.key = max64(key, worst.key);
      } else if (key > worst.key) {
        sift_down(heap, k, 0, (ranked){key, id});
        worst = *heap;
      }
    }
  }
  *heap = worst;
}

typedef struct {
  const ranking *job;
  ranked *heaps;
} rank_work;

static void rank_task(void *context, worker self) {
  const rank_work *work = context;
  const ranking job = *work->job;
  ranked only = {0}, *heap = job.k > 1 ? work->heaps + self.index * job.k : &only;
  int64_t inner = job.along.inner, size = element_size(job.type);
  span share = worker_share(self, job.along.outer * inner, 1);
  for (int64_t line = share.begin; line < share.end; line++) {
    int64_t start = line_offset(job.along, line);
    int64_t first_place = line_offset((lines){job.along.outer, job.k, inner}, line);
    select_best(&job, start, heap);
    for (int64_t left = job.k - 1; left >= 0; left--) {
      int64_t place = first_place + left * inner;
      if (job.ids)
        job.ids[place] = heap->id;
      if (job.values)
        memcpy((char *)job.values + place * size,
               (const char *)job.x + (start + heap->id * inner) * size, (size_t)size);
      sift_down(heap, left, 0, heap[left]);
    }
  }
}

static void run(const ranking *job, void *scratch) {
  threads_run(lines_elements(job->along) * 8, rank_task, &(rank_work){job, scratch});
}

const rank_kernels PER_ISA(rank_kernels) = {run};
