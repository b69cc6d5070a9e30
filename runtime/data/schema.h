/* What samples mean, and how they were made from files. It does not change once it is shared. */
#ifndef DATA_SCHEMA_H
#define DATA_SCHEMA_H

#include "base/json.h"
#include "data/names.h"
#include "moonlet/data.h"
#include "tensor/tensor.h"

typedef struct {
  name_set categories; /* none for a column of numbers */
  double fill;         /* stands for an empty cell among numbers */
} column;

struct moonlet_schema {
  references references;
  char recipe[OPTION_TEXT_SIZE]; /* the loader and its settings, in words; empty for tensors */
  name_set column_names;
  LIST(column) columns;
  char label[OPTION_TEXT_SIZE]; /* the column, if any */
  name_set classes;
  bool numbered;           /* labels were ids in the file, so each class's name is its id */
  moonlet_tensor *scaling; /* a row of means and a row of deviations; NULL if not normalised */
};

moonlet_status schema_new(moonlet_schema **schema, moonlet_error *error);
/* An empty one if `from` is NULL. */
moonlet_status schema_copy(const moonlet_schema *from, moonlet_schema **copy, moonlet_error *error);
moonlet_schema *schema_retain(moonlet_schema *schema);
void schema_release(moonlet_schema *schema);

moonlet_status schema_add_column(moonlet_schema *schema, const char *name, moonlet_error *error);
/* Names the classes 0 to count - 1 by their ids. */
moonlet_status schema_number_classes(moonlet_schema *schema, int count, moonlet_error *error);
/* The inputs that it becomes: one for a number, or one for each category. */
int column_width(const column *c);
int64_t schema_width(const moonlet_schema *schema);

void schema_to_json(json_work *j, cJSON *to, const moonlet_schema *schema);
/* NULL if `from` is, or after a failure. */
moonlet_schema *schema_from_json(json_work *j, const cJSON *from);

#endif
