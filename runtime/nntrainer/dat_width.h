/* A .dat file has no header, and its size can be a multiple of the wrong width by chance. The
 * labels of a cross-entropy then give it away. */
#ifndef NNTRAINER_DAT_WIDTH_H
#define NNTRAINER_DAT_WIDTH_H

#include "base/file.h"
#include "nntrainer/network.h"

/* Fails if the file is not made of records of that many bytes, as far as that can be told. */
moonlet_status nn_dat_check_width(const nn_network *network, const input_file *file, int64_t bytes,
                                  moonlet_error *error);

#endif
