#include "data/schema.h"

#include "base/numbers.h"

#include <stdio.h>

moonlet_status schema_new(moonlet_schema **schema, moonlet_error *error) {
  if (!(*schema = calloc(1, sizeof **schema)))
    return out_of_memory(error);
  (*schema)->references = 1;
  return MOONLET_OK;
}

moonlet_schema *schema_retain(moonlet_schema *schema) {
  if (schema)
    reference_add(&schema->references);
  return schema;
}

void schema_release(moonlet_schema *schema) {
  if (!schema || !reference_drop(&schema->references))
    return;
  for (int i = 0; i < schema->columns.count; i++)
    names_clear(&schema->columns.items[i].categories);
  free(schema->columns.items);
  names_clear(&schema->column_names);
  names_clear(&schema->classes);
  moonlet_tensor_release(schema->scaling);
  free(schema);
}

moonlet_status schema_add_column(moonlet_schema *schema, const char *name, moonlet_error *error) {
  TRY(names_add(&schema->column_names, name, error));
  return LIST_PUSH(schema->columns, (column){0}) ? MOONLET_OK : out_of_memory(error);
}

moonlet_status schema_number_classes(moonlet_schema *schema, int count, moonlet_error *error) {
  schema->numbered = true;
  for (int id = 0; id < count; id++)
    TRY(names_add(&schema->classes, NUMBER_TEXT(id), error));
  return MOONLET_OK;
}

int column_width(const column *c) {
  return c->categories.texts.count ? c->categories.texts.count : 1;
}

int64_t schema_width(const moonlet_schema *schema) {
  int64_t width = 0;
  for (int i = 0; i < schema->columns.count; i++)
    width += column_width(&schema->columns.items[i]);
  return width;
}

int64_t moonlet_schema_class_count(const moonlet_schema *schema) {
  return schema ? schema->classes.texts.count : 0;
}

const char *moonlet_schema_class_name(const moonlet_schema *schema, int64_t id) {
  return id >= 0 && id < moonlet_schema_class_count(schema) ? schema->classes.texts.items[id]
                                                            : NULL;
}

bool moonlet_schema_normalizes(const moonlet_schema *schema) {
  return schema && schema->scaling;
}

static void put_names(json_work *j, cJSON *to, const char *key, const name_set *set) {
  cJSON *list = set->texts.count ? json_put_list(j, to, key) : NULL;
  for (int i = 0; i < set->texts.count; i++)
    json_put_text(j, list, NULL, set->texts.items[i]);
}

static const cJSON *optional_list(json_work *j, const cJSON *from, const char *key) {
  return json_find(from, key) ? json_list(j, from, key, INT_MAX) : NULL;
}

static void get_names(json_work *j, const cJSON *from, const char *key, name_set *set) {
  JSON_EACH (j, item, optional_list(j, from, key)) {
    const char *text = json_text(j, item, NULL);
    if (j->status == MOONLET_OK)
      json_check(j, names_add(set, text, j->error));
  }
}

static const char *const scaling_rows[] = {"mean", "deviation"};

static void put_scaling(json_work *j, cJSON *to, const moonlet_tensor *scaling) {
  const float *values = moonlet_tensor_data(scaling);
  for (int row = 0; row < 2; row++) {
    cJSON *list = json_put_list(j, to, scaling_rows[row]);
    for (int64_t i = 0; i < scaling->layout.shape.dims[1]; i++)
      json_put_number(j, list, NULL, *values++);
  }
}

static void get_scaling(json_work *j, const cJSON *from, moonlet_tensor **scaling) {
  int count = cJSON_GetArraySize(optional_list(j, from, scaling_rows[0]));
  if (count != cJSON_GetArraySize(optional_list(j, from, scaling_rows[1])))
    json_fail(j, "there must be as many deviations as means");
  if (!count || j->status != MOONLET_OK ||
      !json_check(j, moonlet_tensor_new(MOONLET_F32, &MOONLET_SHAPE(2, count), scaling, j->error)))
    return;
  float *values = moonlet_tensor_data(*scaling);
  for (int row = 0; row < 2; row++)
    JSON_EACH (j, item, json_find(from, scaling_rows[row]))
      *values++ = (float)json_number(j, item, NULL);
}

void schema_to_json(json_work *j, cJSON *to, const moonlet_schema *schema) {
  json_put_text(j, to, "source", schema->recipe);
  cJSON *columns = schema->columns.count ? json_put_list(j, to, "columns") : NULL;
  for (int i = 0; i < schema->columns.count; i++) {
    const column *c = &schema->columns.items[i];
    cJSON *item = json_put_object(j, columns, NULL);
    json_put_text(j, item, "name", schema->column_names.texts.items[i]);
    put_names(j, item, "categories", &c->categories);
    if (!c->categories.texts.count)
      json_put_number(j, item, "fill", c->fill);
  }
  if (schema->label[0])
    json_put_text(j, to, "label", schema->label);
  put_names(j, to, "classes", &schema->classes);
  if (schema->numbered)
    json_put_bool(j, to, "numbered", true);
  if (schema->scaling)
    put_scaling(j, to, schema->scaling);
}

static void get_column(json_work *j, const cJSON *from, moonlet_schema *schema) {
  const char *name = json_text(j, from, "name");
  if (j->status != MOONLET_OK || !json_check(j, schema_add_column(schema, name, j->error)))
    return;
  column *c = &schema->columns.items[schema->columns.count - 1];
  get_names(j, from, "categories", &c->categories);
  if (!c->categories.texts.count)
    c->fill = json_number(j, from, "fill");
}

moonlet_schema *schema_from_json(json_work *j, const cJSON *from) {
  moonlet_schema *schema;
  if (!from || j->status != MOONLET_OK || !json_check(j, schema_new(&schema, j->error)))
    // NOLINTNEXTLINE(*.Malloc): the analyzer does not follow reference counts
    return NULL;
  snprintf(schema->recipe, sizeof schema->recipe, "%s", json_text(j, from, "source"));
  JSON_EACH (j, item, optional_list(j, from, "columns"))
    get_column(j, item, schema);
  if (json_find(from, "label"))
    snprintf(schema->label, sizeof schema->label, "%s", json_text(j, from, "label"));
  get_names(j, from, "classes", &schema->classes);
  schema->numbered = json_bool(j, from, "numbered");
  get_scaling(j, from, &schema->scaling);
  if (j->status == MOONLET_OK)
    return schema;
  schema_release(schema);
  return NULL;
}

moonlet_status moonlet_schema_json(const moonlet_schema *schema, char **text,
                                   moonlet_error *error) {
  json_work j = {error};
  cJSON *root = cJSON_CreateObject();
  *text = NULL;
  if (json_allocated(&j, root) && schema)
    schema_to_json(&j, root, schema);
  if (j.status == MOONLET_OK)
    json_allocated(&j, (*text = cJSON_PrintUnformatted(root)) != NULL);
  cJSON_Delete(root);
  return j.status;
}

moonlet_status schema_copy(const moonlet_schema *from, moonlet_schema **copy,
                           moonlet_error *error) {
  if (!from)
    return schema_new(copy, error);
  char *text;
  TRY(moonlet_schema_json(from, &text, error));
  json_work j = {error};
  cJSON *root = json_parse(&j, text, strlen(text));
  *copy = schema_from_json(&j, root);
  cJSON_Delete(root);
  free(text);
  return j.status;
}
