#include "data/csv_table.h"

#include "base/numbers.h"
#include "kernels/integers.h"

#include <float.h>
#include <inttypes.h>
#include <stdio.h>

enum { MOST_CATEGORIES = 1000, MOST_DECLARED_CATEGORIES = 1 << 20 };

static const char *name_of(const csv_table *t, int column) {
  return t->cells->base.schema->column_names.texts.items[column];
}

moonlet_status csv_fail_at(const csv_table *t, int64_t line, int column, moonlet_error *error) {
  if (column == NOT_FOUND)
    return error_within(error, "%s: line %" PRId64, t->cells->path, line);
  return error_within(error, "%s: line %" PRId64 ", column '%s'", t->cells->path, line,
                      name_of(t, column));
}

void csv_advise_roles(const csv_table *t, int column, moonlet_error *error) {
  error_append(error, "; correct the file, or pass categorical = { \"%s\" }", name_of(t, column));
  if (column != t->label)
    error_append(error, " or ignore = { \"%s\" }", name_of(t, column));
}

static moonlet_status advise_encoding(moonlet_status status, moonlet_error *error) {
  if (status == MOONLET_BAD_FILE)
    error_append(error, "; save the file as UTF-8, or name its encoding, as in "
                        "encoding = \"windows-1252\"");
  return status;
}

static moonlet_status find_column(const name_set *names, const char *name, int *found,
                                  moonlet_error *error) {
  if ((*found = names_find(names, name)) != NOT_FOUND)
    return MOONLET_OK;
  error_set(error, MOONLET_INVALID, "no column '%s' among ", name);
  names_mention(names, error);
  return MOONLET_INVALID;
}

static moonlet_status mark_columns(const name_set *names, const char *const *chosen, bool *marks,
                                   moonlet_error *error) {
  for (int found; chosen && *chosen; chosen++) {
    TRY(find_column(names, *chosen, &found, error));
    marks[found] = true;
  }
  return MOONLET_OK;
}

static moonlet_status read_names(csv_table *t, const csv_row *row, name_set *names,
                                 moonlet_error *error) {
  if (t->layout.numeric_start && !t->header_given)
    return bad_file(error, "the first row holds numbers; pass header = false if it is data (the "
                           "columns are then named 1, 2...), or header = true if it is not");
  t->width = row->count;
  while (t->settings.header && !*row->cells[t->width - 1])
    t->width--;
  for (int i = 0; i < t->width; i++) {
    char position[NUMBER_TEXT_SIZE];
    bool named = t->settings.header && *row->cells[i];
    const char *name = named ? row->cells[i] : number_format(i + 1, position);
    int twin = i ? names_find(names, name) : NOT_FOUND;
    if (twin != NOT_FOUND && !strcmp(names->texts.items[twin], name))
      return bad_file(error, "two columns are named '%s'; rename one", name);
    TRY(advise_encoding(names_add(names, name, error), error));
  }
  return MOONLET_OK;
}

/* `marks` has room for two flags a column. */
static moonlet_status keep_columns(csv_table *t, const csv_row *row, const name_set *names,
                                   bool *marks, moonlet_error *error) {
  moonlet_schema *schema = t->cells->base.schema;
  bool *ignored = marks, *categorical = marks + t->width;
  int label = NOT_FOUND;
  ignored[0] = t->settings.header && !*row->cells[0]; /* a data frame's index */
  TRY(mark_columns(names, t->roles->ignore, ignored, error));
  TRY(mark_columns(names, t->roles->categorical, categorical, error));
  if (t->settings.label[0])
    TRY(find_column(names, t->settings.label, &label, error));
  for (int i = 0; i < t->width; i++) {
    if (ignored[i] && i != label)
      continue;
    if (i == label) {
      t->label = schema->columns.count;
      snprintf(schema->label, sizeof schema->label, "%s", names->texts.items[i]);
    }
    t->facts[schema->columns.count] = (column_facts){i, categorical[i]};
    TRY(schema_add_column(schema, names->texts.items[i], error));
  }
  records_add_field(t->cells, MOONLET_F32, MOONLET_SHAPE(schema->columns.count + 1));
  return MOONLET_OK;
}

