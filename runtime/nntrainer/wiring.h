/* The graph that a description's layers form, with the layers that NNTrainer adds to it. */
#ifndef NNTRAINER_WIRING_H
#define NNTRAINER_WIRING_H

#include "nntrainer/layers/call.h"

enum { NN_IMPLIED = -1 };

typedef struct {
  int node, output;
} nn_port;

typedef struct {
  char *name;
  const nn_layer_type *type;
  const nn_properties *properties;
  int declared; /* its place in the description, or NN_IMPLIED */
  int origin;   /* the declared node that it follows from; itself, if it is one */
  int owner;    /* the node whose weights it uses: itself, unless it has shared_from */
  LIST(nn_port) inputs;
  LIST(int) readers;
  int wanted_outputs; /* one more than the highest that is read */
} nn_node;

/* Starts as {0}, and is freed even after a failure. */
typedef struct {
  LIST(nn_node) nodes;
  int *order; /* of the nodes, in graph order */
} nn_wiring;

moonlet_status nn_wire(const nn_description *description, nn_wiring *wiring, moonlet_error *error);
void nn_wiring_free(nn_wiring *wiring);
/* Fails with the nearest name if there is none. */
moonlet_status nn_wiring_find(const nn_wiring *wiring, const char *name, int *node,
                              moonlet_error *error);
/* Puts the node's keyword and name before the error's message. */
moonlet_status nn_node_blame(const nn_node *node, moonlet_error *error);

#endif
