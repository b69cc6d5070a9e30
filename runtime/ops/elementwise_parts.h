/* What the files that make up the elementwise ops share. */
#ifndef OPS_ELEMENTWISE_PARTS_H
#define OPS_ELEMENTWISE_PARTS_H

#include "kernels/elementwise.h"
#include "ops/elementwise.h"

/* How the result's dtype follows from the inputs' promoted one. */
typedef enum {
  TYPE_PROMOTED,
  TYPE_FLOAT,     /* f32 in place of an integer dtype */
  TYPE_TRUTH,     /* u8 */
  TYPE_CHOSEN,    /* input 0, the condition, has no say */
  TYPE_BOUNDED,   /* f32 if integers meet a fractional bound */
  TYPE_REQUESTED, /* the settings start with it */
} typing;

/* The gradient of input `i`, before broadcasting is undone. */
typedef value *gradient_rule(builder *b, const node *n, value *dy, int i);

/* The `variant` of an elementwise op. */
typedef struct {
  primitive does; /* PRIMITIVE_COUNT for op_fused */
  typing result;
  gradient_rule *rule;
  const op *backward; /* of a curve */
} primitive_traits;

/* The settings of op_fused. */
typedef struct {
  cast_settings result;
  int step_count;
  program_step steps[PROGRAM_MAX_STEPS];
} fused_program;

extern const op op_fused;

moonlet_status elementwise_infer(const op_call *call, moonlet_error *error);
moonlet_status elementwise_run(const op_call *call, moonlet_error *error);
bool elementwise_simplify(builder *b, const node *n, value **out);
/* The job of an inferred call. It points into the call and, for a single primitive, at `room`. */
void elementwise_job_of(const op_call *call, program_step *room, elementwise_job *job);

#endif
