/* Works out from a file's first rows how its table is written. */
#ifndef DATA_CSV_LAYOUT_H
#define DATA_CSV_LAYOUT_H

#include "formats/csv.h"

typedef struct {
  char separator;
  char mark;          /* for decimals; 0 if those rows do not show it */
  int64_t first_line; /* of the header, or of the data if there is none */
  bool numeric_start; /* that row looks like data */
} csv_layout;

/* Keeps a separator or mark that is already set. `label`, which may be empty, helps to tell the
 * header from titles; it is NULL if there is no header. */
moonlet_status csv_find_layout(const input_file *file, const char *encoding, const char *label,
                               csv_layout *layout, moonlet_error *error);
/* The decimal mark that the cell can only be read with, or 0. */
char csv_mark_shown(const char *cell);

#endif
