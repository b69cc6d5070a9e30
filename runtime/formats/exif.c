#include "formats/exif.h"

uint32_t bytes_number(const uint8_t *bytes, size_t size, size_t at, int length, bool big) {
  uint32_t number = 0;
  for (int i = 0; i < length && at + (size_t)length <= size; i++)
    number = number << 8 | bytes[at + (size_t)(big ? i : length - 1 - i)];
  return number;
}

/* Exif is a TIFF header, and a directory of 12-byte entries. */
int exif_orientation(const uint8_t *tiff, size_t size) {
  enum { ORIENTATION_TAG = 0x112 };
  bool big = size && tiff[0] == 'M';
  size_t at = bytes_number(tiff, size, 4, 4, big);
  uint32_t count = bytes_number(tiff, size, at, 2, big);
  for (at += 2; count--; at += 12) {
    uint32_t value = bytes_number(tiff, size, at + 8, 2, big);
    if (bytes_number(tiff, size, at, 2, big) == ORIENTATION_TAG && value >= 1 && value <= 8)
      return (int)value;
  }
  return 1;
}
