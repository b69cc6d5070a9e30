/* Decides what the columns of a CSV file are, and makes a data set of them. */
#include "data/csv_table.h"
#include "data/view.h"

#include <math.h>

enum { MOST_IDS = 1000 };

const option_spec moonlet_csv_options[] = {
    {OPTION(TEXT, csv_settings, label), .doc = "The column to learn."},
    {OPTION(BOOL, csv_settings, regression), .fallback = "false",
     .doc = "The label is a quantity, even if its values could be ids."},
    {OPTION(CHOICE, csv_settings, empty), .fallback = "error",
     .choices = (const char *const[]){"error", "skip", "mean", "zero", NULL},
     .doc = "For an empty cell: refuse the file, leave the row out, or fill the cell."},
    {OPTION(BOOL, csv_settings, header), .fallback = "true",
     .doc = "A row names the columns; else they are named 1, 2 and so on."},
    {OPTION(TEXT, csv_settings, separator),
     .doc = "By default a comma, semicolon, tab or bar, whichever fits."},
    {OPTION(CHOICE, csv_settings, decimal), .fallback = "auto",
     .choices = (const char *const[]){"auto", ".", ",", NULL}, .doc = "The decimal mark."},
    {OPTION(TEXT, csv_settings, encoding), .doc = "If it is not UTF-8 or UTF-16."},
    {RECORDS_MEMORY_OPTION(csv_settings)},
    {0}};

/* Dates, amounts with units and spreadsheet errors, which as categories would mean nothing. */
static bool looks_like_quantity(const char *text) {
  static const char *const signs[] = {"-", "+", "(", "$", "€", "£", "¥", "−", " ", ".", ",", ""};
  for (const char *const *sign = signs; **sign;) {
    size_t length = strlen(*sign);
    bool found = !strncmp(text, *sign, length);
    text += found ? length : 0;
    sign = found ? signs : sign + 1;
  }
  return (*text >= '0' && *text <= '9') || names_match(text, "inf");
}

static moonlet_status check_categories(const csv_table *t, int index, moonlet_error *error) {
  const name_set *categories = &t->cells->base.schema->columns.items[index].categories;
  bool quantities = categories->texts.count && !t->facts[index].categorical;
  for (int i = 0; i < categories->texts.count; i++)
    quantities &= looks_like_quantity(categories->texts.items[i]);
  if (!quantities && !(index == t->label && t->settings.regression && categories->texts.count))
    return MOONLET_OK;
  error_set(error, MOONLET_BAD_FILE, "'%.60s' is not a plain number", categories->texts.items[0]);
  if (quantities)
    csv_advise_roles(t, index, error);
  return csv_fail_at(t, t->facts[index].first_line, index, error);
}

static bool is_filling(const csv_table *t) {
  return t->settings.empty == EMPTY_MEAN || t->settings.empty == EMPTY_ZERO;
}

static moonlet_status check_empties(const csv_table *t, int index, moonlet_error *error) {
  const column_facts *facts = &t->facts[index];
  if (index == t->label && !facts->first_line)
    error_set(error, MOONLET_BAD_FILE, "no row has a label; to predict, leave 'label' out");
  else if (!facts->empty_line || !facts->first_line || t->settings.empty == EMPTY_SKIP ||
           (is_filling(t) && index != t->label))
    return MOONLET_OK;
  else
    error_set(error, MOONLET_BAD_FILE,
              "the cell has no value; pass empty = \"skip\" to leave such "
              "rows out%s",
              index == t->label ? "" : ", or \"mean\" or \"zero\" to fill them");
  return csv_fail_at(t, facts->empty_line, index, error);
}

static moonlet_status describe_label(const csv_table *t, moonlet_schema *schema,
                                     moonlet_error *error) {
  moonlet_schema *own = t->cells->base.schema;
  const column_facts *facts = &t->facts[t->label];
  memcpy(schema->label, own->label, sizeof schema->label);
  own->numbered =
      facts->numbers && !facts->fractional && facts->largest < MOST_IDS && !t->settings.regression;
  if (own->numbered)
    return schema_number_classes(schema, (int)facts->largest + 1, error);
  return names_add_sorted(&schema->classes, &own->columns.items[t->label].categories, error);
}

