#include "formats/png.h"

#include "base/file.h"
#include "formats/deflate.h"
#include "formats/exif.h"

#include <libdeflate.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  uint8_t *packed; /* the data chunks, joined */
  size_t packed_size;
  int pixel_bits;
  bool usual;
} png_parts;

static void read_header(const uint8_t *body, png_parts *parts, picture *image) {
  static const int channels[] = {1, 0, 3, 0, 2, 0, 4};
  image->width = (int)bytes_number(body, 4, 0, 4, true);
  image->height = (int)bytes_number(body, 8, 4, 4, true);
  image->channels = body[9] <= 6 ? channels[body[9]] : 0;
  parts->pixel_bits = body[8] * (image->channels ? image->channels : 1);
  parts->usual = body[8] == 8 && image->channels && !body[12];
}

static moonlet_status read_chunks(const uint8_t *file, size_t size, png_parts *parts,
                                  picture *image, moonlet_error *error) {
  for (size_t at = 8, length; at + 12 <= size; at += length + 12) {
    const uint8_t *type = file + at + 4, *body = type + 4;
    length = bytes_number(file, size, at, 4, true);
    if (length > size - at - 12)
      break;
    bool critical = type[0] < 'a';
    if (critical &&
        libdeflate_crc32(0, type, length + 4) != bytes_number(body + length, 4, 0, 4, true))
      return bad_file(error, "the image is damaged: a checksum is wrong");
    if (!memcmp(type, "IDAT", 4)) {
      memcpy(parts->packed + parts->packed_size, body, length);
      parts->packed_size += length;
    } else if (!memcmp(type, "IHDR", 4) && length == 13 && at == 8) {
      read_header(body, parts, image);
    } else if (!memcmp(type, "tRNS", 4)) {
      parts->usual = false;
    } else if (!memcmp(type, "eXIf", 4)) {
      image->orientation = exif_orientation(body, length);
    } else if (!memcmp(type, "IEND", 4)) {
      return MOONLET_OK;
    }
  }
  return bad_file(error, "the image is cut off");
}

/* A pixel and whatever follows it, so buffers have LANES bytes to spare. */
enum { LANES = 8 };
typedef uint8_t bytes __attribute__((vector_size(LANES)));
typedef int16_t pixel __attribute__((vector_size(2 * LANES)));

static pixel load(const uint8_t *from) {
  bytes narrow;
  memcpy(&narrow, from, LANES);
  return __builtin_convertvector(narrow, pixel);
}

static pixel magnitude(pixel x) {
  return (x ^ x >> 15) - (x >> 15);
}

static pixel paeth(pixel left, pixel up, pixel corner) {
  pixel to_left = magnitude(up - corner), to_up = magnitude(left - corner);
  pixel to_corner = magnitude(up - corner + left - corner);
  pixel not_left = (to_left > to_up) | (to_left > to_corner), not_up = to_up > to_corner;
  return (left & ~not_left) | (not_left & ((up & ~not_up) | (corner & not_up)));
}

enum { NONE, SUB, UP, AVERAGE, PAETH };

static void unfilter(int filter, const uint8_t *from, const uint8_t *above, uint8_t *to,
                     size_t size, size_t step) {
  pixel left = {0}, corner = {0};
  step = filter == NONE || filter == UP ? LANES : step;
  for (size_t at = 0; at < size; at += step) {
    pixel up = load(above + at), guess = {0};
    if (filter == PAETH)
      guess = paeth(left, up, corner);
    else if (filter != NONE)
      guess = filter == SUB ? left : filter == UP ? up : (left + up) >> 1;
    left = (load(from + at) + guess) & 0xff;
    corner = up;
    bytes narrow = __builtin_convertvector(left, bytes);
    memcpy(to + at, &narrow, LANES);
  }
}

/* `rows` is zeroed, with room for a blank row before the image's. */
static bool unpack(struct libdeflate_decompressor *inflater, const png_parts *parts, uint8_t *rows,
                   const picture *image) {
  size_t size = (size_t)image->width * (size_t)image->channels, height = (size_t)image->height;
  uint8_t *row = rows + size, *to = image->pixels;
  if (libdeflate_zlib_decompress(inflater, parts->packed, parts->packed_size, row,
                                 (size + 1) * height, NULL) != LIBDEFLATE_SUCCESS)
    return false;
  for (size_t y = 0; y < height; y++, row += size + 1, to += size) {
    if (row[0] > PAETH)
      return false;
    unfilter(row[0], row + 1, y ? to - size : rows, to, size, (size_t)image->channels);
  }
  return true;
}

/* stb is more lenient, so it gets whatever fails here. */
static void decode(const png_parts *parts, picture *image) {
  size_t room = ((size_t)image->width * (size_t)image->channels + 1) * ((size_t)image->height + 1);
  struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
  uint8_t *rows = calloc(room + LANES, 1);
  image->pixels = malloc(room + LANES);
  if (!inflater || !rows || !image->pixels || !unpack(inflater, parts, rows, image)) {
    free(image->pixels);
    image->pixels = NULL;
  }
  free(rows);
  libdeflate_free_decompressor(inflater);
}

static moonlet_status check_size(const png_parts *parts, const picture *image,
                                 moonlet_error *error) {
  TRY(picture_check_size(image->width, image->height, error));
  int64_t bytes = (int64_t)image->width * image->height * parts->pixel_bits / 8;
  if (bytes > (int64_t)parts->packed_size * MOST_INFLATION)
    return bad_file(error, "the image is damaged: it is too short to hold %dx%d pixels",
                    image->width, image->height);
  return MOONLET_OK;
}

moonlet_status png_read(const uint8_t *file, size_t size, picture *image, moonlet_error *error) {
  png_parts parts = {malloc(size)};
  moonlet_status status =
      parts.packed ? read_chunks(file, size, &parts, image, error) : out_of_memory(error);
  if (status == MOONLET_OK && parts.pixel_bits)
    status = check_size(&parts, image, error);
  if (status == MOONLET_OK && parts.usual)
    decode(&parts, image);
  free(parts.packed);
  return status;
}
