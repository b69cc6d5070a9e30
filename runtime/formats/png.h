#ifndef FORMATS_PNG_H
#define FORMATS_PNG_H

#include "formats/picture.h"

/* Checks a PNG file and reads its Exif, as stb does not. If it is of the usual kind (8 bits, no
 * palette, no interlacing), decodes it too, in half of stb's time; else leaves `pixels` NULL. */
moonlet_status png_read(const uint8_t *file, size_t size, picture *image, moonlet_error *error);

#endif
