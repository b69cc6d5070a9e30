/* What the stages that make a network share. */
#ifndef NNTRAINER_ASSEMBLY_H
#define NNTRAINER_ASSEMBLY_H

#include "nntrainer/network.h"
#include "nntrainer/wiring.h"

/* What building a node has left. */
typedef struct {
  int place; /* among the network's layers */
  moonlet_layer *layer;
  moonlet_loss *loss;
  moonlet_value **values; /* its outputs, which the call holds */
  moonlet_value *input;   /* if it is one of the model's */
  int first_user;         /* of its weights, if `has_user` */
  bool has_user;
} nn_built;

typedef struct {
  const nn_description *description;
  nn_network *network;
  nn_wiring wiring;
  nn_built *built; /* for each node */
  nn_call call;
} nn_assembly;

/* Lists the weights of the finished model, and gives them their layers' settings. */
moonlet_status nn_settle_weights(const nn_assembly *a, moonlet_error *error);

#endif
