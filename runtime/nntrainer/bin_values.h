/* One weight's values, or one moment's, where they lie in a .bin file. */
#ifndef NNTRAINER_BIN_VALUES_H
#define NNTRAINER_BIN_VALUES_H

#include "base/file.h"
#include "nntrainer/network.h"
#include "ops/parameter.h"

/* Each call starts at `offset`, and moves it past the values. */
typedef struct {
  input_file file;
  int64_t offset;
} bin_reader;

typedef struct {
  atomic_file file;
  int64_t offset;
} bin_writer;

/* `dtype` is the file's. With no `target`, this checks that the values can be read and are finite.
 * Floats go a piece at a time. */
moonlet_status bin_read_values(bin_reader *reader, const nn_weight *weight, moonlet_dtype dtype,
                               parameter *target, moonlet_error *error);
moonlet_status bin_write_values(bin_writer *writer, const nn_weight *weight, moonlet_dtype dtype,
                                parameter *source, moonlet_error *error);
/* Reads no more than it needs to know their size, and may pass the end of the file. */
moonlet_status bin_skip_values(bin_reader *reader, const nn_weight *weight, moonlet_dtype dtype,
                               moonlet_error *error);

moonlet_status bin_read(bin_reader *reader, void *to, int64_t size, moonlet_error *error);
moonlet_status bin_write(bin_writer *writer, const void *from, int64_t size, moonlet_error *error);

/* int8 and int4: a scheme, the integers, then their scales. `values` is f32, in the file's order.
 */
moonlet_status bin_skip_integers(bin_reader *reader, const nn_weight *weight, moonlet_error *error);
moonlet_status bin_read_integers(bin_reader *reader, const nn_weight *weight, float *values,
                                 moonlet_error *error);
moonlet_status bin_write_integers(bin_writer *writer, const nn_weight *weight, const float *values,
                                  moonlet_error *error);
/* Gives `p` the dtype of the integers that come next, if it can hold them exactly, and else f32. */
moonlet_status bin_retype(bin_reader reader, const nn_weight *weight, parameter *p,
                          moonlet_error *error);
/* Reads them as they are, into a `target` of their dtype. */
moonlet_status bin_keep_integers(bin_reader *reader, const nn_weight *weight, parameter *target,
                                 moonlet_error *error);

#endif