static moonlet_status read_header(csv_table *t, const csv_row *row, moonlet_error *error) {
  name_set names = {0};
  bool *marks = NEW_ARRAY(bool, 2 * (size_t)row->count);
  t->facts = NEW_ARRAY(column_facts, row->count);
  moonlet_status status =
      marks && t->facts ? read_names(t, row, &names, error) : out_of_memory(error);
  if (status == MOONLET_OK)
    status = keep_columns(t, row, &names, marks, error);
  names_clear(&names);
  free(marks);
  return status == MOONLET_OK ? status : csv_fail_at(t, row->line, NOT_FOUND, error);
}

/* Until some cell has shown the decimal mark. Only files with semicolons often have points
 * between thousands. */
static moonlet_status settle_mark(csv_table *t, const char *text, moonlet_error *error) {
  double number;
  const char *doubtful = t->layout.separator == ';' ? ".," : ",";
  t->layout.mark = csv_mark_shown(text);
  if (!t->layout.mark && strpbrk(text, doubtful) && csv_number(text, '.', &number))
    return bad_file(error,
                    "'%s' could have decimals or thousands; pass decimal = \".\" or "
                    "decimal = \",\"",
                    text);
  if (!t->layout.mark && strchr(text, '.') && csv_number(text, '.', &number))
    t->layout.mark = '.';
  return MOONLET_OK;
}

static moonlet_status take_number(column_facts *facts, bool is_label, const char *text,
                                  double number, float *cell, moonlet_error *error) {
  if (fabs(number) > FLT_MAX)
    return bad_file(error, "'%s' is too large for a 32-bit float", text);
  facts->numbers++;
  facts->sum += number;
  if (is_label) {
    facts->largest = fmax(number, facts->largest);
    facts->fractional |= number < 0 || !is_exact_integer(number);
  }
  *cell = (float)number;
  return MOONLET_OK;
}

static moonlet_status add_category(csv_table *t, int index, const char *text,
                                   moonlet_error *error) {
  name_set *categories = &t->cells->base.schema->columns.items[index].categories;
  if (categories->texts.count >= MOST_CATEGORIES && !t->facts[index].categorical) {
    error_set(error, MOONLET_BAD_FILE, "with over %d different texts, it looks like names or notes",
              MOST_CATEGORIES);
    csv_advise_roles(t, index, error);
    return MOONLET_BAD_FILE;
  }
  if (categories->texts.count == MOST_DECLARED_CATEGORIES)
    return bad_file(error, "it has more than %d categories", MOST_DECLARED_CATEGORIES);
  if (!t->facts[index].categorical && strchr(text, t->layout.separator) && strchr(text, '\n'))
    return bad_file(error, "a quoted cell seems to run on into other rows: '%.60s'", text);
  return advise_encoding(names_add(categories, text, error), error);
}

static moonlet_status fail_mixed(const csv_table *t, int index, const char *text,
                                 moonlet_error *error) {
  const column_facts *facts = &t->facts[index];
  if (facts->numbers)
    error_set(error, MOONLET_BAD_FILE, "'%.60s' is not a number, unlike the cells above it", text);
  else
    error_set(error, MOONLET_BAD_FILE,
              "'%.60s' is a number, but '%.60s' on line %" PRId64 " is not", text,
              t->cells->base.schema->columns.items[index].categories.texts.items[0],
              facts->first_line);
  csv_advise_roles(t, index, error);
  return MOONLET_BAD_FILE;
}

static uint16_t *recent_category(column_facts *facts, const char *text) {
  size_t length = strlen(text), last = (uint8_t)text[length - (length > 0)];
  return &facts->recent[((uint8_t)text[0] + 5 * last + 11 * length) % COUNT_OF(facts->recent)];
}

