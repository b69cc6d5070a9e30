#include "data/csv_layout.h"

#include "data/names.h"
#include "kernels/integers.h"

enum { SAMPLE_ROWS = 100, SAMPLE_CELLS = 2000, LONGEST_NAME = 127 };

typedef struct {
  int64_t line;
  int cells, filled, numbers;
  bool has_label, comment, starts_empty;
} row_facts;

typedef struct {
  const char *label;
  row_facts rows[SAMPLE_ROWS];
  int count, cells, points, commas;
} sample;

char csv_mark_shown(const char *cell) {
  double unused;
  bool point = csv_number(cell, '.', &unused), comma = csv_number(cell, ',', &unused);
  return point == comma ? '\0' : point ? '.' : ',';
}

static moonlet_status note_row(void *context, const csv_row *row, bool *stop,
                               moonlet_error *error) {
  enum { FEWEST_ROWS = 12 };
  (void)error;
  sample *s = context;
  row_facts *facts = &s->rows[s->count++];
  *facts = (row_facts){row->line, row->count, .starts_empty = !*row->cells[0]};
  facts->comment = *row->cells[0] == '#' || !strncmp(row->cells[0], "sep=", 4);
  for (int i = 0; i < row->count; i++) {
    const char *cell = row->cells[i];
    double unused;
    char mark = csv_mark_shown(cell);
    s->points += mark == '.';
    s->commas += mark == ',';
    facts->filled += *cell != 0;
    bool is_number = mark || csv_number(cell, '.', &unused);
    facts->numbers += is_number;
    facts->has_label |= !is_number && s->label && *s->label && strlen(cell) <= LONGEST_NAME &&
                        names_match(cell, s->label);
  }
  s->cells += row->count;
  *stop = s->count == SAMPLE_ROWS || (s->count > FEWEST_ROWS && s->cells > SAMPLE_CELLS);
  return MOONLET_OK;
}

/* The first row that names the label and something else; failing that, the first that is over half
 * as full as most below it. A data frame's index has no name, so that cell may be empty. */
static int find_header(const sample *s) {
  for (int i = 0; i < s->count && !s->label; i++)
    if (!s->rows[i].comment)
      return i;
  for (int pass = 0; pass < 2; pass++)
    for (int i = 0; i < s->count; i++) {
      const row_facts *row = &s->rows[i];
      int fuller = 0, filled = row->filled + (row->starts_empty && row->filled > 1);
      for (int below = i + 1; below < s->count; below++)
        fuller += s->rows[below].filled >= 2 * filled;
      bool named = row->has_label && filled > 1;
      bool full = 2 * fuller < s->count - i && (!row->comment || filled > 1);
      if (pass == 0 ? named && full : named || full)
        return i;
    }
  return 0;
}

/* Best is one that cuts the header into several cells, and the other rows into as many. */
static double score(const sample *s) {
  const row_facts *header = &s->rows[find_header(s)];
  int alike = 0;
  for (int i = 0; i < s->count; i++)
    alike += s->rows[i].cells == header->cells;
  if (!s->count || header->cells < 2)
    return 0;
  return (double)alike / s->count + header->has_label + (header->line == s->rows[0].line) * 0.01;
}

moonlet_status csv_find_layout(const input_file *file, const char *encoding, const char *label,
                               csv_layout *layout, moonlet_error *error) {
  /* Commas come last, since a tie means that they are decimal marks. */
  const char *separators = layout->separator ? (char[]){layout->separator, 0} : "\t;|,";
  sample best = {0};
  moonlet_status status = MOONLET_OK;
  for (const char *separator = separators; *separator; separator++) {
    sample s = {label};
    status = csv_read(&(csv_reading){file, encoding, *separator, note_row, &s}, error);
    bool last_resort = !separator[1] && score(&best) == 0;
    if (score(&s) > score(&best) || last_resort) {
      best = s;
      layout->separator = *separator;
    }
  }
  if (!best.count)
    return status != MOONLET_OK ? status : bad_file(error, "%s: it has no rows", file->path);
  const row_facts *header = &best.rows[find_header(&best)];
  layout->first_line = header->line;
  layout->numeric_start = 2 * header->numbers >= header->filled && !header->has_label;
  if (!layout->mark && (best.points || best.commas))
    layout->mark = best.commas > best.points ? ',' : '.';
  return MOONLET_OK;
}
