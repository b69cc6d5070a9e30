/* A model as NNTrainer's programs and INI files describe it, before anything is built. */
#ifndef NNTRAINER_DESCRIPTION_H
#define NNTRAINER_DESCRIPTION_H

#include "nntrainer/properties.h"

enum { NN_MAX_TABLES = 6 };

/* A kind of layer, optimizer or scheduler, and the properties that it takes. */
typedef struct {
  const char *keyword;
  const nn_rule *tables[NN_MAX_TABLES + 1]; /* ends with NULL */
} nn_kind;

/* A layer, an optimizer or a scheduler. */
typedef struct {
  const nn_kind *kind;
  nn_properties properties;
} nn_part;

/* These take a keyword in any letter case. network.h finds the layers' kinds. */
moonlet_status nn_optimizer_kind(const char *keyword, const nn_kind **kind, moonlet_error *error);
moonlet_status nn_scheduler_kind(const char *keyword, const nn_kind **kind, moonlet_error *error);

moonlet_status nn_part_new(const nn_kind *kind, nn_part **part, moonlet_error *error);
/* Takes NULL. */
void nn_part_free(nn_part *part);
moonlet_status nn_part_set(nn_part *part, const char *key, const char *value, moonlet_error *error);

typedef enum { NN_TRAIN, NN_VALID, NN_TEST, NN_MODES } nn_mode;

typedef int (*nn_generator)(float **input, float **label, bool *last, void *user_data);

/* Where one mode's samples come from: a generator, else the file `path`, else nowhere. */
typedef struct {
  nn_properties properties; /* rows of nn_source_rules */
  nn_generator generator;
  void *user_data;
} nn_source;

extern const nn_rule nn_source_rules[];
bool nn_source_exists(const nn_source *source);

/* The model's settings: those that may change at each run, and those fixed by compiling. */
extern const nn_rule nn_run_rules[], nn_compile_rules[];

/* Starts as {0}, and owns all that it points to. */
typedef struct {
  nn_properties settings;
  LIST(nn_part *) layers;         /* as declared; each has a `name` */
  nn_part *optimizer, *scheduler; /* either may be NULL */
  nn_source sources[NN_MODES];
  int unnamed; /* the number in the next name that is made up */
} nn_description;

/* A row of either table of settings. */
moonlet_status nn_description_set(nn_description *description, const char *key, const char *value,
                                  moonlet_error *error);
/* Refuses a name that is taken, and makes one up for a layer without. Owns the layer if it
 * succeeds. */
moonlet_status nn_description_add(nn_description *description, nn_part *layer,
                                  moonlet_error *error);
/* The index of the layer of that name, in any letter case, or -1. */
int nn_description_find(const nn_description *description, const char *name);
void nn_description_free(nn_description *description);

#endif
