/* Our own part of reading images: PNG of the usual kind, and Exif. */
#include "formats/png.h"
#include "formats/exif.h"
#include "tests/fuzz/harness.h"

#include <zlib.h>

static void put_checksum(uint8_t *at, uLong sum) {
  for (int i = 0; i < 4; i++)
    at[i] = (uint8_t)(sum >> (24 - 8 * i));
}

/* That of the pixels can be mended only if they lie in one block that is not compressed. */
static void mend_checksums(uint8_t *file, size_t size) {
  enum { FRAME = 12, BEFORE_PIXELS = 7, AROUND_PIXELS = 11 };
  for (size_t at = 8, length; at + FRAME <= size; at += length + FRAME) {
    uint8_t *type = file + at + 4, *body = type + 4;
    length = bytes_number(file, size, at, 4, true);
    if (length > size - at - FRAME)
      return;
    if (!memcmp(type, "IDAT", 4) && length >= AROUND_PIXELS)
      put_checksum(body + length - 4, adler32_z(1, body + BEFORE_PIXELS, length - AROUND_PIXELS));
    put_checksum(body + length, crc32_z(0, type, length + 4));
  }
}

moonlet_status fuzz_target(slice input, moonlet_error *error) {
  uint8_t *file = malloc(input.length + !input.length);
  REQUIRE(file);
  mend_checksums(memcpy(file, input.text, input.length), input.length);
  picture image = {.orientation = 1};
  moonlet_status status = png_read(file, input.length, &image, error);
  REQUIRE(image.orientation >= 1 && image.orientation <= 8);
  if (status == MOONLET_OK && !image.pixels)
    status = bad_file(error, "it is left to stb");
  free(image.pixels);
  free(file);
  return status;
}
