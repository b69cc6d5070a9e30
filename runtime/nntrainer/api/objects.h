/* The objects behind the handles of models and of their parts. */
#ifndef NNTRAINER_API_OBJECTS_H
#define NNTRAINER_API_OBJECTS_H

#include "nntrainer/api/handles.h"
#include "nntrainer/start.h"
#include "nntrainer/training.h"

/* A layer, an optimizer or a scheduler. */
typedef struct nn_part_object {
  nn_object base;
  nn_part *part;                    /* a model's description owns those of its layers */
  char added_as[2 * NN_NAME_SIZE];  /* the name under which a layer's model finds it */
  struct nn_part_object *scheduler; /* an optimizer's */
} nn_part_object;

typedef struct {
  nn_object base;
  nn_source sources[NN_MODES];
  nn_shuffler shuffler;
} nn_dataset_object;

typedef struct {
  nn_object base;
  /* It has an optimizer and sources only from an INI file, and those stand in for the objects'. */
  nn_description description;
  LIST(nn_part_object *) layers;  /* one for each of the description's */
  LIST(nn_part_object *) implied; /* layers that have been asked for; they have no part */
  nn_part_object *optimizer;
  nn_dataset_object *dataset;
  nn_shuffler shuffler; /* for an INI file's data */
  bool has_read_ini;
  char *weights_path; /* to load when it is compiled; may be NULL */

  nn_network *network; /* NULL until it is compiled */
  nn_start *undrawn;   /* NULL once the weights have values */
  bool layers_changed; /* since the network was built */
  nn_progress progress;
} nn_model_object;

/* Without a part. */
moonlet_status nn_part_object_new(nn_object_type type, nn_part_object **made, moonlet_error *error);

moonlet_status nn_model_new(nn_model_object **model, moonlet_error *error);
/* Takes over the layer and its part, if it succeeds. */
moonlet_status nn_model_add(nn_model_object *model, nn_part_object *layer, moonlet_error *error);
/* The description with the model's optimizer and data in it. All that it points to is lent. */
nn_description nn_model_description(const nn_model_object *model);
moonlet_status nn_model_find_layer(const nn_model_object *model, const char *name, int *index,
                                   moonlet_error *error);

/* Comes before any use of a compiled model's weights. */
moonlet_status nn_model_draw(nn_model_object *model, moonlet_error *error);
/* For when they have their values. */
void nn_model_drop_start(nn_model_object *model);

#endif
