/* Image files, told apart by their contents. */
#ifndef FORMATS_PICTURE_H
#define FORMATS_PICTURE_H

#include "base/error.h"

typedef struct {
  uint8_t *pixels; /* row after row; the caller frees them, even after a failure */
  int width, height;
  int channels;    /* 1 or 3; what is transparent has become white */
  int orientation; /* Exif's: 1 is upright, and 5 to 8 lie on their sides */
} picture;

/* A JPEG may come reduced, though to no side shorter than `enough`. */
moonlet_status picture_read(const char *path, int enough, picture *image, moonlet_error *error);
moonlet_status picture_check_size(int64_t width, int64_t height, moonlet_error *error);

#endif
