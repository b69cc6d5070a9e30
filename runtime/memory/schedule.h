/* A flow and the planner's choices, turned into tasks over the tensors of a pool. */
#ifndef MEMORY_SCHEDULE_H
#define MEMORY_SCHEDULE_H

#include "memory/lifetimes.h"
#include "memory/pool.h"

typedef enum { TASK_NODE, TASK_NARROW, TASK_WIDEN } task_kind;

typedef struct {
  task_kind kind;
  const node *node;
  int slot;     /* the output that is narrowed or widened */
  int position; /* of the flow's node that it serves */
  phase phase;
  bool lean;
  double seconds;
  int in[NODE_INPUTS], out[OP_MAX_OUTPUTS], scratch; /* tensors, or NO_TENSOR */
} task;

/* Between the arena and a file, while steps `start` to `finish` - 1 run. */
typedef struct {
  bool writes;
  int tensor;
  parameter *parameter; /* or else it goes to this place in the plan's swap file: */
  int64_t file_offset;
  int64_t bytes;
  int start, finish;
  int earliest; /* for a read: when the write that it reads starts */
} plan_transfer;

typedef struct {
  bool reuse;      /* ops overwrite inputs that die with them */
  bool swaps;      /* tensors are aligned for a swap file */
  bool look_ahead; /* transfers overlap with steps, which holds their tensors longer */
} schedule_rules;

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
  LIST(plan_transfer) transfers; /* in the order that they start */
  int64_t swap_bytes;            /* the size of the plan's swap file */
  int forward_tasks;
  double seconds;
  /* A value that cannot be recomputed when it is needed, which makes the schedule useless. */
  lifetime *obstacle;
} schedule;

/* Empties `s` and fills it again. */
moonlet_status schedule_build(schedule *s, const lifetimes *all, schedule_rules rules,
                              moonlet_error *error);
/* The last stages of that. */
void schedule_time_transfers(schedule *s, bool look_ahead);
void schedule_work_in_place(schedule *s);
void schedule_clear(schedule *s);

#endif
