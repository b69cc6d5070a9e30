/* NumPy's arrays, alone (NPY) or in an archive (NPZ). */
#ifndef FORMATS_NPY_H
#define FORMATS_NPY_H

#include "formats/zip.h"
#include "moonlet/files.h"

typedef struct {
  char kind; /* NumPy's: b, i, u or f */
  int size;  /* of an element in the file */
  bool swapped, fortran;
  moonlet_dtype dtype; /* that it is read as */
  moonlet_shape shape;
} npy_header;

/* Leaves the source at the first element. */
moonlet_status npy_read_header(zip_member *source, npy_header *header, moonlet_error *error);
/* The next `count` elements, as the header's dtype. */
moonlet_status npy_read_elements(zip_member *source, const npy_header *header, void *to,
                                 int64_t count, moonlet_error *error);

/* Whether it starts as an NPY or NPZ file does. */
bool is_numpy_file(const char *path);
/* The array of an NPY file has an empty name. `tensors` starts empty. */
moonlet_status numpy_read(const char *path, moonlet_named_tensors *tensors, moonlet_error *error);

#endif
