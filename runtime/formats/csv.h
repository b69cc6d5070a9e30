/* Delimited text as rows of cells, and the numbers that people type into cells. */
#ifndef FORMATS_CSV_H
#define FORMATS_CSV_H

#include "base/file.h"

enum { CSV_SLACK = 8 };

typedef struct {
  const char *const *cells; /* UTF-8, without spaces around them */
  int count;
  int64_t line;
  size_t size; /* of the stretch of memory, from the first cell on, that holds them all */
} csv_row;

typedef struct {
  const input_file *file;
  const char *encoding; /* iconv's name; if empty, UTF-8 or what a byte order mark says */
  char separator;
  /* Never gets a row whose cells are all empty. Setting *stop ends the reading. */
  moonlet_status (*visit)(void *context, const csv_row *row, bool *stop, moonlet_error *error);
  void *context;
} csv_reading;

moonlet_status csv_read(const csv_reading *reading, moonlet_error *error);

/* Whether a row's cell is a number with that decimal mark. Thousands may be set apart by the other
 * mark, a space or an apostrophe. It reads up to CSV_SLACK bytes past the end, as rows allow. */
bool csv_number(const char *text, char mark, double *value);
/* Empty, or a word for that, such as NA. */
bool csv_is_missing(const char *text);

#endif
