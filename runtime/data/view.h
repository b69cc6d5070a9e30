/* Data sets made from another: some of its samples, in a schema's terms, varied and normalised. */
#ifndef DATA_VIEW_H
#define DATA_VIEW_H

#include "data/augment.h"
#include "data/dataset.h"

typedef struct {
  moonlet_dataset *origin; /* never a view itself */
  moonlet_tensor *ids;     /* of the origin's samples; NULL for all */
  moonlet_schema *schema;
  moonlet_tensor *scaling; /* as a schema's */
  augmentation augment;
  bool unlabelled; /* the labels will not be read, so they need not make sense */
} view_parts;

/* Lent: those that would make the same data set again. */
view_parts view_parts_of(moonlet_dataset *data);
moonlet_status view_new(view_parts parts, moonlet_dataset **data, moonlet_error *error);

typedef enum { USE_TRAIN, USE_EVALUATE, USE_PREDICT } data_use;

/* The data in the terms of `trained`, which may be NULL. Only training augments. */
moonlet_status dataset_conform(moonlet_dataset *data, moonlet_schema *trained, data_use use,
                               moonlet_dataset **conformed, moonlet_error *error);
/* Decides how what dataset_conform gave is augmented. */
void dataset_vary(moonlet_dataset *conformed, uint64_t key);

/* A sample is normalised by channel if it is an image, and else along its last axis. */
typedef struct {
  int64_t outer, count, inner;
} scaling_axes;
scaling_axes scaling_axes_of(const moonlet_shape *sample);

#endif
