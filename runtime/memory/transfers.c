/* Decides when each transfer starts, and when it must be done. */
#include "memory/schedule.h"

static void widen_window(const schedule *s, plan_transfer *transfer) {
  double left = estimate_transfer_seconds(transfer->bytes);
  if (transfer->writes)
    while (left > 0 && transfer->finish < s->tasks.count)
      left -= s->tasks.items[transfer->finish++].seconds;
  else
    while (left > 0 && transfer->start > transfer->earliest)
      left -= s->tasks.items[--transfer->start].seconds;
}

/* Transfers run one at a time in this order, so a read never overtakes the write that it reads, or
 * one from the memory that it fills. */
static int by_start(const void *a, const void *b) {
  const plan_transfer *first = a, *second = b;
  if (first->start != second->start)
    return first->start - second->start;
  if (first->writes != second->writes)
    return first->writes ? -1 : 1;
  return first->finish != second->finish ? first->finish - second->finish
                                         : first->tensor - second->tensor;
}

void schedule_time_transfers(schedule *s, bool look_ahead) {
  for (int i = 0; i < s->transfers.count; i++) {
    plan_transfer *transfer = &s->transfers.items[i];
    if (look_ahead)
      widen_window(s, transfer);
    pool_extend(&s->pool, transfer->tensor,
                transfer->writes ? transfer->finish - 1 : transfer->start);
    s->pool.tensors.items[transfer->tensor].pinned |= transfer->writes;
    s->seconds += estimate_transfer_seconds(transfer->bytes) * (look_ahead ? TRANSFER_EXPOSED : 1);
  }
  if (s->transfers.count)
    qsort(s->transfers.items, (size_t)s->transfers.count, sizeof(plan_transfer), by_start);
}
