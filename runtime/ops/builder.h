/* Emits nodes. A call whose inputs are all constants is computed at once: that is eager mode.
 *
 * The first failure sticks. After it every call gives a harmless scalar, so code that builds
 * needs no checks between calls. The builder holds each value until it is closed. */
#ifndef OPS_BUILDER_H
#define OPS_BUILDER_H

#include "base/list.h"
#include "base/pointer_map.h"
#include "ops/node.h"

/* A change to a statistic or state that a run makes once it has succeeded. */
typedef struct {
  parameter *target;
  value *source;
  float keep, take; /* target = keep * target + take * source */
} effect;

struct builder {
  moonlet_error *error;
  bool failed;
  bool planning; /* shapes are concrete, and `lower` and `simplify` apply */
  bool training;
  bool keeps_outputs; /* the caller reads what the losses read, so it exists whole in any case */
  bool shares_batch;  /* other ranks have the rest of its samples */
  value *turn;        /* of the last collective op, which the next one has to follow */
  scope *scope;
  phase phase;
  int64_t random_streams;
  LIST(node *) nodes;
  LIST(effect) effects;
  pointer_map parameter_nodes; /* while planning, each parameter has one */
  value *labels;
  bool asked_for_labels;
  const op *lowering;  /* the op whose `lower` was called last, for ops that share theirs */
  LIST(value *) terms; /* that layers have added to the loss */
  /* In a training plan: one of the optimizer's moments for a weight, or NULL if it has no such. */
  value *(*emit_moment)(builder *b, parameter *weight, int index);
  void *model; /* for emit_moment */
};

builder builder_open(moonlet_error *error);
/* Drops its references, and returns the status of its first failure. */
moonlet_status builder_close(builder *b);
/* Fails as MOONLET_INVALID, unless it has already, and gives the harmless scalar. */
value *builder_fail(builder *b, const char *format, ...) PRINTF_LIKE(2, 3);
/* Notes the status of a call that was given b->error; true if the builder is still good. */
bool builder_check(builder *b, moonlet_status status);

/* Gives output 0. `settings` are copied. */
value *emit(builder *b, const op *which, const void *settings, value *const *inputs, int count);
#define EMIT(b, which, settings, ...)                                                              \
  emit(b, which, settings, (value *[]){__VA_ARGS__},                                               \
       (int)(sizeof((value *[]){__VA_ARGS__}) / sizeof(value *)))
/* For an op that `lower` or `simplify` replaces, outputs need not be siblings: this gives all. */
void emit_all(builder *b, const op *which, const void *settings, value *const *inputs, int count,
              value **outputs);

/* Adds a node that was made by hand, and takes over the reference to it. */
value *builder_adopt(builder *b, node *n);

/* MOONLET_OPEN marks open axes; if the first is, it is the batch. */
value *emit_input(builder *b, moonlet_dtype dtype, const moonlet_shape *shape);
/* Shares the tensor. */
value *emit_constant(builder *b, moonlet_tensor *tensor);
value *emit_number(builder *b, double number);   /* an fp32 scalar */
value *emit_integer(builder *b, int64_t number); /* an i64 scalar */
/* As fp32, in the shape that it has in memory. */
value *emit_parameter(builder *b, parameter *p);
/* A leaf of its own, which has the parameter's dtype while planning. */
value *emit_parameter_leaf(builder *b, parameter *p, moonlet_shape shape);

/* For `lower`: a state, whose first axis has size 1, with one such entry for each sample. */
value *emit_state(builder *b, value *state, moonlet_shape shape);
/* For `lower`: the model's first label in a training step, else NULL. */
static inline value *emit_labels(builder *b) {
  b->asked_for_labels |= b->training;
  return b->training ? b->labels : NULL;
}

/* For `lower`. `target` is a statistic or state from emit_parameter, and `source` has its shape.
 * They have no effect on a frozen statistic. */
void emit_blend(builder *b, value *target, value *source, double share); /* t += share * (s - t) */
void emit_increment(builder *b, value *target, value *source);           /* t += s */

/* For `lower`: a number of its own for each use of randomness in a plan. An op draws from the key
 * random_at(call->state->random_key, stream), so its gradient can draw the same. */
static inline int64_t builder_random_stream(builder *b) {
  return b->random_streams++;
}

#endif
