#ifndef FORMATS_EXIF_H
#define FORMATS_EXIF_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The number of `length` bytes at `at`; 0 if they lie beyond `size`. */
uint32_t bytes_number(const uint8_t *bytes, size_t size, size_t at, int length, bool big);
/* From 1 to 8; 1, upright, if it is missing. */
int exif_orientation(const uint8_t *tiff, size_t size);

#endif
