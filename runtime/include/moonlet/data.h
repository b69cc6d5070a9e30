/* Data sets: numbered samples, each with some inputs and then some labels. */
#ifndef MOONLET_DATA_H
#define MOONLET_DATA_H

#include "moonlet/model.h"

typedef struct moonlet_dataset moonlet_dataset;

/* Shares the tensors, whose first axis numbers the samples. Sample weights are kept too. */
moonlet_status moonlet_dataset_tensors(const moonlet_batch *samples, moonlet_dataset **data,
                                       moonlet_error *error);
/* The four IDX files of MNIST or a data set like it, gzipped or not. Pixels become 0 to 1. */
moonlet_status moonlet_dataset_mnist(const char *folder, moonlet_dataset **train,
                                     moonlet_dataset **test, moonlet_error *error);
/* Empty at first. A sample is up to `context` i32 ids, and for each the id that follows it, or -100
 * where there is no loss. A batch is padded only a little beyond its longest sample. */
moonlet_status moonlet_dataset_tokens(int64_t context, moonlet_dataset **data,
                                      moonlet_error *error);
/* Adds a sample from 2 to `context` + 1 ids. `trained` says which of them are to be predicted. */
moonlet_status moonlet_dataset_add_tokens(moonlet_dataset *data, const int32_t *ids,
                                          const bool *trained, int64_t count, moonlet_error *error);
moonlet_dataset *moonlet_dataset_retain(moonlet_dataset *data);
void moonlet_dataset_release(moonlet_dataset *data);
int64_t moonlet_dataset_count(const moonlet_dataset *data);
/* The memory that it holds beside the caller's tensors. */
int64_t moonlet_dataset_bytes(const moonlet_dataset *data);
/* Of all its samples, which it reads. */
moonlet_status moonlet_dataset_checksum(const moonlet_dataset *data, uint64_t *checksum,
                                        moonlet_error *error);
/* Copies of one sample's fields, without a batch axis. The caller releases each. */
moonlet_status moonlet_dataset_get(const moonlet_dataset *data, int64_t index,
                                   moonlet_batch *sample, moonlet_error *error);

#endif
