/* A flow and the planner's choices, turned into tasks over the tensors of a pool. */
#ifndef MEMORY_SCHEDULE_H
#define MEMORY_SCHEDULE_H

#include "memory/lifetimes.h"
#include "memory/pool.h"

typedef struct {
  const node *node;
  phase phase;
  bool lean;
  double seconds;
  int in[NODE_INPUTS], out[OP_MAX_OUTPUTS], scratch; /* tensors, or NO_TENSOR */
} task;

/* A placeholder, and the leaf that says where its memory is. */
typedef struct {
  int tensor;
  const node *leaf;
} outside_tensor;

typedef struct {
  pool pool;
  LIST(task) tasks;
  LIST(outside_tensor) outside;
  LIST(int) results;
  int forward_tasks;
  double seconds;
  /* A value that cannot be recomputed when it is needed, which makes the schedule useless. */
  lifetime *obstacle;
} schedule;

/* Empties `s` and fills it again. With `reuse`, ops overwrite inputs that die with them. */
moonlet_status schedule_build(schedule *s, const lifetimes *all, bool reuse, moonlet_error *error);
void schedule_clear(schedule *s);

#endif
