/* IDX, the format of MNIST. */
#ifndef FORMATS_IDX_H
#define FORMATS_IDX_H

#include "tensor/tensor.h"

/* A file of unsigned bytes with `rank` axes (0: any number), gzipped or not. */
moonlet_status idx_read(const char *path, int rank, moonlet_tensor **tensor, moonlet_error *error);

#endif
