/* Samples of one size, one after another in memory or in a file. */
#ifndef DATA_RECORDS_H
#define DATA_RECORDS_H

#include "base/file.h"
#include "base/list.h"
#include "base/options.h"
#include "data/dataset.h"

#define RECORDS_MEMORY_OPTION(settings)                                                            \
  OPTION(BYTES, settings, memory),                                                                 \
      .fallback = "256MiB",                                                                        \
      .doc = "Samples that take more than this go to a scratch file, and stream from there."

/* A record holds the fields in order, except that an f32 input may be kept as bytes. */
typedef struct {
  moonlet_dataset base;
  bool pixels;        /* the first field is kept as bytes, which become 0 to 1 */
  bool float_ids;     /* the second field is an id kept as an f32 */
  char *path;         /* of what was loaded */
  LIST(char *) files; /* that of each sample, if it has its own */

  int64_t memory, capacity; /* of `held`: the most allowed, and the present */
  char *held;               /* the records after those in the file */
  int64_t held_bytes;
  input_file file;
} records;

/* Empty, with an empty schema. The caller sets the fields, and releases `base`. */
moonlet_status records_new(const char *path, int64_t memory, records **made, moonlet_error *error);
void records_add_field(records *r, moonlet_dtype dtype, moonlet_shape shape);
/* Of one record, in bytes. */
int64_t records_size(const records *r);
/* Adds `count` records, which the caller fills before it calls again. */
moonlet_status records_extend(records *r, int64_t count, void **room, moonlet_error *error);
/* After the last has been filled. */
moonlet_status records_finish(records *r, moonlet_error *error);
/* In place of those two: the records are those of `file`, which is open. They stream if there is
 * no room to hold them. */
moonlet_status records_take_file(records *r, moonlet_error *error);
/* NULL if it is another kind of data set. */
const records *as_records(const moonlet_dataset *data);

#endif
