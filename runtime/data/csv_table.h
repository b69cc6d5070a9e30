/* What reading a CSV file learns, for the code that makes a data set of it. */
#ifndef DATA_CSV_TABLE_H
#define DATA_CSV_TABLE_H

#include "data/csv_layout.h"
#include "data/records.h"
#include "data/schema.h"

typedef enum { EMPTY_ERROR, EMPTY_SKIP, EMPTY_MEAN, EMPTY_ZERO } empty_rule;

typedef struct {
  char label[OPTION_TEXT_SIZE], separator[OPTION_TEXT_SIZE], encoding[OPTION_TEXT_SIZE];
  int decimal, empty;
  bool header, regression;
  int64_t memory;
} csv_settings;

typedef struct {
  int source;                              /* its place in a row */
  bool categorical;                        /* by request */
  bool fractional;                         /* it has a number that could not be an id */
  int64_t numbers, empty_line, first_line; /* lines are 0 until there is one */
  double sum, largest;
  uint16_t recent[64]; /* categories' ids, by a quick hash of their spelling */
} column_facts;

typedef struct {
  csv_settings settings;
  const moonlet_csv_columns *roles;
  bool header_given;
  csv_layout layout;
  records *cells;      /* a table, as the encoder takes */
  column_facts *facts; /* for each column of its schema; NULL before the header */
  int label;           /* among those columns, or NOT_FOUND */
  int width;           /* of a row, up to the last named column */
  int64_t total_line;  /* of the latest row, if it starts with "Total" */
  int total_rows;
} csv_table;

/* Fills `cells` and `facts`, which the caller frees even after a failure. */
moonlet_status csv_table_read(csv_table *t, const input_file *file, moonlet_error *error);
/* Puts the file, line and column before the message. */
moonlet_status csv_fail_at(const csv_table *t, int64_t line, int column, moonlet_error *error);
/* Ends a message with the ways to take a column as categories or leave it out. */
void csv_advise_roles(const csv_table *t, int column, moonlet_error *error);

#endif
