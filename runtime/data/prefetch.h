/* Gathers a pass's batches. If the data streams, a thread reads one batch ahead. */
#ifndef DATA_PREFETCH_H
#define DATA_PREFETCH_H

#include "data/dataset.h"

typedef struct prefetcher prefetcher;

/* As dataset_gather, though it may swap the batch's tensors for others with room for `size`.
 * `ids` goes on for `remaining` samples, and must stay as it is until prefetch_stop. *ahead starts
 * as NULL, and serves one data set and size. */
moonlet_status prefetch_gather(prefetcher **ahead, const moonlet_dataset *data, const int64_t *ids,
                               int64_t remaining, int64_t size, moonlet_batch *batch,
                               moonlet_error *error);
typedef struct {
  const int64_t *ids;
  int64_t count;
} id_list;

/* The same, for batches that are not next to each other. `next` may be empty. */
moonlet_status prefetch_gather_before(prefetcher **ahead, const moonlet_dataset *data, id_list now,
                                      id_list next, int64_t size, moonlet_batch *batch,
                                      moonlet_error *error);
/* Waits for the thread, and makes *ahead NULL again. */
void prefetch_stop(prefetcher **ahead);

#endif
