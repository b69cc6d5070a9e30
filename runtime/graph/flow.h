/* A concrete graph on its way to becoming a plan: the nodes that matter, in the order they run. */
#ifndef GRAPH_FLOW_H
#define GRAPH_FLOW_H

#include "ops/builder.h"

typedef struct {
  builder *b; /* owns the nodes, and takes the errors */
  LIST(node *) order;
  LIST(value *) inputs;  /* in the order that they were made */
  LIST(value *) results; /* kept for the caller to read after a run */
} flow;

void flow_clear(flow *f);
/* Gives its index among the results. */
int flow_add_result(flow *f, value *result);
int flow_input_index(const flow *f, const value *input);

/* Rebuilds the order from what the results need, following each `replacement`, and counts each
 * value's readers. Nodes keep their places; new ones go just before their first reader. */
void flow_refresh(flow *f);
/* The number of nodes up to and including the last of the forward pass. */
int flow_forward_length(const flow *f);

/* Folds scaling, biases, residual sums and clamps into the ops that they follow, then joins chains
 * of elementwise ops. */
void flow_fuse(flow *f);

/* Adds nodes that are run for what they do and not for an output, each as early as it can go after
 * the forward pass: once its inputs are ready and nothing else will read what it changes. No pass
 * may follow this one. */
void flow_add_actions(flow *f, node *const *actions, int count);

/* Emits the backward pass of the first `forward_count` nodes of `b`, from the values whose
 * `gradient` has been seeded to the leaves with `wants_gradient`, which are left with theirs. */
void differentiate(builder *b, int forward_count);

#endif
