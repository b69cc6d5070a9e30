#ifndef TRAIN_SCHEDULE_H
#define TRAIN_SCHEDULE_H

#include "base/options.h"
#include "base/references.h"
#include "moonlet/optimizer.h"

enum { SCHEDULE_LONGEST_CHAIN = 256 };

typedef struct {
  double lr, factor, to, from;
  int64_t every, steps;
  int_list milestones;
  bool restart;
} schedule_settings;

/* It never changes once made. */
struct moonlet_schedule {
  references references;
  const moonlet_kind *kind; /* NULL for a custom schedule */
  schedule_settings settings;
  moonlet_schedule *then;
  moonlet_rate_function function;
  void *context;
};

/* Accepts NULL. */
moonlet_schedule *schedule_retain(moonlet_schedule *schedule);

#endif
