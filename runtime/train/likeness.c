#include "train/likeness.h"

#include "base/meeting.h"
#include "kernels/counter_random.h"

#include <math.h>
#include <xxhash.h>

enum { DIRECTION, SIZE };

void likeness_add(likeness *l, int field, const moonlet_tensor *values) {
  const float *x = moonlet_tensor_data(values);
  size_t bytes = moonlet_tensor_bytes(values);
  bool rounds = values->dtype == MOONLET_F32;
  l->exact = rounds ? random_at(l->exact, bytes) : XXH3_64bits_withSeed(x, bytes, l->exact);
  for (size_t i = 0; rounds && i < bytes / sizeof *x; i++) {
    l->squares[field] += (double)x[i] * x[i];
    l->signed_sums[field] += random_at(0, l->seen++) & 1 ? x[i] : -x[i];
  }
}

/* With random signs, a sum over the norm moves by about the relative change in the values. */
moonlet_status ranks_expect_likeness(const likeness *l, moonlet_status status,
                                     moonlet_error *error) {
  const double tolerance = 1e-4;
  ballot own = {MEET_QUESTION, status, {l->exact}};
  for (int field = 0; field < MAX_PLAN_FIELDS; field++)
    if (l->squares[field] != 0) {
      own.numbers[DIRECTION] += l->signed_sums[field] / sqrt(l->squares[field]);
      own.numbers[SIZE] += log(l->squares[field]);
    }
  const ballot *all;
  TRY(ranks_meet(&own, &all, error));
  for (int rank = 1; rank < ranks_count(); rank++) {
    double distance = hypot(all[rank].numbers[DIRECTION] - all->numbers[DIRECTION],
                            all[rank].numbers[SIZE] - all->numbers[SIZE]);
    if (all[rank].marks[0] != all->marks[0] || !(distance <= tolerance))
      return invalid(error,
                     "ranks 0 and %d have different data: each needs all of it, made with the same "
                     "seed (for data of its own, compile with 'average_every')",
                     rank);
  }
  return MOONLET_OK;
}
