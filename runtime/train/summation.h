/* Sums gathered gradients over the ranks, in buckets, while the backward pass goes on. The buckets
 * follow from the model alone, so they match between ranks whose plans differ. */
#ifndef TRAIN_SUMMATION_H
#define TRAIN_SUMMATION_H

#include "base/ranks.h"
#include "train/accumulation.h"

/* Gradients go by group, and in a group from the last weight to the first, which is about the order
 * in which they are finished. A place is a position in that order. */
int summation_place(const moonlet_model *model, int group, int weight);

/* One large gradient, or a run of small ones that travel packed. */
typedef struct {
  int first, end; /* places */
  int64_t floats; /* 0 after the last bucket */
  bool packed;
} bucket;

bucket bucket_from(const moonlet_model *model, int groups, int place);
/* What summing them takes in memory. */
int64_t summation_bytes(int64_t gradient_bytes);

enum { MESSAGES_AT_ONCE = SCATTERS_AT_ONCE };

typedef struct {
  pending collective;
  bucket of;
  int64_t first, floats; /* of the bucket's */
  float *values;
} message;

typedef struct summation {
  const moonlet_model *model;
  accumulation *gathered;
  int ready;    /* the gradients before this place are finished */
  bucket next;  /* the one to send from */
  int64_t sent; /* of its floats */
  message messages[MESSAGES_AT_ONCE];
  unsigned begun, summed, ended;
  bool suspect; /* a sum that this rank made was not finite */
} summation;

summation summation_open(const moonlet_model *model, accumulation *gathered);
/* Sends what is ready and takes in what has come, without waiting. */
void summation_advance(summation *s);
/* Sends all the rest, finished or not, and waits for it. */
void summation_finish(summation *s);

#endif
