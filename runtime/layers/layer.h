#ifndef LAYERS_LAYER_H
#define LAYERS_LAYER_H

#include "layers/kind.h"

typedef struct {
  char name[OPTION_TEXT_SIZE];
  bool trainable;
  double lr_scale, weight_decay;
  int init, bias_init;
} common_settings;

struct moonlet_layer {
  references references;
  const layer_kind *kind; /* NULL for a custom layer */
  void *settings;
  common_settings common;
  uint64_t seed;
  scope *scope;
  LIST(parameter *) weights;
  LIST(moonlet_layer *) parts;
};

/* That of the custom layer whose `forward` is running on this thread, or NULL. */
scope *scope_being_traced(void);
/* Puts the layer's kind and name before the error's message. */
moonlet_status layer_blame(const moonlet_layer *layer, moonlet_error *error);

/* From the options of moonlet_layer_weight. By default a matrix starts as a linear layer's does,
 * and a vector as zeros. */
moonlet_status weight_request_parse(const char *name, const moonlet_shape *shape,
                                    const moonlet_option *options, weight_request *request,
                                    moonlet_error *error);

/* "default" first. */
extern const char *const initializer_names[];

#endif