static moonlet_status read_cell(csv_table *t, int index, const char *text, int64_t line,
                                float *cell, moonlet_error *error) {
  column_facts *facts = &t->facts[index];
  const name_set *categories = &t->cells->base.schema->columns.items[index].categories;
  uint16_t *recent = categories->texts.count ? recent_category(facts, text) : facts->recent;
  if (categories->texts.count && !strcmp(categories->texts.items[*recent], text)) {
    *cell = *recent;
    return MOONLET_OK;
  }
  double number;
  bool is_number =
      !facts->categorical && csv_number(text, t->layout.mark == ',' ? ',' : '.', &number);
  if (!is_number && (facts->categorical ? !*text : csv_is_missing(text))) {
    facts->empty_line = facts->empty_line ? facts->empty_line : line;
    *cell = NAN;
    return MOONLET_OK;
  }
  if (is_number ? categories->texts.count : facts->numbers)
    return fail_mixed(t, index, text, error);
  facts->first_line = facts->first_line ? facts->first_line : line;
  if (is_number)
    return take_number(facts, index == t->label, text, number, cell, error);
  int id = names_find(categories, text);
  *cell = (float)(id == NOT_FOUND ? categories->texts.count : id);
  *recent = id == NOT_FOUND ? 0 : (uint16_t)id;
  return id == NOT_FOUND ? add_category(t, index, text, error) : MOONLET_OK;
}

static moonlet_status check_width(const csv_table *t, const csv_row *row, moonlet_error *error) {
  int count = row->count;
  while (count > t->width && !*row->cells[count - 1])
    count--;
  if (count == t->width)
    return MOONLET_OK;
  error_set(error, MOONLET_BAD_FILE, "it has %d cell%s, but line %" PRId64 " has %d", count,
            count == 1 ? "" : "s", t->layout.first_line, t->width);
  if (count > t->width)
    error_append(error, "; a cell that holds the separator must be in quotes");
  return csv_fail_at(t, row->line, NOT_FOUND, error);
}

static moonlet_status read_row(void *context, const csv_row *row, bool *stop,
                               moonlet_error *error) {
  csv_table *t = context;
  (void)stop;
  if (row->line < t->layout.first_line)
    return MOONLET_OK;
  if (!t->facts) {
    TRY(read_header(t, row, error));
    if (t->settings.header)
      return MOONLET_OK;
  }
  TRY(check_width(t, row, error));
  bool is_total = (*row->cells[0] | ' ') == 't' && names_match(row->cells[0], "total");
  t->total_rows += is_total;
  t->total_line = is_total ? row->line : 0;
  float *cells;
  int count = t->cells->base.schema->columns.count;
  if (!t->layout.mark &&
      (memchr(row->cells[0], '.', row->size) || memchr(row->cells[0], ',', row->size)))
    for (int i = 0; i < count && !t->layout.mark; i++)
      if (!t->facts[i].categorical &&
          settle_mark(t, row->cells[t->facts[i].source], error) != MOONLET_OK)
        return csv_fail_at(t, row->line, i, error);
  TRY(records_extend(t->cells, 1, (void **)&cells, error));
  for (int i = 0; i < count; i++)
    if (read_cell(t, i, row->cells[t->facts[i].source], row->line, &cells[i], error) != MOONLET_OK)
      return csv_fail_at(t, row->line, i, error);
  memcpy(cells + count, &(uint32_t){(uint32_t)row->line}, sizeof *cells);
  return MOONLET_OK;
}

moonlet_status csv_table_read(csv_table *t, const input_file *file, moonlet_error *error) {
  const csv_settings *s = &t->settings;
  t->label = NOT_FOUND;
  TRY(csv_find_layout(file, s->encoding, s->header ? s->label : NULL, &t->layout, error));
  TRY(csv_read(&(csv_reading){file, s->encoding, t->layout.separator, read_row, t}, error));
  if (!t->cells->base.count)
    return bad_file(error, "%s: it has no rows of data", file->path);
  if (t->total_line && t->total_rows == 1) {
    error_set(error, MOONLET_BAD_FILE, "the last row looks like a total; remove it");
    return csv_fail_at(t, t->total_line, NOT_FOUND, error);
  }
  return records_finish(t->cells, error);
}
