/* Puts samples in the terms of a schema, matching columns, categories and classes by name. */
#ifndef DATA_ENCODER_H
#define DATA_ENCODER_H

#include "data/records.h"
#include "data/schema.h"

/* A table is records of one field: an f32 for each column of its schema, which is a number, a
 * category's id or NaN for an empty cell, and then the bits of a 32-bit line number. */
bool dataset_is_table(const moonlet_dataset *data);

typedef struct {
  const name_set *from, *to; /* of categories; NULL for numbers */
  int *ids;                  /* in `to`, of each of `from` */
  int cell;
} translation;

typedef struct {
  const moonlet_dataset *data;
  const moonlet_schema *schema;
  translation *columns, label;
  bool labelled;
  sample_field label_type;
} encoder;

/* Borrows the data set and the schema. It must be cleared even after a failure. */
moonlet_status encoder_open(encoder *e, const moonlet_dataset *data, const moonlet_schema *schema,
                            bool labels, moonlet_error *error);
void encoder_clear(encoder *e);
/* As a source's gather. */
moonlet_status encoder_gather(const encoder *e, const int64_t *ids, int64_t count,
                              void *const *fields, moonlet_error *error);

#endif
