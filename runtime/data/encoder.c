#include "data/encoder.h"

#include "base/numbers.h"

bool dataset_is_table(const moonlet_dataset *data) {
  return as_records(data) && data->schema->columns.count;
}

static const char *path_of(const encoder *e) {
  return as_records(e->data)->path;
}

static const name_set *unless_empty(const name_set *set) {
  return set->texts.count ? set : NULL;
}

static moonlet_status translate(translation *t, const name_set *from, const name_set *to,
                                moonlet_error *error) {
  t->from = unless_empty(from);
  t->to = unless_empty(to);
  if (!(t->ids = NEW_ARRAY(int, from->texts.count)))
    return out_of_memory(error);
  for (int i = 0; i < from->texts.count; i++)
    t->ids[i] = names_find(to, from->texts.items[i]);
  return MOONLET_OK;
}

static moonlet_status match_column(const encoder *e, const char *name, const name_set *categories,
                                   translation *t, moonlet_error *error) {
  const moonlet_schema *own = e->data->schema;
  t->cell = names_find(&own->column_names, name);
  if (t->cell == NOT_FOUND || isnan(own->columns.items[t->cell].fill)) {
    error_set(error, MOONLET_INVALID,
              "%s: the model was trained on the column '%s', which is missing or empty among ",
              path_of(e), name);
    names_mention(&own->column_names, error);
    return MOONLET_INVALID;
  }
  TRY(translate(t, &own->columns.items[t->cell].categories, categories, error));
  if (t->from && !t->to)
    return invalid(error, "%s: column '%s' has text such as '%s', but had numbers in training",
                   path_of(e), name, t->from->texts.items[0]);
  return MOONLET_OK;
}

static moonlet_status match_label(encoder *e, moonlet_error *error) {
  const moonlet_schema *own = e->data->schema, *wanted = e->schema;
  if (own->label[0] && wanted->label[0] && !names_match(own->label, wanted->label))
    return invalid(error, "%s: the label is '%s', but the model was trained on the label '%s'",
                   path_of(e), own->label, wanted->label);
  if (!wanted->label[0])
    return MOONLET_OK;
  static const name_set none;
  TRY(match_column(e, wanted->label, wanted->numbered ? &none : &wanted->classes, &e->label,
                   error));
  e->labelled = true;
  bool ids = e->label.to || (wanted->numbered && own->numbered);
  e->label_type = ids ? (sample_field){MOONLET_I64} : (sample_field){MOONLET_F32, {1, {1}}};
  return MOONLET_OK;
}

moonlet_status encoder_open(encoder *e, const moonlet_dataset *data, const moonlet_schema *schema,
                            bool labels, moonlet_error *error) {
  *e = (encoder){data, schema};
  if (!dataset_is_table(data)) {
    bool named = labels && schema && data->schema && !data->schema->numbered;
    return named ? translate(&e->label, &data->schema->classes, &schema->classes, error)
                 : MOONLET_OK;
  }
  if (!(e->columns = NEW_ARRAY(translation, schema->columns.count)))
    return out_of_memory(error);
  for (int i = 0; i < schema->columns.count; i++)
    TRY(match_column(e, schema->column_names.texts.items[i], &schema->columns.items[i].categories,
                     &e->columns[i], error));
  return labels ? match_label(e, error) : MOONLET_OK;
}

void encoder_clear(encoder *e) {
  for (int i = 0; e->columns && i < e->schema->columns.count; i++)
    free(e->columns[i].ids);
  free(e->columns);
  free(e->label.ids);
}

/* Categories that look like numbers were read as such unless the file's loader was told. */
static moonlet_status category_id(const translation *t, double value, int64_t *id,
                                  moonlet_error *error) {
  char number[NUMBER_TEXT_SIZE];
  if (!t->from)
    number_print(number, sizeof number, is_exact_integer(value) ? "%.0f" : "%g", value);
  bool exact = fabs(value) < 0x1p24; /* as a float */
  *id = t->from ? t->ids[(int)value] : exact ? names_find(t->to, number) : NOT_FOUND;
  if (*id != NOT_FOUND)
    return MOONLET_OK;
  error_set(error, MOONLET_INVALID, "'%s' was not in the training data, which had ",
            t->from ? t->from->texts.items[(int)value] : number);
  names_mention(t->to, error);
  if (!t->from)
    error_append(error, "; the option 'categorical' keeps such cells as they are written");
  return MOONLET_INVALID;
}

static moonlet_status fail_at(const encoder *e, const float *cells, const translation *t,
                              moonlet_error *error) {
  uint32_t line;
  memcpy(&line, cells + e->data->schema->columns.count, sizeof line);
  return error_within(error, "%s: line %u, column '%s'", path_of(e), line,
                      e->data->schema->column_names.texts.items[t->cell]);
}

static moonlet_status encode_inputs(const encoder *e, const float *cells, float *to,
                                    moonlet_error *error) {
  for (int i = 0; i < e->schema->columns.count; i++) {
    const translation *t = &e->columns[i];
    float value = cells[t->cell];
    if (!t->to) {
      *to++ = isnan(value) ? (float)e->schema->columns.items[i].fill : value;
      continue;
    }
    int64_t id = NOT_FOUND;
    if (!isnan(value) && category_id(t, value, &id, error) != MOONLET_OK)
      return fail_at(e, cells, t, error);
    for (int k = 0; k < t->to->texts.count; k++)
      *to++ = k == id;
  }
  return MOONLET_OK;
}

static moonlet_status encode_label(const encoder *e, float value, void *labels, int64_t place,
                                   moonlet_error *error) {
  if (isnan(value))
    return invalid(error, "the label is empty");
  if (e->label.to)
    return category_id(&e->label, value, (int64_t *)labels + place, error);
  if (e->label_type.dtype == MOONLET_I64)
    ((int64_t *)labels)[place] = (int64_t)value;
  else
    ((float *)labels)[place] = value;
  return MOONLET_OK;
}

static moonlet_status encode_rows(const encoder *e, const float *cells, int64_t count,
                                  void *const *fields, moonlet_error *error) {
  int64_t width = schema_width(e->schema);
  for (int64_t i = 0; i < count; i++, cells += e->data->fields[0].shape.dims[0]) {
    TRY(encode_inputs(e, cells, (float *)fields[0] + i * width, error));
    if (e->labelled && encode_label(e, cells[e->label.cell], fields[1], i, error) != MOONLET_OK)
      return fail_at(e, cells, &e->label, error);
  }
  return MOONLET_OK;
}

moonlet_status encoder_gather(const encoder *e, const int64_t *ids, int64_t count,
                              void *const *fields, moonlet_error *error) {
  const moonlet_dataset *data = e->data;
  if (!e->columns) {
    TRY(data->source->gather(data, ids, count, fields, error));
    int64_t *labels = e->label.from && e->label.to ? fields[1] : NULL;
    for (int64_t i = 0; labels && i < count; i++)
      if (category_id(&e->label, (double)labels[i], &labels[i], error) != MOONLET_OK)
        return error_within(error, "%s", path_of(e));
    return MOONLET_OK;
  }
  void *cells = malloc((size_t)(count * records_size(as_records(data))));
  moonlet_status status =
      cells ? data->source->gather(data, ids, count, &cells, error) : out_of_memory(error);
  if (status == MOONLET_OK)
    status = encode_rows(e, cells, count, fields, error);
  free(cells);
  return status;
}
