/* A flat list of kernel calls over one arena. Running it allocates nothing. */
#ifndef EXEC_PROGRAM_H
#define EXEC_PROGRAM_H

#include "exec/mover.h"

typedef struct {
  op_call call;
  scope *scope;
  phase phase;
  bool idle;                               /* every output is empty */
  layout *source;                          /* of a view that has to be copied */
  int transfers_allowed, transfers_needed; /* before it runs */
  int spent; /* its first input, if the backward pass makes that and nothing reads it later */
} program_step;

/* One pointer of a call, and what it points at. */
typedef struct {
  void *field;
  int root;
  int64_t offset;
} binding;

/* Where a placeholder's memory is: one of the three. */
typedef struct {
  int tensor;
  int input;
  parameter *parameter;
  moonlet_tensor *constant;
  bool paged; /* its reader can do without the parameter's memory */
} program_source;

typedef struct {
  pool pool;
  program_step *steps;
  int step_count, forward_steps;
  LIST(binding) bindings;
  LIST(program_source) sources;
  operand *results; /* their data is good from program_bind until the arena is next used */
  char **addresses; /* by tensor */
  LIST(plan_transfer) transfers;
  void **transfer_addresses;
  int64_t swap_bytes;
  mover *mover; /* while it is bound, if it has transfers */
  bool maps; /* frozen weights are used where they lie in their files, whatever memory that takes */
  run_state state;
  const scope *failed_in; /* after a failure */
} program;

/* Takes the schedule's pool, which has been placed, and its transfers. It keeps no node. */
moonlet_status program_new(schedule *s, const flow *f, moonlet_dtype stored, program **made,
                           moonlet_error *error);
void program_free(program *p);

/* Points every call at `arena`, at the parameters, and at the flow's inputs. */
moonlet_status program_bind(program *p, void *arena, void *const *inputs, moonlet_error *error);
/* Where a step's `spent` tensor should be made, or NULL to leave it in the arena. */
typedef void *(*program_destination)(const op_call *reader);
/* Before the backward pass; it lasts until the next program_bind. */
void program_divert(program *p, program_destination destination);
/* After program_bind, for a program that has transfers. `swap` holds at least swap_bytes. */
moonlet_status program_bind_files(program *p, mover *m, const swap_file *swap,
                                  moonlet_error *error);
/* Runs steps `begin` to `end` - 1. `seconds`, if not NULL, gets each one's time and, in
 * the entry after the last step's, the time spent waiting for transfers. */
moonlet_status program_run(program *p, int begin, int end, double *seconds, moonlet_error *error);

#endif