/* A column without any value is no input, and can stand for a model's only if cells are filled. */
static moonlet_status describe_column(const csv_table *t, int index, moonlet_schema *schema,
                                      moonlet_error *error) {
  moonlet_schema *own = t->cells->base.schema;
  const column_facts *facts = &t->facts[index];
  TRY(check_categories(t, index, error));
  TRY(check_empties(t, index, error));
  if (index == t->label)
    return describe_label(t, schema, error);
  if (!facts->first_line) {
    own->columns.items[index].fill = is_filling(t) ? 0 : NAN;
    return MOONLET_OK;
  }
  TRY(schema_add_column(schema, own->column_names.texts.items[index], error));
  column *made = &schema->columns.items[schema->columns.count - 1];
  if (facts->numbers && t->settings.empty != EMPTY_ZERO)
    made->fill = (float)(facts->sum / (double)facts->numbers);
  return names_add_sorted(&made->categories, &own->columns.items[index].categories, error);
}

static moonlet_status list_full_rows(const csv_table *t, float *cells, moonlet_tensor *ids,
                                     moonlet_error *error) {
  const moonlet_dataset *table = &t->cells->base;
  int64_t kept = 0, *list = moonlet_tensor_data(ids);
  for (int64_t row = 0; row < table->count; row++) {
    TRY(table->source->gather(table, &row, 1, (void *[]){cells}, error));
    bool full = true;
    for (int i = 0; i < table->schema->columns.count; i++)
      full &= !isnan(cells[i]) || !t->facts[i].first_line;
    list[kept] = row;
    kept += full;
  }
  ids->layout.shape.dims[0] = kept;
  return kept ? MOONLET_OK : bad_file(error, "%s: every row has an empty cell", t->cells->path);
}

static moonlet_status skip_rows(const csv_table *t, moonlet_tensor **ids, moonlet_error *error) {
  TRY(moonlet_tensor_new(MOONLET_I64, &MOONLET_SHAPE(t->cells->base.count), ids, error));
  float *cells = malloc((size_t)records_size(t->cells));
  moonlet_status status = cells ? list_full_rows(t, cells, *ids, error) : out_of_memory(error);
  free(cells);
  return status;
}

static moonlet_status load(csv_table *t, const input_file *file, view_parts *parts,
                           moonlet_error *error) {
  TRY(records_new(file->path, t->settings.memory, &t->cells, error));
  TRY(csv_table_read(t, file, error));
  parts->origin = &t->cells->base;
  TRY(schema_new(&parts->schema, error));
  strcpy(parts->schema->recipe, "a table");
  for (int i = 0; i < parts->origin->schema->columns.count; i++)
    TRY(describe_column(t, i, parts->schema, error));
  if (!parts->schema->columns.count)
    return bad_file(error, "%s: no column is left to be an input", file->path);
  return t->settings.empty == EMPTY_SKIP ? skip_rows(t, &parts->ids, error) : MOONLET_OK;
}

moonlet_status moonlet_dataset_csv(const char *path, const moonlet_csv_columns *columns,
                                   const moonlet_option *options, moonlet_dataset **data,
                                   moonlet_error *error) {
  *data = NULL;
  csv_table t = {.roles = columns ? columns : &(const moonlet_csv_columns){0},
                 .header_given = options_find(options, "header")};
  TRY(options_parse(moonlet_csv_options, options, &t.settings, error));
  if (strlen(t.settings.separator) > 1)
    return invalid(error, "the separator must be one character, got '%s'", t.settings.separator);
  t.layout = (csv_layout){t.settings.separator[0], "\0.,"[t.settings.decimal]};
  input_file file;
  TRY(input_file_open(path, &file, error));
  view_parts parts = {0};
  moonlet_status status = load(&t, &file, &parts, error);
  if (status == MOONLET_OK && (status = view_new(parts, data, error)) == MOONLET_OK)
    (*data)->bytes += t.cells->base.bytes;
  moonlet_tensor_release(parts.ids);
  schema_release(parts.schema);
  moonlet_dataset_release((moonlet_dataset *)t.cells);
  free(t.facts);
  input_file_close(&file);
  return status;
}
